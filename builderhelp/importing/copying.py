"""Rows that a driver has already typed and keyed, copied into the store as an import is."""

from collections.abc import AsyncIterable, Mapping, Sequence
from contextlib import closing

import msgspec
from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.importing.intake import blaming
from builderhelp.importing.plan import BY_CUSTOMER
from builderhelp.importing.safeguards import refuse_shrinking
from builderhelp.importing.staging import Staging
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
    newest_by: str | None = None,
    force: bool = False,
) -> int:
    """Replaces the rows kept under the source's name, and returns their number. Its file is not touched."""
    database, definition, started = site.store.records, source.definition, site.services.clock()
    encode = msgspec.json.Encoder(decimal_format="number").encode
    renamed = await renamed_ids(database) if definition.parcel else {}
    with closing(Staging()) as staging, blaming(source.file.path):
        if definition.jurisdiction or not definition.parcel:
            staging.add(definition.jurisdiction or BY_CUSTOMER if definition.parcel else BY_CUSTOMER, ())
        async for batch in batches:
            by_place: dict[str, list[KeyedRow]] = {}
            for row in batch:
                by_place.setdefault(
                    row.key.partition(":")[0] if definition.parcel else BY_CUSTOMER, []
                ).append(row)
            for place, rows in by_place.items():
                staging.add(
                    place,
                    (
                        (
                            renamed.get(row.key, row.key),
                            str(row.fields.get(newest_by or "", "")),
                            row.customer or "",
                            encode(row.fields),
                        )
                        for row in rows
                    ),
                )
        async with turn_to_import(site.site), writing(site, source.name, staging) as writer:
            found = (await imports.read_imported_sources(database)).get(source.name)
            if not force:
                refuse_shrinking(
                    staging.counts, {one.jurisdiction: one for one in found.generations} if found else {}
                )
            written = [
                await writer.write(
                    Generation(0, place, started, count, kinds or {}, id_rules=tuple(definition.id_rules))
                )
                for place, count in sorted(staging.counts.items())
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
