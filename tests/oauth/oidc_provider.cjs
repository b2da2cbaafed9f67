// A real OpenID provider on loopback. It prints its issuer, and stops when its input closes.
const { createServer } = require("node:http");
const { generateKeyPairSync } = require("node:crypto");
const { Provider } = require("../conformance/node_modules/oidc-provider");

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    jwks: { keys: [key] },
    clients: [
      { client_id: "nightly", client_secret: "invented", grant_types: ["client_credentials"], response_types: [] },
    ],
    extraTokenClaims: () => ({ groups: ["banks"], customers: ["bell"] }),
    features: {
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "property:read", accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
process.stdin.on("end", () => process.exit()).resume();
