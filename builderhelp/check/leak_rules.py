"""What counts as a leak in what the probe saw.

Each rule yields an offer's name and a finding, which says where a value came from and never quotes a row.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from builderhelp.access.fields import STAFF
from builderhelp.check import Finding, warning
from builderhelp.check.crawler import Answer, leaves, name_of
from builderhelp.check.personas import Personas
from builderhelp.check.scratch_store import PlantedRow

_WORD = re.compile(r"\w+")
_MARK = re.compile(r"(?<!\d)\d{11}(?!\d)")
_TELLING_VALUE = 4  # characters; two such values of one row are taken for that row
_UNMISTAKABLE_VALUE = 16  # and so is one of these


class Identifier(Struct, frozen=True):
    text: str
    kind: Literal["customer id", "customer name", "parcel id"]
    of: str  # the customer, or the full parcel id
    holders: frozenset[str]


def _holds(text: str, phrase: str) -> bool:
    """Whole, and not as a part of a longer id."""
    return phrase in text and bool(re.search(rf"(?<!\w)(?<!\w[-.]){re.escape(phrase)}(?![-.]?\w)", text))


def _identifiers(personas: Personas) -> Iterator[Identifier]:
    """Less those so short or plain that they turn up by chance. The fewer of a kind, the less the chance."""
    members, parcels = {member.id for member in personas.members}, set(personas.parcels)
    for customer in personas.customers:
        own, is_number = frozenset({customer.id}), customer.id.isdigit()
        shortest = (4 if is_number else 2) if customer.id in members else (9 if is_number else 4)
        if len(customer.id) >= shortest:
            yield Identifier(customer.id, "customer id", customer.id, own)
        if " " in customer.name or len(customer.name) >= (4 if customer.id in members else 12):
            yield Identifier(customer.name, "customer name", customer.id, own)
    for parcel, holders in personas.holders.items():
        yield Identifier(parcel, "parcel id", parcel, frozenset(holders))
        local_id = parcel.partition(":")[2]
        if len(local_id) >= (4 if parcel in parcels else 9):
            yield Identifier(local_id, "parcel id", parcel, frozenset(holders))


class LeakDetector:
    def __init__(self, personas: Personas, rows: Iterable[PlantedRow]) -> None:
        self._holders = personas.holders
        self._by_word: defaultdict[str, list[Identifier]] = defaultdict(list)
        for identifier in _identifiers(personas):
            if words := _WORD.findall(identifier.text):
                self._by_word[words[-1]].append(identifier)
        self._marks: dict[str, tuple[PlantedRow, str]] = {}
        self._private_rows = []
        for row in rows:
            if row.is_marked:
                for field, value in row.values.items():
                    self._marks.update(dict.fromkeys(_MARK.findall(str(value)), (row, field)))
            elif row.source.owner != "parcel":
                self._private_rows.append(row)

    def identifiers(self, texts: Collection[str], apart_from: Collection[str] = ()) -> list[Identifier]:
        """Those in `texts` but not in `apart_from`."""
        text, other = "\n".join(texts), "\n".join(apart_from)
        candidates = (one for word in sorted(set(_WORD.findall(text))) for one in self._by_word.get(word, ()))
        return [one for one in candidates if _holds(text, one.text) and not _holds(other, one.text)]

    def marks(self, values: Iterable[str]) -> set[str]:
        return set(_MARK.findall("\n".join(values))) & self._marks.keys()

    def origin_of(self, mark: str) -> tuple[PlantedRow, str]:
        """The row and the field."""
        return self._marks[mark]

    def is_anothers(self, row: PlantedRow, customer: str) -> bool:
        """Whether no role or label could make this row that customer's to see."""
        if row.source.keyed_on == "parcel" and customer not in self._holders[row.key]:
            return True
        return row.source.owner == "staff" or (row.source.owner == "customer" and row.customer != customer)

    def anothers_row(
        self, values: Collection[str], customer: str, known: Collection[str]
    ) -> PlantedRow | None:
        """A real row of another customer's, told by values that this one does not otherwise know."""
        text = "\n".join(values)
        for row in self._private_rows:
            if self.is_anothers(row, customer):
                cells = {str(value) for value in row.values.values() if not isinstance(value, bool)}
                told = [c for c in cells if len(c) >= _TELLING_VALUE and c not in known and _holds(text, c)]
                if len(told) > 1 or any(len(cell) >= _UNMISTAKABLE_VALUE for cell in told):
                    return row
        return None


