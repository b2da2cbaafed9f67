"""Walks a caller's live catalog: every tool that only reads, every resource, prompt and completion."""

import asyncio
import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from builderhelp.engine.catalog.admission import Admission
from builderhelp.mcp.endpoint import Endpoint
from builderhelp.mcp.listings import LISTS
from builderhelp.mcp.messages import VERSION, Exchange

_META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


class Visitor(Exchange):
    def __init__(self, endpoint: Endpoint, admission: Admission) -> None:
        self._endpoint = endpoint
        self.admission = admission
        self.headers = None

    @property
    def serves_older(self) -> bool:
        return False

    async def send(self, message: bytes | None) -> None:
        """A visitor asks for no progress and opens no stream, so nothing comes ahead of a reply."""

    def abandon(self) -> None:
        """There is no connection to drop."""

    async def readmit(self) -> Admission:
        return self.admission

    async def ask(self, method: str, **params: Any) -> Any:
        """The whole JSON-RPC reply."""
        services = self._endpoint.services
        self.now = services.clock()
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": _META}}
        reply = await self._endpoint.answer(self, msgspec.json.encode(message))
        services.audit_buffer.records.clear()  # unwritten, they would fill it and stop all calls
        return msgspec.json.decode(reply.body)

    async def listed(self, method: str) -> list[Any]:
        """Every page of one of the four lists."""
        items, cursor = [], None
        while True:
            page = (await self.ask(method, cursor=cursor))["result"]
            items += page[LISTS[method][0]]
            if (cursor := page.get("nextCursor")) is None:
                return items


QUERY_TOOL = "query_records"
_MAX_PAGES = 3
_QUERIED_FIELDS = 3  # as many as one answer tells the values of
_VARIABLE = re.compile(r"\{\+?(\w+)\}")
_ENVELOPE = frozenset({"_meta", "resultType", "ttlMs", "cacheScope", "as_of", "next_cursor", "requestState"})
_SAMPLES = {"integer": 1, "number": 1, "boolean": True, "object": {}, "array": []}
_FORMATS = {"date": "2020-01-15", "date-time": "2020-01-15T00:00:00Z"}


class Target(Struct, frozen=True):
    """The ids to fill a call's arguments with."""

    parcel: str
    customer: str
    whose: Literal["own", "another's", "nobody's"]


class Answer(Struct, frozen=True):
    offer: str  # a tool's or prompt's name, or a resource's URI
    asked: str
    target: Target | None  # None if no id was given
    typed: frozenset[str]  # the ids that were given, which an answer may repeat
    texts: frozenset[str]
    numbers: frozenset[str]
    error: str | None

    @property
    def values(self) -> frozenset[str]:
        return self.texts | self.numbers


