"""The official SDK's authorization server in front of `SdkServer`, with a user who answers at once."""

import secrets
import time
from contextlib import asynccontextmanager

from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

from tests.host.sdk_server import SdkServer, served


class SignInServer(SdkServer):
    def __init__(self):
        super().__init__()
        self.consents = True
        self.sign_ins = []
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}

    @asynccontextmanager
    async def over_http(self):
        def make_app(origin):
            auth = AuthSettings(
                issuer_url=origin,
                resource_server_url=f"{origin}/mcp",
                validate_token_resource=False,
                scopes_supported=["read"],
                client_registration_options=ClientRegistrationOptions(
                    enabled=True, default_scopes=["read", "write"]
                ),
            )
            app = self.build().streamable_http_app(auth=auth, token_verifier=self, auth_server_provider=self)
            return self.with_faults(app)

        async with served(make_app) as (origin, _):
            self.url = f"{origin}/mcp"
            yield self

    async def verify_token(self, token):
        return self.access_tokens.get(token)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.sign_ins.append(set(params.scopes))
        if not self.consents:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **params.model_dump()
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh_tokens.pop(token, None)

    async def exchange_authorization_code(self, client, code):
        return await self.exchange_refresh_token(client, None, code.scopes)

    async def exchange_refresh_token(self, client, used, scopes):
        access, refresh = f"alice.{secrets.token_hex()}", secrets.token_hex()
        self.access_tokens[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))
