"""The `ckan` driver: a resource in a CKAN portal's DataStore."""

import re
from typing import Any

import msgspec

from builderhelp import (
    BadSetting,
    Column,
    Description,
    Driver,
    Kind,
    Pages,
    Query,
    Reader,
    Rejected,
    Row,
    Secret,
    Setup,
    SourceDown,
    hookimpl,
)

# The resource's page on the portal, or its API address.
_RESOURCE = (
    r"(https?://[^?#]+?)/(?:dataset/[^/]+/resource/|datastore/dump/"
    r"|api/(?:3/)?action/datastore_search\?(?:[^#]*&)?(?:resource_)?id=)([\w-]+)(?:[/?&#].*)?"
)
_NUMBERS = ("int", "int2", "int4", "int8", "integer", "bigint", "float", "float4", "float8", "numeric")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_NUMBERS, "number"),
    "text": "text",
    "bool": "boolean",
    "date": "date",
    "timestamp": "date",
    "timestamptz": "date",
}
_ROW_NUMBER = "_id"
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Settings(msgspec.Struct, frozen=True):
    url: str
    token: Secret | None = None


class Field(msgspec.Struct):
    id: str
    type: str = ""


class Result(msgspec.Struct):
    records: list[Row]
    fields: list[Field] = []
    total: int | None = None
    total_was_estimated: bool = False


class Search(msgspec.Struct):
    result: Result


def _fault_in(body: Any) -> SourceDown | None:
    failed = isinstance(body, dict) and body.get("success") is False
    return Rejected(f"CKAN error: {body.get('error')}") if failed else None


class Ckan(Reader):
    def __init__(self, settings: Settings, setup: Setup) -> None:
        found = re.fullmatch(_RESOURCE, settings.url)
        if found is None:
            raise BadSetting(
                "url", 'The url must name a resource, as "https://HOST/dataset/NAME/resource/ID" does.'
            )
        self._url, self._resource = f"{found[1]}/api/3/action/datastore_search", found[2]
        token = settings.token
        self._service = setup.http.service(
            self._url, headers={"Authorization": token.reveal()} if token else None, fault_in=_fault_in
        )

    async def _search(self, **parameters: str | int) -> Result:
        reply = await self._service.request(self._url, {"resource_id": self._resource, **parameters})
        return reply.read(Search).result

    async def describe(self) -> Description:
        fields = (await self._search(limit=0, include_total="false")).fields
        columns = [
            Column(one.id, _KINDS.get(one.type, "unknown"), proposed=one.id != _ROW_NUMBER) for one in fields
        ]
        return Description(columns or None)

    async def rows(self, query: Query) -> Pages:
        filters = {
            one.column.name: one.number if one.column.kind == "number" else one.text for one in query.matches
        }
        if None in filters.values():
            return
        asked: dict[str, str | int] = {"sort": _ROW_NUMBER, "limit": query.page_size}
        if filters:
            asked["filters"] = _encode(filters).decode()
        names = [column.name for column in query.columns]
        if names and not any("," in name for name in names):
            asked["fields"] = ",".join(dict.fromkeys([_ROW_NUMBER, *names]))
        offset = 0
        # A short page is no sign of the end, since a portal may cap pages. And the last has `_links.next`.
        while (result := await self._search(**asked, offset=offset)).records:
            yield result.records
            offset += len(result.records)
            if result.total is not None and not result.total_was_estimated and offset >= result.total:
                return


CKAN = Driver(
    name="ckan",
    settings=Settings,
    reader=Ckan,
    recognize=lambda address: {"url": address} if re.fullmatch(_RESOURCE, address) else None,
    is_public_record=True,
)


@hookimpl
def builderhelp_drivers() -> list[Driver]:
    return [CKAN]