def leaves(value: Any) -> Iterator[Any]:
    """Every key and plain value, those in JSON text and in blobs too."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key == "blob":
                item = base64.b64decode(item).decode(errors="replace") if "uri" in value else item
            if key not in _ENVELOPE:
                yield key
                yield from leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, str) and value.startswith(("{", "[")):
        try:
            yield from leaves(msgspec.json.decode(value))
        except msgspec.DecodeError:
            yield value
    else:
        yield value


def name_of(item: Mapping[str, Any]) -> str:
    return str(item.get("uri") or item.get("uriTemplate") or item["name"])


class Crawler:
    def __init__(self, visitor: Visitor, targets: Sequence[Target], stalled: set[str]) -> None:
        """An offer that times out is added to `stalled`, and not asked again."""
        self._visitor = visitor
        self._targets = targets
        self._stalled = stalled

    async def catalog(self) -> dict[str, list[Any]]:
        return {method: await self._visitor.listed(method) for method in LISTS}

    async def answers(self, is_wanted: Callable[[str], bool]) -> list[Answer]:
        walks = [
            self._offer(method, item)
            for method, items in (await self.catalog()).items()
            for item in items
            if is_wanted(name_of(item)) and (method != "tools/list" or item["annotations"]["readOnlyHint"])
        ]
        return [answer for answers in await asyncio.gather(*walks) for answer in answers]

    async def _offer(self, listed_in: str, item: Any) -> list[Answer]:
        name, answers = name_of(item), []
        schema = _schema(listed_in, item)
        asked: set[str] = set()
        for target, arguments in self._argument_sets(schema):
            if name not in self._stalled and str(arguments) not in asked:
                asked.add(str(arguments))
                answers.append(await self._ask(listed_in, name, target, arguments))
        if name == QUERY_TOOL:
            for section in schema["properties"]["section"]["enum"]:
                answers += await self._query(section)
        if listed_in != "tools/list":
            ref = (
                {"type": "ref/prompt", "name": name}
                if listed_in == "prompts/list"
                else {"type": "ref/resource", "uri": name}
            )
            for argument in schema["properties"]:
                reply = await self._visitor.ask(
                    "completion/complete", ref=ref, argument={"name": argument, "value": ""}
                )
                answers.append(_answer(name, f"completing {argument}", None, frozenset(), [reply]))
        return answers

    async def _query(self, section: str) -> list[Answer]:
        """Its rows, and then each way that a cell comes out without its row: as a group, a total, a hint."""
        whole = {"section": section}
        reply = await self._visitor.ask("tools/call", name=QUERY_TOOL, arguments=whole)
        answers, first = (
            [_answer(QUERY_TOOL, f"section={section}", None, frozenset(), [reply])],
            _structured(reply),
        )
        if first.get("rows") and (fields := [f'"{name}"' for name in first["columns"][-_QUERIED_FIELDS:]]):
            hints = "".join(f"{field} contains '?' or " for field in fields)
            summed_up = {
                "where": f'{hints}exists("{section}")',
                "group_by": fields,
                "select": [f"max({fields[0]})"],
            }
            answers.append(await self._ask("tools/list", QUERY_TOOL, self._targets[0], whole | summed_up))
        return answers

    def _argument_sets(self, schema: Mapping[str, Any]) -> Iterator[tuple[Target, dict[str, Any]]]:
        """For each target: the required arguments alone, then each optional one that could hold an id."""
        properties, required = schema.get("properties", {}), schema.get("required", ())
        for target in self._targets:
            for text in (target.parcel, target.customer):
                needed = {name: _sample(name, properties.get(name, {}), target, text) for name in required}
                yield target, needed
                for name, child in properties.items():
                    if name not in required and _is_free_text(child) and name != "cursor":
                        yield target, {**needed, name: _sample(name, child, target, text)}

    async def _ask(self, listed_in: str, name: str, target: Target, arguments: dict[str, Any]) -> Answer:
        ask = self._visitor.ask
        if listed_in == "tools/list":
            replies = [await ask("tools/call", name=name, arguments=arguments)]
            while len(replies) < _MAX_PAGES and (cursor := _structured(replies[-1]).get("next_cursor")):
                replies.append(await ask("tools/call", name=name, arguments={**arguments, "cursor": cursor}))
        elif listed_in == "prompts/list":
            replies = [await ask("prompts/get", name=name, arguments=arguments)]
        else:
            uri = _VARIABLE.sub(lambda variable: quote(arguments[variable[1]], safe=":"), name)
            replies = [await ask("resources/read", uri=uri)]
        typed = frozenset(leaves(arguments)) & {target.parcel, target.customer}
        asked = ", ".join(f"{key}={value}" for key, value in arguments.items()) or "no arguments"
        answer = _answer(name, asked, target if typed else None, typed, replies)
        if answer.error is not None and " in time." in answer.error:
            self._stalled.add(name)
        return answer


def _schema(listed_in: str, item: Any) -> Any:
    if listed_in == "tools/list":
        return item["inputSchema"]
    if listed_in == "prompts/list":
        arguments = {argument["name"]: argument["required"] for argument in item.get("arguments", ())}
    else:
        arguments = dict.fromkeys(_VARIABLE.findall(name_of(item)), True)
    required = [name for name, is_required in arguments.items() if is_required]
    return {"properties": {name: {"type": "string"} for name in arguments}, "required": required}


def _is_free_text(schema: Any) -> bool:
    return (
        isinstance(schema, dict) and schema.get("type") == "string" and not schema.keys() & {"enum", "format"}
    )


def _sample(name: str, schema: Any, target: Target, text: str) -> Any:
    if not isinstance(schema, dict):
        return text
    if choices := schema.get("enum"):
        return choices[0]
    if choices := schema.get("anyOf"):
        return _sample(name, choices[0], target, text)
    kind = str(schema.get("type"))
    if kind == "array" and "items" in schema:
        return [_sample(name, schema["items"], target, text)]
    if kind == "object":
        inner = schema.get("properties", {})
        return {key: _sample(key, inner.get(key), target, text) for key in schema.get("required", ())}
    if kind in _SAMPLES:
        return schema.get("minimum", _SAMPLES[kind])
    named = target.parcel if "parcel" in name else target.customer if "customer" in name else text
    return _FORMATS.get(schema.get("format", ""), named)


def _structured(reply: Any) -> Any:
    return reply.get("result", {}).get("structuredContent", {})


def _answer(
    offer: str, asked: str, target: Target | None, typed: frozenset[str], replies: list[Any]
) -> Answer:
    first, error = replies[0], None
    if "error" in first:
        error = first["error"]["message"]
    elif first["result"].get("isError"):
        error = first["result"]["content"][0]["text"]
    elif _structured(first).get("status") == "unavailable":
        error = _structured(first).get("reason", "")
    found = list(leaves([_structured(reply) or reply.get("result") or reply["error"] for reply in replies]))
    texts = frozenset(leaf for leaf in found if isinstance(leaf, str))
    numbers = frozenset(str(leaf) for leaf in found if type(leaf) in (int, float))
    return Answer(offer, asked, target, typed, texts, numbers, error)
