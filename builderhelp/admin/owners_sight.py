"""Which sections a home's seller and buyer each see, by the rules that the server applies."""

from collections.abc import Iterator

from builderhelp.access.reach import Reach, Standing
from builderhelp.access.rows import Sight, judge_row
from builderhelp.engine.catalog.snapshot import Snapshot
from builderhelp.engine.catalog.source import Source

_SELLER, _BUYER = "seller", "buyer"
_AS_SELLER = Reach(False, frozenset({_SELLER})), Standing(False, frozenset({_SELLER}))
_AS_BUYER = Reach(False, frozenset({_BUYER})), Standing(True, frozenset({_BUYER}), frozenset({_SELLER}))


def _of_owners(snapshot: Snapshot) -> Iterator[tuple[str, Source]]:
    scopes = {scope for role in snapshot.roles.values() if role.reach == "own" for scope in role.scopes}
    for name, section in snapshot.sections.items():
        for source in section.sources:
            if source.keyed_on == "parcel" and source.owner != "staff" and source.audience.scope in scopes:
                yield name, source


def sections_seen(snapshot: Snapshot, by_buyer: bool, *sights: Sight) -> list[str]:
    """Those whose rows from the seller's time show in one of these ways."""
    found, of_files = [], {source.name for source in snapshot.sources if source.origin.files}
    for name, source in _of_owners(snapshot):
        is_named = source.customer_field is not None or source.owner != "parcel"
        if source.name in of_files:  # one section holds the home's files and each customer's
            is_named = source.owner != "parcel"
            name = f"private {name}" if is_named else f"the home's {name}"
        sight, _ = judge_row(
            source.owner, _SELLER if is_named else None, *(_AS_BUYER if by_buyer else _AS_SELLER)
        )
        found += [name] * (sight in sights)
    return sorted(set(found))


def inherited_sections(snapshot: Snapshot) -> list[str]:
    """Those that a buyer has only because the seller's link says who came before."""
    return sorted({name for name, source in _of_owners(snapshot) if source.owner == "inherited"})
