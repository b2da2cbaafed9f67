"""Which rows count: `--only` and `--except`, and the question that a sum asks of a column of statuses."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches

from builderhelp.api import SiteError
from builderhelp.importer.formats.table import Batch
from builderhelp.importer.options import Undecided
from builderhelp.importer.plan import ImportPlan
from builderhelp.importer.report import Ledger, Reason
from builderhelp.values.columns import TableColumn, require_columns
from builderhelp.values.wording import some_of

_MOST_VALUES = 50  # a column with more is no status
_HEADS_A_STATUS = re.compile(r"(.*_)?(status|approval|decision|approved|void(ed)?)")
_COUNTS = re.compile(r"approved|accepted|signed|selected|active|y(es)?")
_DOES_NOT_COUNT = re.compile(
    r"declined|rejected|denied|void(ed)?|cancell?ed|withdrawn|draft|pending|superseded"
)


class _Filter:
    def __init__(self, text: str, keeps: bool, columns: Sequence[TableColumn]) -> None:
        self.option, self.text, self.keeps = "--only" if keeps else "--except", text, keeps
        name, equals, values = text.partition("=")
        if not equals:
            raise SiteError(f'{self.option} takes COL=VALUE[,VALUE], and "{text}" has no "=".')
        self.column = require_columns(name.strip(), columns, self.option)[0]
        self.listed = [value.strip().casefold() for value in values.split(",")]
        self.values = {*self.listed, values.strip().casefold()}  # a value may hold a comma
        self.seen: set[str] = set()


class ChosenRows:
    def __init__(self, plan: ImportPlan, columns: Sequence[TableColumn], ledger: Ledger) -> None:
        self._plan, self._columns, self._ledger = plan, columns, ledger
        self._filters = [_Filter(text, True, columns) for text in plan.recipe.only]
        self._filters += [_Filter(text, False, columns) for text in plan.recipe.except_]
        template = plan.template
        # A template with a status of its own serves the rows of every status.
        is_summed = template and plan.definition.sums and "status" not in template.labels
        self._values: dict[int, dict[str, str]] = {
            place: {} for place, one in enumerate(columns) if is_summed and one not in self._filtered
        }

    @property
    def _filtered(self) -> list[TableColumn]:
        return [one.column for one in self._filters]

    def keep(self, batch: Batch) -> list[bool] | None:
        """None if all count."""
        keep = [True] * len(batch.lines)
        for one in self._filters:
            cells = batch.columns[self._columns.index(one.column)]
            folded = list(map(str.casefold, cells))
            one.seen.update(folded if len(one.seen) <= _MOST_VALUES else one.values.intersection(folded))
            for index, value in enumerate(folded):
                if keep[index] and (value in one.values) != one.keeps:
                    keep[index] = False
                    self._ledger.set_aside(batch.lines[index], Reason.FILTERED, cells[index])
        for place, values in self._values.items():
            if len(values) <= _MOST_VALUES:
                cells = batch.columns[place]
                values.update({cell.casefold(): cell for cell, kept in zip(cells, keep, strict=True) if kept})
        return None if all(keep) else keep

    def refuse_doubts(self) -> None:
        """Once every row has been seen."""
        options = self._plan.options
        for one in (
            one for one in self._filters if one.text in (*(options.only or ()), *(options.except_ or ()))
        ):
            absent = [value for value in one.listed if value not in one.seen]
            slips = [value for value in absent if get_close_matches(value, one.seen - one.values, cutoff=0.8)]
            if one.seen and (slips or (one.keeps and not one.seen & one.values)):
                has = some_of(f'"{value}"' for value in sorted(one.seen))
                raise SiteError(
                    f'{one.option} names "{(slips or absent)[0]}", and "{one.column.heading}" has only {has}.'
                )
        for place, values in self._values.items():
            column = self._columns[place]
            has_words = 1 < len(values) <= _MOST_VALUES and not any(value[:1].isdigit() for value in values)
            is_status = not self._filters and _HEADS_A_STATUS.fullmatch(column.field)
            if has_words and (
                is_status or (len(values) < 10 and any(map(_DOES_NOT_COUNT.fullmatch, values)))
            ):
                likely = max(values, key=lambda value: (bool(_COUNTS.fullmatch(value)), bool(value)))
                example = shlex.quote(f"{column.heading}={values[likely]}")
                raise Undecided(
                    f'its rows are summed, and "{column.heading}" has '
                    f"{some_of(map(repr, sorted(values.values())))}. "
                    f"Say which count, as in --only {example}; "
                    "put commas between several.",
                    column.heading,
                    sorted(values.values()),
                )

    @property
    def seen(self) -> dict[str, frozenset[str]]:
        return {
            one.column.field: frozenset(one.seen) for one in self._filters if len(one.seen) <= _MOST_VALUES
        }

    def warnings(self, before: Mapping[str, Collection[str]]) -> Iterator[str]:
        """A status that is new was never decided on."""
        for one in self._filters:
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
