"""Rows that a driver has already typed and keyed, copied into the store as an import is."""

from collections import defaultdict
from collections.abc import AsyncIterable, Collection, Mapping, Sequence

from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.engine.encoding import encode
from builderhelp.importing.aside import Aside
from builderhelp.importing.intake import blaming
from builderhelp.importing.plan import BY_CUSTOMER
from builderhelp.importing.safeguards import refuse_shrinking
from builderhelp.importing.staging import StagedRow, open_staging
from builderhelp.importing.turns import turn_to_import
from builderhelp.importing.writing import writing
from builderhelp.loading.open_site import OpenSite
from builderhelp.loading.source_file import SourceFile
from builderhelp.store import imports
from builderhelp.store.aliases import renamed_ids
from builderhelp.store.imports import Generation, Publication


class KeyedRow(Struct, frozen=True, gc=False):
    key: str  # a full parcel id, or a customer's id
    customer: str | None
    fields: Mapping[str, object]  # by field name, without empty cells


async def import_rows(
    site: OpenSite,
    source: SourceFile,
    batches: AsyncIterable[Sequence[KeyedRow]],
    *,
    kinds: Mapping[str, FieldKind] | None = None,
    searched: Collection[str] = (),
    newest_by: str | None = None,
    force: bool = False,
) -> int:
    """Replaces the rows kept under the source's name, and returns their number. Its file is not touched."""
    database, definition, started = site.store.records, source.definition, site.services.clock()
    renamed = await renamed_ids(database) if definition.parcel else {}
    place = definition.jurisdiction if definition.parcel else BY_CUSTOMER
    with open_staging() as staging:
        if place is not None:
            staging.add(place, ())
        async for batch in batches:
            staged: defaultdict[str, list[StagedRow]] = defaultdict(list)
            for row in batch:
                day = str(row.fields.get(newest_by or "", ""))
                staged[row.key.partition(":")[0] if place is None else place].append(
                    (renamed.get(row.key, row.key), day, row.customer or "", encode(row.fields).decode())
                )
            for jurisdiction, rows in staged.items():
                staging.add(jurisdiction, rows)
        async with turn_to_import(site.site), writing(site, source.name, staging, searched) as writer:
            found = (await imports.read_imported_sources(database)).get(source.name)
            if not force:
                with blaming(source.file.path):
                    refuse_shrinking(
                        staging.counts, {one.jurisdiction: one for one in found.generations} if found else {}
                    )
            rules = tuple(definition.id_rules)
            written = [
                await writer.write(
                    Generation(0, jurisdiction, started, count, kinds or {}, id_rules=rules), Aside()
                )
                for jurisdiction, count in sorted(staging.counts.items())
            ]
            publication = Publication(
                source=source.name,
                definition=source.file.text,
                written=written,
                found=found,
                definition_before=None,
            )
            await imports.publish(database, publication, site.services.clock())
        return staging.counts.total()
