// The peer on the official TypeScript SDK's low-level Server. It does what ../service.py does.
import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { serve } from "@hono/node-server";
import { Server, createMcpHandler } from "@modelcontextprotocol/server";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/server/validators/ajv";
import { createLocalJWKSet, jwtVerify } from "jose";

const MOST_CACHED_TOKENS = 100_000;
const ROLES_THAT_SEE_COST = new Set(["admin", "finance"]);

const settings = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { sections } = settings;
const { jwks, algorithm, issuer, audience } = settings.trust;
const sectionOfTool = new Map(Object.keys(sections).map((name) => [`get_${name}`, name]));

const database = new DatabaseSync(new URL(`${pathToFileURL(settings.database)}?immutable=1`));
database.exec("PRAGMA mmap_size = 17179869184");

function prepare(column) {
  const packet = `SELECT section, ${column} AS rows FROM links JOIN sections USING (parcel)
    WHERE links.parcel = ? AND links.customer = ? AND sections.customer IN ('', links.customer)`;
  return { packet: database.prepare(packet), section: database.prepare(`${packet} AND section = ?`) };
}
const withCost = prepare("with_cost");
const withoutCost = prepare("without_cost");

const keys = createLocalJWKSet(jwks);
const callers = new Map();

async function verify(token) {
  let claims;
  try {
    claims = (await jwtVerify(token, keys, { issuer, audience, algorithms: [algorithm] })).payload;
  } catch {
    return undefined;
  }
  const scopes = new Set(claims.scope.split(" "));
  const mayCall = ({ name }) => !sectionOfTool.has(name) || scopes.has(sections[sectionOfTool.get(name)].scope);
  const caller = {
    customer: claims.customers[0],
    scopes,
    expiresMs: claims.exp * 1000,
    queries: ROLES_THAT_SEE_COST.has(claims.role) ? withCost : withoutCost,
    catalog: { tools: settings.tools.filter(mayCall), ttlMs: 60_000, cacheScope: "private" },
  };
  if (callers.size >= MOST_CACHED_TOKENS) callers.clear();
  callers.set(token, caller);
  return caller;
}

const refusal = (text) => ({ content: [{ type: "text", text }], isError: true });
const answer = (text) => ({ content: [{ type: "text", text }], structuredContent: JSON.parse(text) });

function callTool(caller, { name: tool, arguments: { parcel_id: parcel } = {} }) {
  if (typeof parcel !== "string") return refusal("parcel_id must be text.");
  if (tool === "get_owner_packet") {
    const found = caller.queries.packet.all(parcel, caller.customer);
    if (found.length === 0) return refusal("No such parcel.");
    const parts = found
      .filter(({ section }) => caller.scopes.has(sections[section].scope))
      .map(({ section, rows }) => `"${section}":${sections[section].opening}${rows}}`);
    return answer(`{"parcel_id":${JSON.stringify(parcel)},"sections":{${parts.join(",")}}}`);
  }
  const name = sectionOfTool.get(tool);
  if (name === undefined || !caller.scopes.has(sections[name].scope)) return refusal("No such tool.");
  const found = caller.queries.section.get(parcel, caller.customer, name);
  return found ? answer(`${sections[name].opening}${found.rows}}`) : refusal("No such parcel.");
}

// The SDK wants a new Server for each request. They share one validator, or each would make its own.
const identity = { name: "typescript-sdk", version: "1" };
const options = { capabilities: { tools: {} }, jsonSchemaValidator: new AjvJsonSchemaValidator() };

function buildServer({ authInfo: caller }) {
  const server = new Server(identity, options);
  server.setRequestHandler("tools/list", () => caller.catalog);
  server.setRequestHandler("tools/call", ({ params }) => callTool(caller, params));
  return server;
}

const handler = createMcpHandler(buildServer, { responseMode: "json", legacy: "reject" });

// Hono's adapter has lighter Request and Response objects than those of the SDK's own Node adapter,
// and a body that is handed over parsed is not copied.
serve({
  hostname: "127.0.0.1",
  port: Number(process.argv[3]),
  async fetch(request, { incoming }) {
    const token = incoming.headers.authorization?.slice("Bearer ".length) ?? "";
    const caller = callers.get(token) ?? (await verify(token));
    if (caller === undefined || caller.expiresMs <= Date.now()) return new Response(null, { status: 401 });
    return handler.fetch(request, { authInfo: caller, parsedBody: await request.json() });
  },
});
