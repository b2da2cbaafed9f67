"""What stops an import that has been read, before any row is stored."""

from collections.abc import Callable, Collection, Mapping

from builderhelp.api import SiteError
from builderhelp.importer.report import LAYOUT, Ledger, Reason, cures
from builderhelp.importer.staging import Spellings, Staging
from builderhelp.store.backends.database import Database
from builderhelp.store.records.aliases import Holding, Move
from builderhelp.store.records.imported_keys import held
from builderhelp.store.records.imports import Generation

_SHOWN = 10
_NARROWER = "Use a narrower rule"


def refuse_shrinking(
    counts: Mapping[str, int], live: Mapping[str, Generation], ledger: Ledger | None = None
) -> None:
    """A failed export looks like a file with no rows, or with half of them."""
    unusable = [
        f"{count:,} with {reason}"
        for reason, count in (ledger.counts.items() if ledger else ())
        if reason not in LAYOUT or reason is Reason.FILTERED
    ]
    set_aside = f" (set aside: {', '.join(unusable)})" if unusable else ""
    if not any(counts.values()):
        advice = " ".join(cures(ledger.rows)) if ledger else ""
        otherwise = "Mend those rows." if unusable else "If it is meant to be empty, add --force."
        raise SiteError(f"it has no rows to import{set_aside}. {advice or otherwise}")
    for jurisdiction, count in counts.items():
        if jurisdiction in live and count * 2 < live[jurisdiction].row_count:
            raise SiteError(
                f"it has only {count:,} of the {live[jurisdiction].row_count:,} rows that "
                f"{jurisdiction or 'the source'} has now{set_aside}. If that is meant, add --force."
            )


def refuse_merges(staging: Staging, where: Callable[[int], str]) -> None:
    causes: dict[Spellings, tuple[str, str]] = {
        "parts": ("joining its id's columns", "Give it one column with the whole id"),
        "spellings": ("its id rules", _NARROWER),
    }
    for table, (cause, remedy) in causes.items():
        count, merges = staging.merges(table)
        if count:
            shown = [
                " and ".join(f'"{written}" ({where(line)})' for written, line in ways) + f" would be {key}"
                for key, ways in merges.items()
            ]
            raise _merging(f"{cause} would merge ids that differ", shown, count, remedy)


async def refuse_crossing(database: Database, staging: Staging, others: Mapping[int, str]) -> None:
    """Where one of the `others` has both `012` and `12`, a rule must not move a row from one to the other."""
    crossed: dict[str, str] = {}
    for pairs in staging.respelled() if others else ():
        keys = {written: key for key, written in pairs}
        as_written = await held(database, others, list(keys))
        as_stored = set(await held(database, others, [keys[written] for _, written in as_written]))
        for generation, written in as_written:
            if (generation, keys[written]) in as_stored:
                crossed[written] = f"{written} would be {keys[written]}, and {others[generation]} has both"
    if crossed:
        raise _merging(
            "its id rules would move rows to another parcel", [*crossed.values()][:_SHOWN], len(crossed)
        )


def refuse_joining_strangers(moves: Collection[Move], holdings: Collection[Holding]) -> None:
    """A link that moves onto another customer's parcel would show each the other's home."""
    moved = {move.old for move in moves if not move.keeps_old}
    before: dict[str, set[str]] = {}
    for one in holdings:
        if one.kind == "link":
            before.setdefault(one.parcel, set()).add(one.holder)
    clashes = [
        f"{move.holder} would move from {move.old} to {move.new}, held by {', '.join(sorted(there))}"
        for move in moves
        if move.kind == "link"
        and move.new not in moved
        and (there := before.get(move.new))
        and not move.was_there
    ]
    if clashes:
        raise _merging(
            "its id rules would put different customers on one parcel", clashes[:_SHOWN], len(clashes)
        )


def _merging(problem: str, shown: list[str], count: int, remedy: str = _NARROWER) -> SiteError:
    more = [f"and {count - len(shown):,} more"] if count > len(shown) else []
    listing = "".join(f"\n  {line}" for line in shown + more)
    return SiteError(f"{problem}:{listing}\n{remedy}, or, if each is one parcel, add --allow-merges.")
