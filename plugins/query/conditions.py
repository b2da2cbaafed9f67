"""Conditions. Each gives True or False for a row, or None where a section that it needs could not be read."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable
from fnmatch import translate

from builderhelp import HeldValues, Row, ToolError, day_of, folded, number_of

from .grammar import Node
from .scopes import Rows, Scope
from .tables import Outdated
from .values import Getter, Value, constant, read_as

Test = Callable[[Row], bool | None]

_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})
_LITERALS = ("text", "quoted", "number")
_NO_ROW: list[Row] = [{}]


def condition(scope: Scope, node: Node) -> Test:
    if node.kind in ("and", "or"):
        return _combined([condition(scope, part) for part in node.parts], decisive=node.kind == "or")
    if node.kind == "negation":
        test = condition(scope, node.parts[0])
        return lambda row: None if (result := test(row)) is None else not result
    if node.kind == "exists":
        inner, rows = scope.join(node.word, owns_names=True)
        test = condition(inner, node.parts[0]) if node.parts else lambda _: True
        return scope.once_a_parcel(inner, _any_row(rows, test, []))
    if section := scope.other_section(node):
        inner, rows = scope.join(section, owns_names=False)
        # A parcel with no job has no `job.address`, so there that is null.
        return scope.once_a_parcel(inner, _any_row(rows, condition(inner, node), _NO_ROW))
    if node.kind in _PREDICATES:
        return _PREDICATES[node.kind](scope, node)
    value = scope.value(node)
    if value.kind not in ("boolean", "unknown"):
        raise ToolError(
            f"{value.name[:100]} is not a condition. Compare it, as in {value.name[:100]} = 'Open'."
        )
    get = read_as(scope.tables, value, "boolean", "a condition")
    return lambda row: get(row) is True


def _combined(tests: list[Test], *, decisive: bool) -> Test:
    def test(row: Row) -> bool | None:
        outcome: bool | None = not decisive
        for one in tests:
            if (result := one(row)) is decisive:
                return decisive
            if result is None:
                outcome = None
        return outcome

    return test


def _any_row(rows: Rows, test: Test, otherwise: list[Row]) -> Test:
    def any_row(row: Row) -> bool | None:
        if (theirs := rows(row)) is None:
            return None
        outcome = None if type(theirs) is Outdated else False
        for result in map(test, theirs or otherwise):
            if result:
                return True
            if result is None:
                outcome = None
        return outcome

    return any_row


def _operands(scope: Scope, node: Node) -> list[Value]:
    """After the first, double quotes hold text, unless they name a field."""
    first, *others = node.parts
    return [scope.value(first)] + [
        constant("text", part.word, f'"{part.word}"')
        if part.kind == "quoted" and not scope.has_field(part.word)
        else scope.value(part)
        for part in others
    ]


def _kind(operands: list[Value], *, is_ordered: bool) -> str:
    """What they are compared as. A field's kind decides; a text field, such as a lot, may hold numbers."""
    ranked = sorted(operands, key=lambda value: value.is_constant)
    if typed := [value.kind for value in ranked if value.kind not in ("text", "unknown", "interval")]:
        return typed[0]
    texts = [value.get({}) for value in operands if value.is_constant]
    is_untyped = ranked[0].kind == "unknown"
    if texts and (is_ordered or is_untyped):
        if all(map(day_of, texts)):
            return "date"
        if is_ordered and None not in map(number_of, texts):
            return "number"
    return "unknown" if is_untyped or (is_ordered and not texts) else "text"


def _hint(subject: Value, others: list[Value]) -> None:
    """Also where it is joined on words, which two sections may never have in common."""
    if subject.field and subject.kind in ("text", "unknown"):
        table, name = subject.field
        wanted = [one.get({}) for one in others if one.is_constant]
        if name != table.id_field and (wanted or not name.endswith(("number", "_id"))):
            table.held.setdefault(name, HeldValues()).want(wanted)


