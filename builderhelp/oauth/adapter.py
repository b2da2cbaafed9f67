"""This site's clients and requests in the shapes that Authlib works on."""

import hmac
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from authlib.oauth2.rfc6749 import ClientMixin, OAuth2Payload, OAuth2Request

from builderhelp.oauth import redirects
from builderhelp.store.sign_in.clients import Client
from builderhelp.store.sign_in.tables import digest

Parameters = Sequence[tuple[str, str]]


class KnownClient(ClientMixin):
    def __init__(self, record: Client) -> None:
        self.record = record

    def get_client_id(self) -> str:
        return self.record.id

    def get_default_redirect_uri(self) -> str | None:
        uris = self.record.redirect_uris
        return uris[0] if len(uris) == 1 else None

    def get_allowed_scope(self, scope: str | None) -> str:
        return scope or ""  # a role limits scopes; a client does not

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return any(redirects.matches(registered, redirect_uri) for registered in self.record.redirect_uris)

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(self.record.secret_digest or "", digest(client_secret))

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.record.secret_digest is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type != "client_credentials" or self.record.role is not None


class _Payload(OAuth2Payload):
    def __init__(self, parameters: Parameters) -> None:
        self._lists: defaultdict[str, list[str]] = defaultdict(list)
        for name, value in parameters:
            if value:  # RFC 6749 takes an empty parameter as absent
                self._lists[name].append(value)
        self._first = {name: values[0] for name, values in self._lists.items()}

    @property
    def data(self) -> Mapping[str, str]:
        return self._first

    @property
    def datalist(self) -> Mapping[str, list[str]]:
        return self._lists


class Request(OAuth2Request[KnownClient, Any]):
    def __init__(self, method: str, issuer: str, parameters: Parameters, authorization: str = "") -> None:
        super().__init__(method, issuer, headers={"Authorization": authorization})
        self.payload = _Payload(parameters)

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data