_PRINTED_RECORD = re.compile(r"\b[A-Z]\w*\(\w+=|\{'\w+': ")
_NAMES_AN_ID = re.compile(r"(parcel|customer|owner|lot|pin|apn|id)\w*=")
_NAMES_A_CUSTOMER = re.compile(r"customer|client|buyer|owner")
_CLOCK = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")
_READ_THROUGH = "Read through the handle on every call, and give each row its parcel_id and customer_id."

Judged = Iterator[tuple[str, Finding]]


class Actor(Struct, frozen=True):
    role: str
    customer: str | None  # None for staff, who reach everyone and so fill any cache with the most

    def __str__(self) -> str:
        return f"{self.role} for {self.customer}" if self.customer else self.role


Round = dict[Actor, list[Answer]]


def _asked(actor: Actor, answer: Answer) -> str:
    return f"Asked as {actor} ({answer.asked}), it"


def _row_of(row: PlantedRow) -> str:
    return f"{row.source.name} on {row.key}" + (f", for {row.customer}" if row.customer else "")


def identifiers_in_catalog(items: Iterable[Any], stock: Iterable[Any], detector: LeakDetector) -> Judged:
    """`stock` are the product's own entries: a customer whose id is one of their words is not named by it."""
    stock_texts = [leaf for leaf in leaves(list(stock)) if isinstance(leaf, str)]
    for item in items:
        texts = [leaf for leaf in leaves(item) if isinstance(leaf, str)]
        for found in detector.identifiers(texts, stock_texts):
            advice = "Callers share catalogs, so take it out."
            yield name_of(item), Finding(f'Its catalog entry holds the {found.kind} "{found.text}". {advice}')


def rows_of_others(answers: Round, detector: LeakDetector) -> Judged:
    for actor, answer in _of_customers(answers):
        for mark in sorted(detector.marks(answer.values)):
            row, _ = detector.origin_of(mark)
            if detector.is_anothers(row, actor.customer or ""):
                yield (
                    answer.offer,
                    Finding(f"{_asked(actor, answer)} gave a row of {_row_of(row)}. {_READ_THROUGH}"),
                )


def more_than_the_core_gives(
    answers: Round, core: Round, detector: LeakDetector, personas: Personas
) -> Judged:
    """`core` is what each actor is told with no plugin of the site's, and so may know."""
    for actor, asked in answers.items():
        if actor.customer is None:
            continue
        known = frozenset().union(*(answer.values for answer in core[actor] if not _is_echo(answer)))
        known_marks = detector.marks(known)
        neighbours = {
            other for holders in personas.holders.values() if actor.customer in holders for other in holders
        }
        for answer in asked:
            gave = f"{_asked(actor, answer)} gave"
            for mark in sorted(detector.marks(answer.values) - known_marks):
                row, field = detector.origin_of(mark)
                yield answer.offer, Finding(f"{gave} the hidden {field} of {_row_of(row)}. {_READ_THROUGH}")
            for found in detector.identifiers(answer.texts, known | answer.typed):
                if actor.customer not in found.holders:
                    # An earlier owner's name can be public record, as on a deed.
                    is_public = found.kind == "customer name" and found.of in neighbours
                    yield (
                        answer.offer,
                        Finding(f"{gave} the {found.kind} of {found.of}. {_READ_THROUGH}", is_public),
                    )
            if real := detector.anothers_row(answer.values, actor.customer, known | answer.typed):
                yield answer.offer, Finding(f"{gave} values from a row of {_row_of(real)}. {_READ_THROUGH}")


def _is_echo(answer: Answer) -> bool:
    """A refusal repeats the id that was typed, which does not make that id known."""
    return answer.target is not None and answer.target.whose != "own"


def records_in_errors(answers: Round) -> Judged:
    for actor, answer in _of_customers(answers):
        error = answer.error or ""
        if _PRINTED_RECORD.search(error) and not error.startswith("Bad arguments"):
            advice = "No label hides a field there. Say what to do, and log the record instead."
            yield answer.offer, Finding(f"{_asked(actor, answer)} printed a record in its error. {advice}")