def _typed(scope: Scope, node: Node, *, is_ordered: bool) -> tuple[list[Value], list[Getter]]:
    operands = _operands(scope, node)
    kind = _kind(operands, is_ordered=is_ordered)
    subject = min(operands, key=lambda value: value.is_constant)
    if not is_ordered:
        _hint(subject, [one for one in operands if one is not subject])
    # Lot "A" is plainly not lot 14.
    is_plain = not is_ordered and kind == "number" and subject.kind == "text"
    getters = [read_as(scope.tables, one, kind, subject.name, counts_odd=not is_plain) for one in operands]
    if is_plain:
        number, cell = getters[index := operands.index(subject)], subject.get
        getters[index] = lambda row: cell(row) if (found := number(row)) is None else found
    return operands, getters


def parcel_ids_in(node: Node) -> list[str] | None:
    """The ids that `parcel_id` is compared with, as they were typed."""
    if node.kind == "among" or (node.kind == "comparison" and node.word in ("=", "!=")):
        first, *others = node.parts
        is_id = first.kind == "field" and first.word[1].lower() == "parcel_id"
        if is_id and all(part.kind in _LITERALS for part in others):
            return [str(part.word) for part in others]
    return None


def _among(scope: Scope, node: Node) -> Test:
    is_wanted = node.word in (True, "=")
    first, *others = node.parts
    # Each kind of choice is read in its own way: lot in (14, 'A', ''). An empty cell is a missing one.
    kinds: defaultdict[str, list[Node]] = defaultdict(list)
    for one in others:
        kinds["empty" if one.text == "''" else "number" if one.kind == "number" else "other"].append(one)
    if len(kinds) > 1 and all(one.kind in _LITERALS for one in others):
        tests = [_among(scope, Node("among", is_wanted, first, *some)) for some in kinds.values()]
        return _combined(tests, decisive=is_wanted)
    if list(kinds) == ["empty"]:
        return _missing(scope, Node("missing", is_wanted, first))
    subject, typed = scope.value(first), parcel_ids_in(node)
    if typed and subject.field and subject.field[0].id_field == "parcel_id":
        get, choices = subject.get, {id for one in typed for id in scope.tables.parcels_named[one]}
    else:
        operands, (get, *getters) = _typed(scope, node, is_ordered=False)
        if not all(value.is_constant for value in operands[1:]):

            def test(row: Row) -> bool:
                cell, others = get(row), [one(row) for one in getters]
                return cell is not None and (cell in others if is_wanted else {cell, None}.isdisjoint(others))

            return test
        choices = {one({}) for one in getters}
    if is_wanted:
        return lambda row: get(row) in choices
    return lambda row: (cell := get(row)) is not None and cell not in choices


def _comparison(scope: Scope, node: Node) -> Test:
    if node.word in ("=", "!="):
        return _among(scope, node)
    compare, (_, (left, right)) = _SIGNS[node.word], _typed(scope, node, is_ordered=True)
    return lambda row: (
        (one := left(row)) is not None and (other := right(row)) is not None and compare(one, other)
    )


def _between(scope: Scope, node: Node) -> Test:
    _, (get, lowest, highest) = _typed(scope, node, is_ordered=True)

    def test(row: Row) -> bool:
        cell, low, high = get(row), lowest(row), highest(row)
        return not (cell is None or low is None or high is None) and (low <= cell <= high) == node.word

    return test


def _matching(scope: Scope, node: Node) -> Test:
    subject, pattern = _operands(scope, node)
    _hint(subject, [pattern])
    get, is_wanted = read_as(scope.tables, subject, "text", node.word), not node.word.startswith("not ")
    if node.word.endswith("contains"):
        part = read_as(scope.tables, pattern, "text", node.word)
        return lambda row: (
            (text := get(row)) is not None and (one := part(row)) is not None and (one in text) == is_wanted
        )
    if not pattern.is_constant:
        raise ToolError("like takes a pattern in single quotes, such as '%heater%'.")
    # As a glob, whose translation never backtracks without bound.
    matches = re.compile(translate(folded(pattern.get({})).translate(_AS_GLOB))).match
    return lambda row: (text := get(row)) is not None and (matches(text) is not None) == is_wanted


def _missing(scope: Scope, node: Node) -> Test:
    get = scope.value(node.parts[0]).get
    return lambda row: (get(row) is None) == node.word


_PREDICATES = {
    "comparison": _comparison,
    "between": _between,
    "among": _among,
    "matching": _matching,
    "missing": _missing,
}
