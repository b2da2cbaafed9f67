"""Questions to the client, and its answers, as MCP words them."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from builderhelp.api.handles import Form, Question, Roots, Sample, Visit
from builderhelp.engine.catalog.schemas import schema_of, without_null
from builderhelp.engine.refusals import BadRequest

Capabilities = Mapping[str, Any]


class _Elicited(Struct):
    action: Literal["accept", "decline", "cancel"]
    content: dict[str, Any] | None = None


class _SampledBlock(Struct):
    text: str = ""


class _Sampled(Struct):
    content: _SampledBlock | list[_SampledBlock]


class _Root(Struct):
    uri: str


class _Roots(Struct):
    roots: list[_Root]


def missing_capability(question: Question, declared: Capabilities) -> dict[str, Any]:
    """What the client would have to declare to be asked this; empty if it has."""
    if isinstance(question, Sample | Roots):
        name = "sampling" if isinstance(question, Sample) else "roots"
        return {} if name in declared else {name: {}}
    mode = "form" if isinstance(question, Form) else "url"
    modes = declared.get("elicitation")
    # An empty declaration means forms alone.
    return {} if isinstance(modes, dict) and mode in (modes or ("form",)) else {"elicitation": {mode: {}}}


def request_for(question: Question) -> dict[str, Any]:
    match question:
        case Form(message, fields):
            schema = schema_of(fields)
            requested = {
                "type": "object",
                "properties": {name: _form_field(child) for name, child in schema["properties"].items()},
                "required": schema.get("required", []),
            }
            params = {"mode": "form", "message": message, "requestedSchema": requested}
            return {"method": "elicitation/create", "params": params}
        case Visit(message, url):
            return {"method": "elicitation/create", "params": {"mode": "url", "message": message, "url": url}}
        case Sample(prompt, max_tokens):
            messages = [{"role": "user", "content": {"type": "text", "text": prompt}}]
            return {
                "method": "sampling/createMessage",
                "params": {"messages": messages, "maxTokens": max_tokens},
            }
        case Roots():
            return {"method": "roots/list", "params": {}}


def _form_field(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "string", **without_null(schema)}  # a bare enum has no type, and a form needs one


def read_answer(name: str, question: Question, response: Any) -> Any:
    try:
        if isinstance(question, Sample):
            content = msgspec.convert(response, _Sampled).content
            return "".join(block.text for block in (content if isinstance(content, list) else [content]))
        if isinstance(question, Roots):
            return [root.uri for root in msgspec.convert(response, _Roots).roots]
        elicited = msgspec.convert(response, _Elicited)
        if isinstance(question, Visit):
            return elicited.action == "accept"
        return (
            msgspec.convert(elicited.content or {}, question.fields) if elicited.action == "accept" else None
        )
    except msgspec.ValidationError as error:
        raise BadRequest(f'inputResponses["{name}"] does not answer its request: {error}.') from None