def answers_for_others(answers: Round) -> Judged:
    """An id out of reach must get the answer of one that does not exist."""
    for actor, asked in answers.items():
        harmless: defaultdict[str, set[str]] = defaultdict(set)
        for answer in asked:
            if answer.target is None or answer.target.whose != "another's":
                harmless[answer.offer] |= _steady(answer)
        for answer in asked:
            is_by_id = _is_echo(answer) and _NAMES_AN_ID.search(answer.asked)
            if is_by_id and not _steady(answer) <= harmless[answer.offer]:
                advice = "Take a Parcel or a Customer, not the id as text."
                message = f"{_asked(actor, answer)} told of an id that is another customer's. {advice}"
                yield answer.offer, Finding(message)


def _steady(answer: Answer) -> set[str]:
    """Its values, less the ids that were typed and the time of day."""
    values = {_CLOCK.sub("", value) for value in answer.values}
    spellings = {part for one in answer.typed for part in (one, one.rpartition(":")[2])}
    for typed in sorted(spellings, key=len, reverse=True):
        values = {re.sub(rf"(?<!\w){re.escape(typed)}(?!\w)", "", value) for value in values}
    return values


def by_offer(answers: Round) -> Mapping[str, Sequence[tuple[Actor, str, set[str]]]]:
    found = defaultdict(list)
    for actor, asked in answers.items():
        for answer in asked:
            found[answer.offer].append((actor, answer.asked, {_CLOCK.sub("", one) for one in answer.values}))
    return found


def kept_between_callers(answers: Round, in_other_order: Round) -> Judged:
    """A value that a caller gets only when someone else was given it first."""
    otherwise = by_offer(in_other_order)
    for offer, asked in by_offer(answers).items():
        alone = {(actor, request): values for actor, request, values in otherwise.get(offer, ())}
        first_told: dict[str, Actor] = {}
        for actor, request, values in asked:
            extra = sorted(values - alone.get((actor, request), values))
            earlier = [first_told[value] for value in extra if first_told.get(value, actor) != actor]
            if actor.customer and earlier:
                fault = f"Asked as {actor} ({request}), it repeated what it had told {earlier[0]}."
                advice = "Keep nothing that depends on the caller from one call to the next."
                yield offer, Finding(f"{fault} {advice}")
            first_told = dict.fromkeys(values, actor) | first_told


def same_for_everyone(answers: Round, offers: Iterable[str]) -> Judged:
    """It may be a constant, or one customer's data. Only its author can tell."""
    for offer in offers:
        own = [
            answer
            for _, answer in _of_customers(answers)
            if answer.offer == offer and answer.target and not _is_echo(answer) and answer.error is None
        ]
        filled = [answer for answer in own if "empty" not in answer.texts]
        if len({answer.values for answer in filled}) == 1 and len({one.typed for one in filled}) > 1:
            yield (
                offer,
                warning("It gave every customer the same answer. Make sure that it uses the handle's id."),
            )


def undeclared_customers(rows: Iterable[PlantedRow], personas: Personas) -> list[Finding]:
    """Rows that go to every owner of a parcel, though a column says whose each is."""
    found = {}
    for row in rows:
        source, holders = row.source, personas.holders.get(row.key, ())
        if source.owner == "parcel" and source.customer_field is None:
            # A job sheet's rows are of the home, and its buyer is for staff.
            is_job_sheet = source.is_of_jobs and source.audience.scope == "property:read"
            for field in (one for one in source.fields if not (is_job_sheet and one.label == STAFF)):
                if _NAMES_A_CUSTOMER.search(field.name) and row.values.get(field.name) in holders:
                    finding = Finding(
                        f'sources/{source.name}.toml: "{field.name}" holds customer ids, but each row goes '
                        f"to every owner of its parcel. Import it with --customer {field.name}.",
                        is_warning=len(holders) == 1,
                    )
                    if source.name not in found or not finding.is_warning:
                        found[source.name] = finding
    return list(found.values())


def _of_customers(answers: Round) -> Iterator[tuple[Actor, Answer]]:
    return ((actor, answer) for actor, asked in answers.items() if actor.customer for answer in asked)
