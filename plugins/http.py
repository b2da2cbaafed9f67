"""The `http` driver: JSON from a system of the builder's own."""

import re
from typing import Any, Literal
from urllib.parse import quote, urljoin

import msgspec

from builderhelp import (
    BadSetting,
    CannotList,
    Driver,
    Garbled,
    Pages,
    Query,
    Reader,
    Reply,
    Row,
    Secret,
    Setup,
    field_name,
    hookimpl,
)

_ID = "{id}"
_ABSENT: Any = object()
_MAX_NESTING = 5
_NAMES_THE_NEXT_PAGE = re.compile(r"next_?(link|url|cursor)?", re.IGNORECASE)


class Settings(msgspec.Struct, frozen=True):
    url: str  # with {id} in its path or query
    list_url: str | None = None  # all rows, for `source sync` and the health check
    rows_at: str = ""
    paging: Literal["link", "cursor", "offset", "page"] = "link"
    next_at: str | None = None  # where the body has the next link or cursor; else the Link header has
    page_parameter: str | None = None  # named like the kind of paging, unless given
    first_page: Literal[0, 1] = 1
    none_on_404: bool = False
    rows_bear_id: bool = True
    token: Secret | None = None
    headers: dict[str, str] = {}
    params: dict[str, str] = {}


class JsonOverHttp(Reader):
    def __init__(self, settings: Settings, setup: Setup) -> None:
        if _ID not in settings.url.partition("#")[0]:
            raise BadSetting("url", f"The url must say where the id goes, with {_ID}.")
        if not settings.rows_bear_id and _ID not in settings.url.partition("?")[0]:
            raise BadSetting(
                "rows_bear_id",
                f"A server may ignore a query, so rows without an id need {_ID} in the url's path.",
            )
        if settings.paging == "cursor" and settings.next_at is None:
            raise BadSetting(
                "paging", 'Say where the reply has the next cursor, as in next_at = "meta.next".'
            )
        self._settings = settings
        secrets: list[Secret | None] = []
        headers = _revealed(settings.headers, secrets)
        if settings.token:
            headers["Authorization"] = f"Bearer {settings.token.reveal()}"
        params = _revealed(settings.params, secrets)
        self._service = setup.http.service(settings.url, headers=headers, params=params, secrets=secrets)

    def _url(self, query: Query) -> str | None:
        if query.matches:
            asked = "-".join(match.text for match in query.matches)
            # "." and ".." would step along the path, however they are escaped.
            return self._settings.url.replace(_ID, quote(asked, safe="")) if asked.strip(".") else None
        if self._settings.list_url is None:
            raise CannotList("It answers for one id at a time. Set list_url to an address with all its rows.")
        return self._settings.list_url

    async def suggest(self, query: Query) -> dict[str, str]:
        url = self._url(query)
        body = url and (await self._service.request(url)).body
        if not isinstance(body, dict):
            return {}
        parts = _flattened(body)
        lists = [
            path
            for path, part in parts.items()
            if isinstance(part, list) and part and isinstance(part[0], dict)
        ]
        keys = {"rows_at": lists[0]} if len(lists) == 1 else {}
        for path, part in parts.items():
            if keys and _NAMES_THE_NEXT_PAGE.fullmatch(path.rpartition(".")[2]):
                is_cursor = "cursor" in path.lower() or (
                    isinstance(part, str) and not re.search("[/?]", part)
                )
                keys |= {"next_at": path} | ({"paging": "cursor"} if is_cursor else {})
        return keys

    async def rows(self, query: Query) -> Pages:
        settings, url = self._settings, self._url(query)
        if url is None:
            return
        implied = {} if settings.rows_bear_id else {one.column.name: one.text for one in query.matches}
        may_be_none = settings.none_on_404 and query.matches
        reply = await self._service.request(url, accept=[404] if may_be_none else [])
        if reply.status == 404:
            return
        rows_read = pages_read = 0
        while True:
            page = self._rows_in(reply)
            yield [_with_id(_flattened(row), implied) for row in page]
            rows_read, pages_read = rows_read + len(page), pages_read + 1
            following: str | int | None
            if settings.paging in ("offset", "page"):
                position = rows_read if settings.paging == "offset" else settings.first_page + pages_read
                following = position if page else None
            else:
                following = self._next_in(reply)
            if following is None:
                return
            if settings.paging == "link":
                reply = await self._service.request(urljoin(reply.url, str(following)))
            else:
                reply = await self._service.request(
                    url, {settings.page_parameter or settings.paging: following}
                )

    def _rows_in(self, reply: Reply) -> list[Row]:
        found = _at(reply.body, self._settings.rows_at)
        if isinstance(found, dict):
            return [found] if found else []
        if isinstance(found, list) and all(isinstance(row, dict) for row in found):
            return found
        keys = f" It has: {', '.join(list(reply.body)[:20])}." if isinstance(reply.body, dict) else ""
        raise Garbled(f'The reply has no rows at rows_at = "{self._settings.rows_at}".{keys}')

    def _next_in(self, reply: Reply) -> str | int | None:
        if self._settings.next_at is None:
            return reply.next_link
        found = _at(reply.body, self._settings.next_at)
        if found is _ABSENT or not found:
            return None
        if isinstance(found, bool) or not isinstance(found, str | int):
            raise Garbled(f'What the reply has at next_at = "{self._settings.next_at}" is no link or cursor.')
        return found


def _revealed(values: dict[str, str], secrets: list[Secret | None]) -> dict[str, str]:
    revealed = dict(values)
    for name, value in values.items():
        if value.startswith("env:"):
            try:
                secret = Secret(value)
            except ValueError as error:
                raise BadSetting(name, f"{error}.") from None
            secrets.append(secret)
            revealed[name] = secret.reveal()
    return revealed


def _at(value: Any, path: str) -> Any:
    """`data.items` leads into nested objects; a key may hold dots itself, as `@odata.nextLink` does."""
    if not path:
        return value
    if not isinstance(value, dict):
        return _ABSENT
    first, _, rest = path.partition(".")
    return value[path] if path in value else _at(value.get(first, _ABSENT), rest)


def _with_id(row: Row, implied: dict[str, str]) -> Row:
    """A row that does name an id keeps it, however it spells the column, so that the core can check it."""
    named = {field_name(name).replace("_", "") for name in row} if implied else ()
    return row | {
        name: text for name, text in implied.items() if field_name(name).replace("_", "") not in named
    }


def _flattened(row: Row, depth: int = 1) -> Row:
    """`{"installer": {"name": x}}` has the column `installer.name`, so that each is named to be served."""
    flat = {}
    for name, value in row.items():
        if not isinstance(value, dict):
            flat[name] = value
        elif depth < _MAX_NESTING:
            flat.update({f"{name}.{inner}": item for inner, item in _flattened(value, depth + 1).items()})
    return flat


HTTP = Driver(
    name="http",
    settings=Settings,
    reader=JsonOverHttp,
    recognize=lambda address: {"url": address} if address.startswith("http") and _ID in address else None,
)


@hookimpl
def builderhelp_drivers() -> list[Driver]:
    return [HTTP]
