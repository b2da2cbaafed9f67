// Lists and calls with the official TypeScript client: node client.js URL MODE, with the token in TOKEN.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode] = process.argv.slice(2);
const client = new Client({ name: "builderhelp-tests", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const { tools } = await client.listTools();
const call = async (name) => (await client.callTool({ name, arguments: { parcel_id: "test:1" } })).structuredContent;
console.log(
  JSON.stringify({
    version: client.getNegotiatedProtocolVersion(),
    tools: tools.map((tool) => tool.name),
    packet: await call("get_owner_packet"),
    permits: await call("get_permits"),
  }),
);
await client.close();
