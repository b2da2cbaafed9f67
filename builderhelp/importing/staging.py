"""A temporary database on disk, in which rows are sorted by parcel whatever their number."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from builderhelp.api.errors import SiteError
from builderhelp.engine.fences import FENCED_BLOCK
from builderhelp.store.imports import MAX_BLOCK_ROWS, BlockRow

MAX_JURISDICTIONS = 500
_ROWS_A_STATEMENT = 500
_ROWS_A_CHUNK = 5000  # each is stored in one transaction, which other writers wait for
_MERGES_SHOWN = 10
_ARRAY = bytearray(FENCED_BLOCK)  # sqlite3 binds a bytearray at once, but looks for an adapter for bytes

# A parcel's or customer's id, the date to order by, the customer or "", and the row as JSON.
StagedRow = tuple[str, object, str, bytes | bytearray]


class Staging:
    def __init__(self) -> None:
        # A database without a name lies in the temporary folder, and is gone however the process ends.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            """PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;
            PRAGMA cache_size = -16000;
            CREATE TABLE spellings (key, written, line); CREATE TABLE parents (reference, key, customer);"""
        )
        self._tables: dict[str, str] = {}
        self.counts: Counter[str] = Counter()  # rows in each jurisdiction

    def close(self) -> None:
        self._db.close()

    def add(self, jurisdiction: str, rows: Iterable[StagedRow]) -> None:
        self.add_columns(jurisdiction, *(list(zip(*rows, strict=True)) or [()] * 4))

    def add_columns(self, jurisdiction: str, *columns: Sequence[object]) -> None:
        if jurisdiction not in self._tables:
            if len(self._tables) == MAX_JURISDICTIONS:
                raise SiteError(f"it names over {MAX_JURISDICTIONS} jurisdictions. Check the column.")
            table = self._tables[jurisdiction] = f"rows_{len(self._tables)}"
            self._db.execute(f"CREATE TABLE {table} (key, day, customer, body)")
        self._insert(self._tables[jurisdiction], *columns)
        self.counts[jurisdiction] += len(columns[0])

    def _insert(self, table: str, *columns: Sequence[object]) -> None:
        """Many rows to a statement is over twice as quick."""
        if not columns:
            return
        width, size = len(columns), _ROWS_A_STATEMENT
        marks = f"({','.join('?' * width)})"
        whole = len(columns[0]) - len(columns[0]) % size
        values: list[object] = [None] * (width * size)
        for start in range(0, whole, size):
            for index, column in enumerate(columns):
                values[index::width] = column[start : start + size]
            self._db.execute(f"INSERT INTO {table} VALUES {','.join([marks] * size)}", values)
        rest = zip(*(column[whole:] for column in columns), strict=True)
        self._db.executemany(f"INSERT INTO {table} VALUES {marks}", rest)

    def blocks(self, jurisdiction: str, generation: int) -> Iterator[tuple[list[BlockRow], list[int]]]:
        """Chunks of blocks in order of key, newest rows first, and how many rows each block has."""
        rows = self._db.execute(
            f"SELECT key, customer, body FROM {self._tables[jurisdiction]} ORDER BY key, day DESC, rowid"
        )
        previous, owner, position = None, None, 0
        while chunk := rows.fetchmany(_ROWS_A_CHUNK):
            runs: list[tuple[str, int, str, list[bytes]]] = []
            bodies: list[bytes] = []
            for key, customer, body in chunk:
                if key == previous and customer == owner and 0 < len(bodies) < MAX_BLOCK_ROWS:
                    bodies.append(body)
                else:
                    position = position + 1 if key == previous else 0
                    previous, owner, bodies = key, customer, [body]
                    runs.append((key, position, customer, bodies))
            yield (
                [
                    (generation, key, at, whose or None, _ARRAY % b",".join(run))
                    for key, at, whose, run in runs
                ],
                [len(run[3]) for run in runs],
            )

    def keys_among(self, jurisdiction: str, keys: Collection[str]) -> set[str]:
        return {
            key
            for (key,) in self._among(
                f"SELECT DISTINCT key FROM {self._tables[jurisdiction]} WHERE key", keys
            )
        }

    def _among(self, select: str, wanted: Collection[str]) -> list[Any]:
        self._db.executescript("DROP TABLE IF EXISTS wanted; CREATE TABLE wanted (value);")
        self._insert("wanted", list(wanted))
        return self._db.execute(f"{select} IN wanted").fetchall()

    def add_spellings(self, spellings: Iterable[tuple[str, str, int]]) -> None:
        """Each id, as it is stored and as it was written, with its line."""
        self._insert("spellings", *zip(*spellings, strict=True))

    def merges(self) -> tuple[int, dict[str, list[tuple[str, int]]]]:
        """How many ids were written in several ways, and the spellings and lines of the first few."""
        merged = self._db.execute("SELECT key FROM spellings GROUP BY key HAVING min(written) < max(written)")
        shown: dict[str, list[tuple[str, int]]] = {key: [] for (key,) in islice(merged, _MERGES_SHOWN)}
        count = len(shown) + sum(1 for _ in merged)
        for key, ways in shown.items():
            spelt = (
                "SELECT written, min(line) FROM spellings WHERE key = ? GROUP BY written ORDER BY 2 LIMIT 5"
            )
            ways += self._db.execute(spelt, (key,))
        return count, shown

    def respelled(self) -> Iterator[list[tuple[str, str]]]:
        """Each id that a rule changed, as it is stored and as it was written, some at a time."""
        changed = self._db.execute(
            "SELECT key, substr(key, 1, instr(key, ':')) || written AS was FROM spellings WHERE was != key"
        )
        return iter(lambda: changed.fetchmany(_ROWS_A_CHUNK), [])

    def add_parents(self, parents: Iterable[tuple[str, str, str]]) -> None:
        """The number, parcel and customer of each record that these rows may hang off."""
        self._insert("parents", *zip(*parents, strict=True))

    def parents(self, references: Collection[str]) -> dict[str, list[tuple[str, str]]]:
        self._db.execute("CREATE INDEX IF NOT EXISTS by_reference ON parents (reference)")
        found: dict[str, list[tuple[str, str]]] = {}
        for reference, key, customer in self._among(
            "SELECT DISTINCT * FROM parents WHERE reference", references
        ):
            found.setdefault(reference, []).append((key, customer))
        return found


@contextmanager
def open_staging() -> Iterator[Staging]:
    with closing(Staging()) as staging:
        try:
            yield staging
        except sqlite3.OperationalError as error:
            raise SiteError(
                f"The rows could not be sorted: {error}. The temporary folder (TMPDIR) needs room for "
                "about six times the file. Nothing was changed."
            ) from None
