"""What a template puts in a source's file, given the fields that were matched."""

from collections.abc import Mapping, Sequence
from typing import Any

from builderhelp.api import field_name
from builderhelp.sources.definition import SourceDefinition
from builderhelp.sources.templates import TERM_MONTHS, TERM_YEARS, Template

Changes = dict[str, Any]  # to the source's file


def template_keys(
    template: Template, definition: SourceDefinition, fields: Mapping[str, Sequence[str]]
) -> Changes:
    """What the template says of these fields, where the source's file does not say already."""
    keys = template.keys

    def present(names: Sequence[str]) -> list[str]:
        return [field for field in map(field_name, names) if field in fields]

    until = field_name(keys.get("in_force_until", ""))
    term = present([keys["term"][0], TERM_MONTHS if TERM_MONTHS in fields else TERM_YEARS]) if until else []
    has_end = until in fields or len(term) == 2
    changes: Changes = {
        "template": template.name,
        **{key: keys[key] for key in ("title", "description", "scope", "rows")},
        "newest_by": next(iter(present([keys.get("newest_by", "")])), None),
        "sums_by": next(iter(present([keys["sums_by"], "Paid date"])), None) if "sums_by" in keys else None,
        "in_force_until": until if has_end else None,
        "search": present(keys["search"]) if "search" in keys else None,
    }
    changes = {
        key: value for key, value in changes.items() if value is not None and not getattr(definition, key)
    }
    if len(term) == 2 and term != list(map(field_name, definition.term or ())):
        changes["term"] = term
    if summed := [
        one for one in present(keys.get("sums", ())) if one not in map(field_name, definition.sums)
    ]:
        changes["sums"] = [*definition.sums, *summed]
    # Terms such as "18 months" are no slips in a column of numbers.
    kinds = template.kinds | {
        one: "text" for one in term[1:] if sum(map(str.isdigit, fields[one])) * 2 < len(fields[one])
    }
    tables: dict[str, Mapping[str, str]] = {
        "labels": keys.get("labels", {}) | ({TERM_MONTHS: template.labels[TERM_MONTHS]} if until else {}),
        "types": kinds,
        "descriptions": keys.get("descriptions", {}),
    }
    for key, table in tables.items():
        unsaid = {*fields, *[until] * has_end} - set(map(field_name, getattr(definition, key)))
        changes[key] = {
            field_name(name): value for name, value in table.items() if field_name(name) in unsaid
        }
    return changes
