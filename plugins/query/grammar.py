"""The query language, from text to a tree. The text never reaches a database."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from builderhelp import ToolError

MAX_DEPTH = 30
CODE = re.compile(r"0\d")  # as a number, 0417 would name parcel 417

# It takes SQL's habits too, such as `<>`, `ilike`, `interval '60 days'` and `date '2026-03-01'`.
_GRAMMAR = r"""
items: item ("," item)*
item: (any | star) [_AS (NAME | QUOTED)] [DIRECTION] [NULLS]
star: "*"

?any: all (_OR all)*
?all: negated (_AND negated)*
?negated: _NOT negated -> negation
    | sum
    | sum COMPARISON sum -> comparison
    | sum [NOT] _BETWEEN sum _AND sum -> between
    | sum [NOT] _IN "(" sum ("," sum)* ")" -> among
    | sum [NOT] MATCHES sum -> matching
    | sum _IS [NOT] (NULL | TRUTH) -> being
?sum: product | sum (PLUS | MINUS) product -> arithmetic
?product: atom | product (TIMES | OVER) atom -> arithmetic
?atom: NUMBER -> number
    | MINUS atom -> minus
    | [DATE] TEXT -> text
    | INTERVAL -> interval
    | TRUTH -> truth
    | NULL -> null
    | QUOTED -> quoted
    | NAME -> field
    | (NAME | QUOTED) "." (NAME | QUOTED) -> dotted
    | NAME "(" [DISTINCT] (star | sum ("," sum)*)? ")" -> call
    | _EXISTS "(" _SELECT? (NAME | QUOTED) [_WHERE any] ")" -> exists
    | "(" any ")"

