"""What an import will do: its options, laid over what the source's file remembers."""

import re

import msgspec
from msgspec import Struct

from builderhelp.api.errors import SiteError, suggest
from builderhelp.api.ids import JURISDICTION, IdRules, field_name
from builderhelp.importing.definition import Found, parse
from builderhelp.importing.keys import KeyNames
from builderhelp.importing.options import ImportOptions
from builderhelp.loading.imported_sources import IMPORT_DRIVER, Upload, import_keys
from builderhelp.loading.source_file import SourceDefinition, source_path
from builderhelp.store.imports import Generation

BY_CUSTOMER = ""  # stands in for the jurisdiction of a source keyed on the customer alone


class Parent(Struct, frozen=True):
    """The source whose records these hang off."""

    generation: Generation
    field: str
    customer: str | None


class Plan(Struct, frozen=True, kw_only=True):
    options: ImportOptions
    found: Found
    definition: SourceDefinition
    uploads: dict[str, Upload]  # as remembered
    upload: Upload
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
    def key_names(self) -> KeyNames:
        upload = self.upload
        return KeyNames(
            parcel=tuple(upload.parcel),
            customer=self.customer,
            jurisdiction=upload.jurisdiction_column,
            job=upload.job,
        )

    def upload_in(self, jurisdiction: str) -> Upload:
        """Each jurisdiction of a file keeps its own id rules."""
        if self.options.id_rules is not None or jurisdiction not in self.uploads:
            return self.upload
        return msgspec.structs.replace(self.upload, id_rules=self.uploads[jurisdiction].id_rules)


def jurisdiction_name(written: str) -> str | None:
    """`King County` is `king_county`."""
    name = re.sub(r"[\s.,']+", "_", written.strip().lower()).strip("_")
    return name if JURISDICTION.fullmatch(name) else None


def make_plan(options: ImportOptions, found: Found) -> Plan:
    definition = found.governing.definition if found.governing else SourceDefinition(driver=IMPORT_DRIVER)
    uploads = import_keys(found.governing).imports if found.governing else {}
    jurisdiction = _jurisdiction(options, definition, uploads)
    given = {name: getattr(options, name) for name in Upload.__struct_fields__}
    upload = msgspec.structs.replace(
        _remembered(jurisdiction, definition, uploads),
        **{
            name: list(value) if isinstance(value, tuple) else value or None
            for name, value in given.items()
            if value is not None
        },
    )
    IdRules(upload.id_rules)
    if jurisdiction is not None:
        upload = msgspec.structs.replace(upload, jurisdiction_column=None)
    if not upload.parcel and (options.customer or definition.customer):
        jurisdiction, upload = BY_CUSTOMER, _by_customer(upload)
    if found.generations and (BY_CUSTOMER in found.generations) != (jurisdiction == BY_CUSTOMER):
        keyed_on = "customer" if BY_CUSTOMER in found.generations else "parcel"
        raise SiteError(
            f"{source_path(found.name)} is keyed on the {keyed_on}. Use another name, or delete it first."
        )
    if upload.parcel and not jurisdiction and not upload.jurisdiction_column:
        known = f' "{found.name}" has {", ".join(uploads)}.' if uploads else ""
        raise SiteError(
            f"Say whose parcel ids these are, with --jurisdiction or --jurisdiction-column.{known}"
        )
    return Plan(
        options=options,
        found=found,
        definition=definition,
        uploads=uploads,
        upload=upload,
        jurisdiction=jurisdiction,
        parent=_parent(upload, jurisdiction, found),
    )


def _jurisdiction(
    options: ImportOptions, definition: SourceDefinition, uploads: dict[str, Upload]
) -> str | None:
    if options.jurisdiction is not None and options.jurisdiction_column:
        raise SiteError("Give either --jurisdiction or --jurisdiction-column, not both.")
    if options.jurisdiction is not None:
        if name := jurisdiction_name(options.jurisdiction):
            return name
        raise SiteError(
            f'"{options.jurisdiction}" cannot name a jurisdiction. Use a word, as in "albemarle".'
        )
    if options.jurisdiction_column or any(upload.jurisdiction_column for upload in uploads.values()):
        return None
    return next(iter(uploads)) if len(uploads) == 1 else definition.jurisdiction


def _remembered(jurisdiction: str | None, definition: SourceDefinition, uploads: dict[str, Upload]) -> Upload:
    """A new jurisdiction borrows another's id column, but not its rules, which are each county's own."""
    if jurisdiction in uploads or BY_CUSTOMER in uploads:
        return uploads.get(jurisdiction or BY_CUSTOMER) or uploads[BY_CUSTOMER]
    if jurisdiction is None and (named := [one for one in uploads.values() if one.jurisdiction_column]):
        shared = all(one.id_rules == named[0].id_rules for one in named)
        return named[0] if shared else msgspec.structs.replace(named[0], id_rules=definition.id_rules)
    other = next(iter(uploads.values()), Upload())
    parcel = [definition.parcel] if isinstance(definition.parcel, str) else definition.parcel
    return Upload(parcel=parcel or other.parcel, id_rules=definition.id_rules, via=other.via)


def _by_customer(upload: Upload) -> Upload:
    if upload.id_rules or upload.job or upload.via or upload.jurisdiction_column or upload.parcel_separator:
        raise SiteError("Id rules and the other options about parcel ids need --parcel.")
    return upload


def _parent(upload: Upload, jurisdiction: str | None, found: Found) -> Parent | None:
    if not upload.via or not upload.parcel:
        return None
    if upload.id_rules or upload.job or jurisdiction is None:
        raise SiteError(
            "--via takes parcel ids from the other source, so it needs --jurisdiction and no id rule."
        )
    name, _, field = upload.via.partition(".")
    others = {other: rows for other, rows in found.imported.items() if other != found.name}
    if name not in others:
        raise SiteError(f'--via names "{name}", which is not an imported source. {suggest(name, others)}')
    generation = next((one for one in others[name].generations if one.jurisdiction == jurisdiction), None)
    if generation is None:
        raise SiteError(f'"{name}" has no rows in {jurisdiction}. Import it there first.')
    field = field_name(field or upload.parcel[0])
    if field not in generation.kinds:
        raise SiteError(
            f'"{name}" has no field "{field}". Write --via {name}.FIELD. {suggest(field, generation.kinds)}'
        )
    return Parent(generation, field, parse(name, others[name].definition).definition.customer)
