"""Several files read as one table, one after another."""

import hashlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.importer.formats.table import LINES_A_FILE, Batch, Table
from builderhelp.values.columns import TableColumn, fold
from builderhelp.values.survey import JOINT

Open = Callable[[Path], AbstractContextManager[Table]]


@contextmanager
def as_one(paths: Sequence[Path], open_one: Open) -> Iterator[Table]:
    """Each file is opened twice, so that all headers are checked first, with one file in memory at a time."""
    are_distinct = len({path.name for path in paths}) == len(paths)
    names = [path.name if are_distinct else str(path) for path in paths]
    heads: list[Table] = []
    for path, name in zip(paths, names, strict=True):
        with _in(name), open_one(path) as table:
            heads.append(replace(table, grid=replace(table.grid, batches=iter(())), batches=iter(())))
            _places(heads[0].columns, table.columns, names[0])
    files = list(zip(names, heads, strict=True))
    first, dialects = heads[0], {head.grid.dialect for head in heads}
    # In a workbook or JSON a number is written as it is between commas.
    dialect = "unknown" if "unknown" in dialects else "commas" if "commas" in dialects else "typed"
    grid = replace(
        first.grid,
        dialect=dialect,
        notes=tuple(f"{name}: {note}" for name, head in files for note in head.grid.notes),
        ends_in_newline=all(head.grid.ends_in_newline for head in heads),
    )
    above = [index * LINES_A_FILE + line for index, head in enumerate(heads) for line in head.lines_above]
    with closing(_batches(paths, names, heads, open_one)) as batches:
        places = tuple((name, head.grid.place) for name, head in files)
        yield replace(first, grid=grid, lines_above=above, batches=batches, files=places)


@contextmanager
def _in(name: str) -> Iterator[None]:
    try:
        yield
    except SiteError as error:
        raise SiteError(f"{name}: {error}") from None


def _keyed(columns: Sequence[TableColumn]) -> dict[tuple[str, int], int]:
    """Each column's place, by its heading and by how many before it have the same."""
    seen: Counter[str] = Counter()
    places = {}
    for place, column in enumerate(columns):
        seen[heading := fold(column.heading)] += 1
        places[heading, seen[heading]] = place
    return places


def _places(usual: Sequence[TableColumn], own: Sequence[TableColumn], first: str) -> list[int | None]:
    """Where a file has each column of the first file. It may lack one that has no heading."""
    theirs, ours = _keyed(usual), _keyed(own)
    lacks = [f'"{usual[place].heading}"' for key, place in theirs.items() if key[0] and key not in ours]
    adds = [f'"{own[place].heading}"' for key, place in ours.items() if key[0] and key not in theirs]
    if lacks or adds:
        faults = [
            f"{verb} {', '.join(some[:10])}" for verb, some in (("lacks", lacks), ("adds", adds)) if some
        ]
        raise _other_columns(first, " and ".join(faults))
    return [ours.get(key) for key in theirs]


def _other_columns(first: str, fault: str) -> SiteError:
    return SiteError(
        f"its columns are not those of {first}: it {fault}. Export both alike, or make it another source."
    )


def _batches(
    paths: Sequence[Path], names: Sequence[str], heads: Sequence[Table], open_one: Open
) -> Generator[Batch, None, None]:
    contents: dict[bytes, str] = {}
    one_ends_short = False
    others_end_lines = any(head.grid.place == "line" and head.grid.ends_in_newline for head in heads)
    for index, (path, name) in enumerate(zip(paths, names, strict=True)):
        with _in(name), open_one(path) as table:
            places = _places(heads[0].columns, table.columns, names[0])
            spare = set(range(len(table.columns))).difference(places)
            digests = [hashlib.sha256() for _ in places]
            ends_short = has_cells = False
            for batch in table.batches:
                if any(any(batch.columns[place]) for place in spare):
                    raise _other_columns(names[0], "has cells in a further column without a heading")
                ends_short = ends_short if batch.ends_short is None else batch.ends_short
                has_cells = has_cells or any(map(any, batch.columns))
                batch = _arranged(batch, places, index * LINES_A_FILE)
                for digest, text in zip(digests, batch.texts, strict=True):
                    digest.update(f"{text}{JOINT}".encode())
                done = (index + batch.done) / len(paths)
                yield replace(batch, done=done, ends_short=one_ends_short or ends_short)
            if ends_short and others_end_lines and not table.grid.ends_in_newline:
                raise SiteError(
                    "it stops in the middle of its last line, as if it was cut short. Export it again, "
                    "or if it is whole, add a line break at its end."
                )
            one_ends_short = one_ends_short or ends_short
            content = b"".join(digest.digest() for digest in digests)
            if has_cells and content in contents:
                raise SiteError(
                    f"it has the same rows as {contents[content]}, so each would count twice. Remove one."
                )
            contents[content] = name


def _arranged(batch: Batch, places: Sequence[int | None], offset: int) -> Batch:
    blank = [""] * len(batch.lines)
    return Batch(
        lines=[offset + line for line in batch.lines],
        columns=[blank if place is None else batch.columns[place] for place in places],
        texts=[JOINT.join(blank) if place is None else batch.texts[place] for place in places],
        done=batch.done,
        overlong=frozenset(offset + line for line in batch.overlong),
        shapes=batch.shapes,
    )
