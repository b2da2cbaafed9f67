"""What an import will do: its options, laid over what the source's file remembers."""

import re
from operator import attrgetter

import msgspec
from msgspec import Struct

from builderhelp.api.errors import SiteError, suggest
from builderhelp.api.ids import JURISDICTION, IdRules, field_name
from builderhelp.importer.key_columns import KeyNames
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.source_file import FoundSource
from builderhelp.sources.definition import IMPORT_DRIVER, Recipe, SourceDefinition, parse_source, source_path
from builderhelp.store.records.imports import ColumnTally, Generation
from builderhelp.values.conventions import Conventions

BY_CUSTOMER = ""  # stands in for the jurisdiction of a source keyed on the customer alone


class Parent(Struct, frozen=True):
    """The source whose records these hang off."""

    generation: Generation
    field: str
    customer: str | None


class ImportPlan(Struct, frozen=True, kw_only=True):
    options: ImportOptions
    found: FoundSource
    definition: SourceDefinition
    recipes: dict[str, Recipe]  # as remembered
    recipe: Recipe
    jurisdiction: str | None  # None where a column names it
    parent: Parent | None

    @property
    def customer(self) -> str | None:
        return (
            self.options.customer
            or self.definition.customer
            or (self.parent and self.parent.customer)
            or None
        )

    @property
    def scope(self) -> str:
        return self.options.scope or self.definition.scope or ""

    @property
    def earlier(self) -> Generation | None:
        """The last import that this one replaces or, where a column names the jurisdiction, is likely to."""
        generations = self.found.generations
        if self.jurisdiction is not None:
            return generations.get(self.jurisdiction)
        return max(generations.values(), key=attrgetter("imported_at", "id"), default=None)

    def tally_of(self, field: str) -> ColumnTally | None:
        """As the last import found the column."""
        earlier = self.earlier
        return earlier.tally.columns.get(field) if earlier and earlier.tally else None

    def conventions_of(self, field: str) -> Conventions:
        recipe, definition = self.recipe, self.definition
        settled = (not self.options.force and self.tally_of(field)) or ColumnTally()
        return Conventions(
            dates=recipe.dates or definition.dates or settled.dates,
            decimal=recipe.decimal or definition.decimal or settled.decimal,
        )

    @property
    def keys_rows_as_before(self) -> bool:
        def keying(recipe: Recipe) -> Recipe:
            return msgspec.structs.replace(recipe, dates=None, decimal=None, newest_by=None)

        earlier = self.earlier
        before = self.recipes.get(earlier.jurisdiction, self.recipe) if earlier else self.recipe
        rules = (*self.recipe_in(earlier.jurisdiction).id_rules,) if earlier else ()
        return bool(earlier and earlier.id_rules == rules) and keying(before) == keying(self.recipe)

    @property
    def key_names(self) -> KeyNames:
        recipe = self.recipe
        return KeyNames(
            parcel=tuple(recipe.parcel),
            customer=self.customer,
            jurisdiction=recipe.jurisdiction_column,
            job=recipe.job,
        )

    def recipe_in(self, jurisdiction: str) -> Recipe:
        """Each jurisdiction of a file keeps its own id rules."""
        if self.options.id_rules is not None or jurisdiction not in self.recipes:
            return self.recipe
        return msgspec.structs.replace(self.recipe, id_rules=self.recipes[jurisdiction].id_rules)


def jurisdiction_name(written: str) -> str | None:
    """`King County` is `king_county`."""
    name = re.sub(r"[\s.,']+", "_", written.strip().lower()).strip("_")
    return name if JURISDICTION.fullmatch(name) else None


