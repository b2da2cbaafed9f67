"""Which rows count: `--only` and `--except`, and the question that a sum asks of a column of statuses."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import compress

from builderhelp.api import SiteError
from builderhelp.importer.formats.table import Batch
from builderhelp.importer.options import Undecided
from builderhelp.importer.plan import ImportPlan
from builderhelp.importer.report import Ledger, Reason
from builderhelp.values.columns import TableColumn, require_columns
from builderhelp.values.dates import moment_of
from builderhelp.values.wording import some_of

_MOST_VALUES = 50  # a column with more is no status
_STATUS_WORDS = {
    "status",
    "state",
    "stage",
    "approval",
    "decision",
    "approved",
    "accepted",
    "signed",
    "void",
    "voided",
}
_COUNTS = re.compile(r"\W*\d*\W*(approved|accepted|signed|selected|active|paid|y|yes)")
_VOID = re.compile(r"\b(void(ed)?|cancell?ed|deleted)\b")
_DOES_NOT_COUNT = re.compile(
    rf"{_VOID.pattern}|\b(declined|rejected|denied|withdrawn|draft|pending|superseded|"
    r"unreleased|not approved)\b"
)
_EVERY, _DATED = "*", "a date"


@lru_cache(maxsize=1000)
def _plain(value: str) -> str:
    """`APPROVED.` is `Approved`."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".!")


class _Filter:
    def __init__(self, text: str, keeps: bool, columns: Sequence[TableColumn]) -> None:
        self.option, self.text, self.keeps = "--only" if keeps else "--except", text, keeps
        name, equals, values = text.partition("=")
        if not equals:
            raise SiteError(f'{self.option} takes COL=VALUE[,VALUE], and "{text}" has no "=".')
        self.column = require_columns(name.strip(), columns, self.option)[0]
        self.listed = [_plain(value) for value in values.split(",")]
        self.values = {*self.listed, _plain(values)}  # a value may hold a comma
        self.seen: set[str] = set()


def _heads_a_status(column: TableColumn) -> bool:
    words = column.field.split("_")
    return not _STATUS_WORDS.isdisjoint(words) and words[-1] not in (
        "by",
        "date",
        "on",
        "notes",
        "amount",
        "price",
    )


class ChosenRows:
    def __init__(self, plan: ImportPlan, columns: Sequence[TableColumn], ledger: Ledger) -> None:
        self._plan, self._columns, self._ledger = plan, columns, ledger
        self._filters = [_Filter(text, True, columns) for text in plan.recipe.only]
        self._filters += [_Filter(text, False, columns) for text in plan.recipe.except_]
        template = plan.template
        self._fields = template.labels if template else {}
        self._values: dict[int, dict[str, str]] = {
            place: {}
            for place, one in enumerate(columns)
            if template
            and plan.definition.sums
            and one not in self._filtered
            and (one.field not in self._fields or one.field in (plan.definition.sums_by, "approved_date"))
        }

    @property
    def _filtered(self) -> list[TableColumn]:
        return [one.column for one in self._filters]

    def keep(self, batch: Batch) -> list[bool] | None:
        """None if all count."""
        keep = [True] * len(batch.lines)
        for one in self._filters:
            cells = batch.columns[self._columns.index(one.column)]
            folded = list(map(_plain, cells))
            one.seen.update(folded if len(one.seen) <= _MOST_VALUES else one.values.intersection(folded))
            for index, value in enumerate(folded):
                if keep[index] and (value in one.values or _EVERY in one.values) != one.keeps:
                    keep[index] = False
                    self._ledger.set_aside(batch.lines[index], Reason.FILTERED, cells[index])
        for place, values in self._values.items():
            if len(values) <= _MOST_VALUES:
                cells = batch.columns[place]
                distinct = set(compress(cells, keep))
                if self._columns[place].field == "approved_date":  # which tells only by being there
                    distinct = {cell and _DATED for cell in distinct}
                values.update({_plain(cell): cell for cell in distinct})
        return None if all(keep) else keep

    def refuse_doubts(self) -> None:
        """Once every row has been seen."""
        options = self._plan.options
        for one in (
            one for one in self._filters if one.text in (*(options.only or ()), *(options.except_ or ()))
        ):
            absent = [value for value in one.listed if value not in one.seen]
            slips = [value for value in absent if get_close_matches(value, one.seen - one.values, cutoff=0.8)]
            if one.seen and _EVERY not in one.values and (slips or (one.keeps and not one.seen & one.values)):
                has = some_of(f'"{value}"' for value in sorted(one.seen))
                raise SiteError(
                    f'{one.option} names "{(slips or absent)[0]}", and "{one.column.heading}" has only {has}.'
                )
        doubtful = [(self._columns[place], values) for place, values in self._values.items()]
        for column, values in sorted(doubtful, key=lambda pair: pair[0].field == "approved_date"):
            if column.field == "approved_date":
                if len(values) > 1 and self._plan.definition.template and not self._has_status:
                    raise SiteError(
                        f'its rows are summed, and some have no "{column.heading}". Add '
                        f"--except {shlex.quote(f'{column.heading}=')} to leave those out, or "
                        f"--only {shlex.quote(f'{column.heading}={_EVERY}')} to count them."
                    )
            elif self._is_undecided(column, values):
                likely = max(values, key=lambda value: (bool(_COUNTS.fullmatch(value)), bool(value)))
                example = shlex.quote(f"{column.heading}={values[likely] if len(values) > 1 else _EVERY}")
                raise Undecided(
                    f'its rows are summed, and "{column.heading}" has '
                    f"{some_of(map(repr, sorted(values.values())))}. "
                    f"Say which count, as in --only {example}; "
                    f"put commas between several, or {_EVERY} for all.",
                    column.heading,
                    sorted(values.values()),
                )

    @property
    def _has_status(self) -> bool:
        return any(_heads_a_status(one) for one in self._columns if one.field not in self._fields)

    def _is_undecided(self, column: TableColumn, values: Collection[str]) -> bool:
        """Draws and claims of every status are served, though not a draw that is void."""
        if "status" in self._fields:
            return column.field == "status" and any(map(_VOID.search, values))
        if len(values) > _MOST_VALUES or any(moment_of(value, False) for value in values):
            return False
        if not _heads_a_status(column):
            return (
                len(values) < 10
                and any(map(_DOES_NOT_COUNT.fullmatch, values))
                and any(map(_COUNTS.fullmatch, values))
            )
        is_place = column.field == "state" and all(len(value) in (0, 2) for value in values)
        is_decided = is_place or any(map(_heads_a_status, self._filtered))
        return any(map(_DOES_NOT_COUNT.search, values)) or (len(values) > 1 and not is_decided)

    @property
    def seen(self) -> dict[str, frozenset[str]]:
        return {
            one.column.field: frozenset(one.seen) for one in self._filters if len(one.seen) <= _MOST_VALUES
        }

    def warnings(self, before: Mapping[str, Collection[str]]) -> Iterator[str]:
        """A status that is new was never decided on."""
        for one in (one for one in self._filters if _EVERY not in one.values):
            field = one.column.field
            if (
                field in before
                and field in self.seen
                and (new := sorted(one.seen - one.values - {*before[field]}))
            ):
                fate = "left out" if one.keeps else "taken"
                yield (
                    f'"{one.column.heading}" has a new value in {self._plan.found.name}, '
                    f"whose rows are {fate}: "
                    f"{some_of(map(repr, new))}. If that is wrong, add it to {one.option}."
                )