_OR.2: /or\b/i
_AND.2: /and\b/i
_NOT.2: /not\b(?!\s+(between|in|i?like|contains|null|true|false)\b)/i
NOT.2: /not\b(?=\s+(between|in|i?like|contains|null|true|false)\b)/i
_BETWEEN.2: /between\b/i
_IN.2: /in\b/i
_IS.2: /is\b/i
_AS.2: /as\b/i
_WHERE.2: /where\b/i
_EXISTS.2: /exists(?=\s*\()/i
_SELECT.2: /select\s+(1|\*)\s+from\b/i
MATCHES.2: /(i?like|contains)\b/i
DISTINCT.2: /distinct\b/i
DIRECTION.2: /(asc|desc)\b/i
NULLS.2: /nulls\s+(first|last)\b/i
NULL.2: /null\b/i
TRUTH.2: /(true|false)\b/i
DATE.2: /(date|timestamp)(?=\s*')/i
INTERVAL.3: /interval\s*'/i COUNT /\s*/ UNIT "'"
    | (/interval\s*'/i COUNT "'" | /interval\s+/i? COUNT) /\s+/ UNIT
COUNT: /[0-9]{1,5}/
UNIT: /(?a:day|week|month|year)s?\b/i
COMPARISON: /<=|>=|<>|!=|==?|<|>/
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
NUMBER.1: /([0-9]{1,30}(\.[0-9]{1,30})?|\.[0-9]{1,30})(?!\w)/
TEXT: /'([^']|'')*'/
QUOTED: /"([^"]|"")*"/ | /`[^`]*`/
NAME: /\w+/
%ignore /\s+/
"""
_SPELLINGS = {"<>": "!=", "==": "=", "ilike": "like"}
_TODAY = ("today", "current_date", "now", "current_timestamp", "curdate", "getdate")
_FORMS = {
    "where": "status = 'Open' and end_date between today and today + 60",
    "having": "sum(price) > 1000",
    "select": "job.address, or count(*), or sum(price)",
    "group_by": "job.community, or month(end_date)",
    "order_by": "sum(price) desc",
}


class Node:
    """`word` is its operator, name or value. Nodes that are written alike, in any case, are equal."""

    __slots__ = ("depth", "key", "kind", "parts", "text", "word")

    def __init__(self, kind: str, word: Any = None, *parts: "Node") -> None:
        self.kind, self.word, self.parts = kind, word, parts
        self.depth: int = 1 + max((part.depth for part in parts), default=0)
        if self.depth > MAX_DEPTH:
            raise ToolError(f"That is nested more than {MAX_DEPTH} deep. Write it more simply.")
        self.text: str = _written(self)
        self.key = self.text.lower()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def _written(node: Node) -> str:
    """In one spelling, which names a column."""
    kind, word, parts = node.kind, node.word, [part.text for part in node.parts]
    match kind:
        case "field":
            return ".".join(filter(None, word))
        case "text":
            return "'{}'".format(word.replace("'", "''"))
        case "call":
            return f"{word}({', '.join(parts)})"
        case "distinct":
            return f"distinct {parts[0]}"
        case "arithmetic":
            inner = (f"({part.text})" if part.kind == kind else part.text for part in node.parts)
            return f" {word} ".join(inner)
        case "interval":
            return f"{word[0]} {word[1]}s"
    return f"{kind}({word}: {', '.join(parts)})" if parts or kind == "exists" else str(word)


class Item:
    """One entry of a list, such as `sum(price) as total desc`."""

    def __init__(self, node: Node, alias: Any = None, direction: Any = None, nulls: Any = None) -> None:
        self.node = node
        self.name: str = _name(alias) if alias else node.text
        self.is_descending = bool(direction) and direction.lower() == "desc"
        self.nulls_first = bool(nulls) and nulls.lower().endswith("first")


def _unquoted(token: str) -> str:
    mark = token[0]
    return token[1:-1].replace(mark * 2, mark) if mark in "'\"`" else str(token)


def _name(token: str) -> str:
    return _unquoted(token).lower()


def _field(token: str) -> Node:
    return Node("today", "today") if token.lower() in _TODAY else Node("field", (None, str(token)))


def _call(name: str, distinct: Any, *parts: Node) -> Node:
    name = name.lower()
    if name in _TODAY and not parts:
        return _field(name)
    if name in ("contains", "like") and len(parts) == 2:
        return Node("matching", name, *parts)
    return Node("call", name, *([Node("distinct", None, *parts)] if distinct and parts else parts))


def _being(subject: Node, negated: Any, token: str) -> Node:
    if token.lower() == "null":
        return Node("missing", not negated, subject)
    comparison = Node("comparison", "=", subject, Node("truth", token.lower() == "true"))
    return Node("negation", None, comparison) if negated else comparison


def _interval(token: str) -> Node:
    count, unit = re.findall(r"(\d+)\W*(day|week|month|year)", token.casefold())[0]
    return Node("interval", (int(count), unit))


def _number(token: str) -> Node:
    if CODE.match(token):
        return Node("text", str(token))
    return Node("number", Decimal(token) if "." in token else int(token))


def _quoted(token: str) -> Node:
    return Node("quoted" if token[2:] else "text", _unquoted(token))


def _minus(_: str, part: Node) -> Node:
    if part.kind == "number":
        return Node("number", -part.word)
    return Node("arithmetic", "-", Node("number", 0), part)


def _spelled(token: str) -> str:
    return _SPELLINGS.get(token.casefold(), token.casefold())


class _Builder:
    """Lark calls the attribute that is named for each rule."""

    def __init__(self) -> None:
        rules: dict[str, Any] = {
            "items": lambda *items: list(items),
            "item": Item,
            "star": lambda: Node("star", "*"),
            "any": lambda *parts: Node("or", None, *parts),
            "all": lambda *parts: Node("and", None, *parts),
            "negation": lambda part: Node("negation", None, part),
            "comparison": lambda left, sign, right: Node("comparison", _spelled(sign), left, right),
            "between": lambda subject, negated, *ends: Node("between", not negated, subject, *ends),
            "among": lambda subject, negated, *choices: Node("among", not negated, subject, *choices),
            "matching": lambda subject, negated, how, pattern: Node(
                "matching", "not " * bool(negated) + _spelled(how), subject, pattern
            ),
            "being": _being,
            "arithmetic": lambda left, sign, right: Node("arithmetic", str(sign), left, right),
            "number": _number,
            "minus": _minus,
            "text": lambda _, token: Node("text", _unquoted(token)),
            "interval": _interval,
            "truth": lambda token: Node("truth", token.casefold() == "true"),
            "null": lambda _: Node("null", "null"),
            "quoted": _quoted,
            "field": _field,
            "dotted": lambda section, name: Node("field", (_name(section), _unquoted(name))),
            "call": _call,
            "exists": lambda section, where: Node("exists", _name(section), *filter(None, [where])),
        }
        for name, build in rules.items():
            setattr(self, name, lambda parts, build=build: build(*parts))


@cache
def parser() -> Any:
    from lark import Lark  # on first use, since an idle worker would pay for it in memory

    return Lark(_GRAMMAR, parser="lalr", start=["any", "items"], transformer=_Builder())


def parse_condition(argument: str, text: str) -> Node:
    node: Node = _parse(argument, text, "any")
    return node


def parse_items(argument: str, texts: list[str] | None) -> list[Item]:
    return [item for text in texts or () if text.strip() for item in _parse(argument, text, "items")]


def _parse(argument: str, text: str, start: str) -> Any:
    from lark import UnexpectedInput

    try:
        return parser().parse(text, start)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = len(text) if at_end else error.pos_in_stream or 0
    if text[at : at + 1] in ("'", '"') and text.count(text[at], at) % 2:
        fault = "a quote is never closed. Write a quote inside text twice: 'O''Neil'"
    elif at_end:
        fault = 'a ")" is missing' if text.count("(") > text.count(")") else "it ends too soon"
    else:
        fault = f'"{text[at:].split()[0][:30]}" cannot stand there'
    place = f"{text[max(at - 40, 0) : at]}▶{text[at : at + 20]}"
    raise ToolError(
        f"In {argument}, at character {at + 1}, {fault}: {place}\n"
        f"Text goes in single quotes. Write it like this: {_FORMS[argument]}"
    )