def make_plan(options: ImportOptions, found: FoundSource) -> ImportPlan:
    definition = found.governing.definition if found.governing else SourceDefinition(driver=IMPORT_DRIVER)
    recipes = definition.imports
    jurisdiction = _jurisdiction(options, definition, recipes)
    given = {name: getattr(options, name) for name in Recipe.__struct_fields__}
    recipe = msgspec.structs.replace(
        _remembered(jurisdiction, definition, recipes),
        **{
            name: list(value) if isinstance(value, tuple) else value or None
            for name, value in given.items()
            if value is not None
        },
    )
    IdRules(recipe.id_rules)
    if jurisdiction is not None:
        recipe = msgspec.structs.replace(recipe, jurisdiction_column=None)
    if not recipe.parcel and (options.customer or definition.customer):
        jurisdiction, recipe = BY_CUSTOMER, _by_customer(recipe)
    if found.generations and (BY_CUSTOMER in found.generations) != (jurisdiction == BY_CUSTOMER):
        keyed_on = "customer" if BY_CUSTOMER in found.generations else "parcel"
        raise SiteError(
            f"{source_path(found.name)} is keyed on the {keyed_on}. Use another name, or delete it first."
        )
    if recipe.parcel and not jurisdiction and not recipe.jurisdiction_column:
        known = f' "{found.name}" has {", ".join(recipes)}.' if recipes else ""
        raise SiteError(
            f"Say whose parcel ids these are, with --jurisdiction or --jurisdiction-column.{known}"
        )
    return ImportPlan(
        options=options,
        found=found,
        definition=definition,
        recipes=recipes,
        recipe=recipe,
        jurisdiction=jurisdiction,
        parent=_parent(recipe, jurisdiction, found),
    )


def _jurisdiction(
    options: ImportOptions, definition: SourceDefinition, recipes: dict[str, Recipe]
) -> str | None:
    if options.jurisdiction is not None and options.jurisdiction_column:
        raise SiteError("Give either --jurisdiction or --jurisdiction-column, not both.")
    if options.jurisdiction is not None:
        if name := jurisdiction_name(options.jurisdiction):
            return name
        raise SiteError(
            f'"{options.jurisdiction}" cannot name a jurisdiction. Use a word, as in "albemarle".'
        )
    if options.jurisdiction_column or any(recipe.jurisdiction_column for recipe in recipes.values()):
        return None
    return next(iter(recipes)) if len(recipes) == 1 else definition.jurisdiction


def _remembered(jurisdiction: str | None, definition: SourceDefinition, recipes: dict[str, Recipe]) -> Recipe:
    """A new jurisdiction borrows another's id column, but not its rules, which are each county's own."""
    if jurisdiction in recipes or BY_CUSTOMER in recipes:
        return recipes.get(jurisdiction or BY_CUSTOMER) or recipes[BY_CUSTOMER]
    if jurisdiction is None and (named := [one for one in recipes.values() if one.jurisdiction_column]):
        shared = all(one.id_rules == named[0].id_rules for one in named)
        return named[0] if shared else msgspec.structs.replace(named[0], id_rules=definition.id_rules)
    other = next(iter(recipes.values()), Recipe())
    return Recipe(
        parcel=definition.parcel_columns or other.parcel, id_rules=definition.id_rules, via=other.via
    )


def _by_customer(recipe: Recipe) -> Recipe:
    if recipe.id_rules or recipe.job or recipe.via or recipe.jurisdiction_column or recipe.parcel_separator:
        raise SiteError("Id rules and the other options about parcel ids need --parcel.")
    return recipe


def _parent(recipe: Recipe, jurisdiction: str | None, found: FoundSource) -> Parent | None:
    if not recipe.via or not recipe.parcel:
        return None
    if recipe.id_rules or recipe.job or jurisdiction is None:
        raise SiteError(
            "--via takes parcel ids from the other source, so it needs --jurisdiction and no id rule."
        )
    name, _, field = recipe.via.partition(".")
    others = {other: rows for other, rows in found.imported.items() if other != found.name}
    if name not in others:
        raise SiteError(f'--via names "{name}", which is not an imported source. {suggest(name, others)}')
    generation = next((one for one in others[name].generations if one.jurisdiction == jurisdiction), None)
    if generation is None:
        raise SiteError(f'"{name}" has no rows in {jurisdiction}. Import it there first.')
    field = field_name(field or recipe.parcel[0])
    if field not in generation.kinds:
        raise SiteError(
            f'"{name}" has no field "{field}". Write --via {name}.FIELD. {suggest(field, generation.kinds)}'
        )
    return Parent(generation, field, parse_source(name, others[name].definition).definition.customer)
