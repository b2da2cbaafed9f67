"""From a source's definition to the `Source` that the engine serves, whatever its origin."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from builderhelp.access.calls import Audience
from builderhelp.access.fields import STAFF, Field, check_label, label_of
from builderhelp.access.rows import Owner, owner_of_rows
from builderhelp.api import Kind
from builderhelp.api.errors import suggest
from builderhelp.api.ids import JOB, IdRules, field_name
from builderhelp.api.offers import OPEN
from builderhelp.engine.block_format import Layout
from builderhelp.engine.catalog.source import Origin, Source, Stored
from builderhelp.engine.places.overlays import StoredOverlay, as_overlay
from builderhelp.sources.definition import Recipe, SourceDefinition, SourceFile, by_field
from builderhelp.sources.display import as_written, display_of
from builderhelp.sources.labelling import described_fields, ordering_date
from builderhelp.store.records.imports import Generation, ImportedSource
from builderhelp.values.addresses import part_of, searched_fields
from builderhelp.values.columns import TableColumn
from builderhelp.values.coordinates import coordinate_fields

FiledIds = Mapping[str, tuple[str, ...]]


def renamed_from(places: Collection[str], filed_ids: FiledIds) -> dict[str, set[str]]:
    """The parcels that once had an id in one of `places`, by their present jurisdiction."""
    found = defaultdict(set)
    for parcel, ids in filed_ids.items():
        if any(one.partition(":")[0] in places for one in ids):
            found[parcel.partition(":")[0]].add(parcel)
    return found


def narrowed(source: Source, home: str | None, filed_ids: FiledIds) -> Source:
    """A source follows a parcel that is renamed out of `home`, without covering the new jurisdiction."""
    places = source.jurisdictions or frozenset()
    whole = places & {home, JOB}
    if places == whole:
        return source
    followed = renamed_from(whole, filed_ids)
    return replace(source, in_part={place: frozenset(followed.get(place, ())) for place in places - whole})


def describe_source(
    source: SourceFile,
    origin: Origin,
    known_labels: Collection[str],
    *,
    jurisdictions: Iterable[str] | None,
    keyed_on_customer: bool = False,
    kinds: Mapping[str, Kind] | None = None,
    id_rules: Iterable[str] | None = None,
    owner: Owner | None = None,
) -> Source:
    """`kinds` are the fields that the origin is known to hold, served or not."""
    file, definition, kinds = source.file, source.definition, kinds or {}
    names = list(dict.fromkeys(map(field_name, definition.fields)))
    customer_field = definition.customer and field_name(definition.customer)

    def columns(key: str, given: Collection[str]) -> list[str]:
        # A misspelt column under [labels] would leave the real one open to all.
        known = {
            *names,
            *kinds,
            *(_dropped(definition, names) if key in ("labels", "screened", "types") else ()),
        }
        for column in given:
            if field_name(column) not in known:
                raise file.error(
                    f'{key} names "{column}", which is not a field. {suggest(field_name(column), known)}',
                    key,
                    column,
                )
        return [field_name(column) for column in given]

    def checked(key: str, table: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(columns(key, table), table.values(), strict=True))

    for column, label in definition.labels.items():
        with file.blame("labels", column):
            check_label(label, known_labels)
    if owner is None and definition.rows in ("customer", "inherited") and customer_field is None:
        raise file.error(
            f'rows = "{definition.rows}" needs customer = "COLUMN", to say whose each row is.', "rows"
        )
    if definition.term and field_name(definition.in_force_until or "") not in names:
        raise file.error('term needs in_force_until = "COLUMN", one of fields, for the end date.', "term")
    with file.blame("id_rules"):
        rules = IdRules(definition.id_rules if id_rules is None else id_rules)

    columns("labels", definition.labels)
    columns("screened", definition.screened)
    types = {**kinds, **checked("types", definition.types)}
    if customer_field:
        types[customer_field] = "text"
    descriptions = checked("descriptions", definition.descriptions)
    fields = _hiding_with_address(described_fields(names, types, definition, source.scope).values(), origin)
    owner = owner or owner_of_rows(definition.rows, source.scope, customer_field is not None)
    only_for = None if definition.customers is None else frozenset(definition.customers)
    until = columns("in_force_until", [definition.in_force_until] if definition.in_force_until else [])
    display = display_of(source, names)
    return Source(
        name=source.name,
        title=definition.title or source.name,
        audience=Audience(source.scope, only_for, staff_only=owner == "staff"),
        owner=owner,
        fields=tuple(replace(field, description=descriptions.get(field.name, "")) for field in fields),
        origin=origin,
        keyed_on="customer" if keyed_on_customer else "parcel",
        customer_field=customer_field,
        jurisdictions=None if jurisdictions is None or keyed_on_customer else frozenset(jurisdictions),
        id_rules=rules if rules.rules else None,
        taken=_taken(definition, fields, source.scope),
        sums=tuple(columns("sums", definition.sums)),
        sums_by=columns("sums_by", [definition.sums_by])[0] if definition.sums_by else None,
        in_force_until=until[0] if until else None,
        is_of_jobs=source.section in (JOB, "jobs") or any(one.job for one in definition.imports.values()),
        term=tuple(columns("term", definition.term or ())),
        display=replace(display, ends=until[0]) if until else display,
        search=tuple(
            searched_fields([TableColumn(name, name) for name in names], {})
            if definition.search is None
            else columns("search", definition.search)
        ),
    )


def _taken(definition: SourceDefinition, fields: Iterable[Field], scope: str) -> str:
    """So that a model does not take rows that were left out for rows that do not exist."""
    shown = {field.name for field in fields if label_of(field, scope) == OPEN}
    told: dict[str, None] = {}
    for recipe in definition.imports.values():
        names = {field_name(column): field for field, column in recipe.mapped.items()}
        for filters, wording in ((recipe.only, "{} {} only"), (recipe.except_, "no {} {}")):
            for column, _, values in (one.partition("=") for one in filters):
                name = names.get(field_name(column), field_name(column))
                if values != "*":
                    told[
                        wording.format(name, values[:60])
                        if name in shown and values
                        else "some rows left out"
                    ] = None
    return "; ".join(told)


def _dropped(definition: SourceDefinition, served: Sequence[str]) -> set[str]:
    """Columns that were taken out of `fields` with the rest left in, as opposed to misspelt."""
    typed = by_field(definition.types)
    return {
        name
        for name, label in by_field(definition.labels).items()
        if label == OPEN or ((label == STAFF or name in typed) and not get_close_matches(name, served))
    }


def sources_of_import(
    source: SourceFile, imported: ImportedSource | None, filed_ids: FiledIds, labels: Collection[str]
) -> list[Source]:
    """One source for each jurisdiction that has rows."""
    generations = imported.generations if imported else ()
    anywhere: dict[str, Kind] = {name: kind for one in generations for name, kind in one.kinds.items()}
    sources = []
    for generation in generations:
        stored = Stored(
            generation.id,
            generation.imported_at,
            Layout(frozenset(generation.kinds), frozenset(generation.fenced)),
            source.seconds("fresh_for"),
            source.seconds("stale_after"),
            generation.row_count,
            generation.layer,
        )
        places = [generation.jurisdiction, *generation.also_covers]
        # An overlay has no rows to move with a parcel. Of several maps, none is known to be a job's.
        if generation.layer and generation.layer.is_overlay and len(generations) == 1:
            places += [JOB, *renamed_from(places, filed_ids)]
        described = describe_source(
            source,
            stored,
            labels,
            jurisdictions=places,
            keyed_on_customer=not generation.jurisdiction,
            kinds={**anywhere, **generation.kinds},
            id_rules=generation.id_rules,
        )
        fitted = _as_tallied(described, source, generation)
        if generation.layer and generation.layer.is_overlay:
            fitted = as_overlay(fitted, StoredOverlay(stored))
        sources.append(narrowed(fitted, generation.jurisdiction, filed_ids))
    return sources


def _hiding_with_address(fields: Collection[Field], origin: Origin) -> list[Field]:
    """A suppressed parcel's row keeps its coordinates only beside a street address that shows too."""
    shown = {part_of(one.name) for one in fields if one.label in (None, OPEN) and not one.looks_personal}
    if "address" in shown or {"number", "street"} <= shown:
        return list(fields)
    position = coordinate_fields([one.name for one in fields])
    position.update(name for one in origin.stored if one.layer for name in one.layer.fields)
    return [replace(one, looks_personal=True) if one.name in position else one for one in fields]


def _as_tallied(source: Source, file: SourceFile, generation: Generation) -> Source:
    """With what the import learnt: where no cell need be screened, numbers' signs, and what orders rows."""
    fields, tally = {field.name: field for field in source.fields}, generation.tally
    if tally is None:  # which then was the field that the file names, or else the first date
        recipe = file.definition.imports.get(generation.jurisdiction, Recipe())
        dates = (name for name in fields if generation.kinds.get(name) == "date")
        return in_open_order(
            source, field_name(recipe.newest_by or file.definition.newest_by or next(dates, ""))
        )
    for name, field in fields.items():
        column = tally.columns.get(name)
        if field.screened and generation.kinds.get(name) != "number" and not (column and column.amounts):
            fields[name] = replace(field, screened=False)  # which spares decoding each row
    display = as_written(source.display, tally)
    return in_open_order(replace(source, fields=tuple(fields.values()), display=display), tally.ordered_by)


def in_open_order(source: Source, stored_by: str | None) -> Source:
    """For rows that were stored in the order of a field, which may have been labelled since."""
    fields = {field.name: field for field in source.fields}
    ordering = ordering_date(fields, source.audience.scope or "", stored_by)
    return replace(source, reordered_by=ordering or "") if stored_by and ordering != stored_by else source
