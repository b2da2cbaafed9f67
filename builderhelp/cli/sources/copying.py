"""`source sync`: every row of a live source, copied into the store."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing

from msgspec import Struct

from builderhelp.api.calling import SourceDown
from builderhelp.api.errors import SiteError
from builderhelp.engine.feeds.keys import joined
from builderhelp.engine.feeds.shaping import Shape
from builderhelp.importing.copying import KeyedRow, import_rows
from builderhelp.loading.live_sources import LiveSource
from builderhelp.loading.open_site import OpenSite


class Copied(Struct):
    source: str
    rows: int = 0
    without_id: int = 0


async def copy_source(
    site: OpenSite, live: LiveSource, force: bool, progress: Callable[[int], None]
) -> Copied:
    """All or nothing: if the source fails partway, the last copy stays."""
    source, back_end = live.source, live.line.back_end
    keys, jurisdiction = back_end.wanted.keys, source.definition.jurisdiction
    if live.driver.owner_column is not None:
        raise SiteError(f"A source with the {live.driver.name} driver cannot be copied.")
    if keys.ask_as.rules and not keys.id_rules.rules:
        raise source.file.error(
            "A copy needs id_rules, to bring its ids back to the site's spelling.", "ask_as"
        )
    searched = next(one.search for one in site.snapshot.sources if one.name == source.name)
    copied = Copied(source.name)
    checks_merges = keys.id_rules.rules and not force
    spellings: dict[str, str] = {}

    async def batches(shape: Shape) -> AsyncIterator[list[KeyedRow]]:
        async with aclosing(back_end.pages(shape, shape.query())) as pages:
            async for page in pages:
                batch = []
                for row in page:
                    cells = shape.id_cells(row)
                    key = keys.key_of(cells, jurisdiction)
                    if key is None or (jurisdiction and not key.startswith(f"{jurisdiction}:")):
                        copied.without_id += 1
                        continue
                    if checks_merges and spellings.setdefault(key, joined(cells)) != joined(cells):
                        raise SiteError(
                            f'id_rules would merge "{spellings[key]}" and "{joined(cells)}" into {key}, '
                            "so nothing was copied. Use a rule that keeps them apart, or add --force."
                        )
                    batch.append(KeyedRow(key, shape.customer_of(row), shape.served(row)))
                copied.rows += len(batch)
                progress(copied.rows)
                yield batch

    try:
        shape = await back_end.shape()
        await import_rows(
            site,
            source,
            batches(shape),
            kinds=shape.kinds,
            newest_by=shape.newest_by,
            searched=searched,
            force=force,
        )
    except SourceDown as fault:
        raise SiteError(f"{source.name} could not be read, so nothing was copied. {fault.detail}") from None
    return copied
