"""The tables of the search index: for each term, the numbers of the parcels that have it.

They are plain tables, and not each database's own text search, so that both databases give the same
answers, field by field, and so that every read is short enough for the event loop.
"""

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from builderhelp.store.tables import Id, records

indexes = Table(
    "search_indexes",
    records,
    Column("id", Integer, primary_key=True),
    Column("generation", Integer, nullable=False),
    Column("fields", Text, nullable=False),  # apart by spaces
    Column("state", Text, nullable=False),  # "building", "ready" or "stale"
    Column("state_since", Double, nullable=False),
    sqlite_autoincrement=True,
)
# With row ids, since SQLite would otherwise load a long body each time that it passed its key.
terms = Table(
    "search_terms",
    records,
    Column("index_id", Integer, primary_key=True),
    Column("term", Id, primary_key=True),
    Column("field", Id, primary_key=True),
    Column("segment", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),  # rising numbers; or for a shelf, words apart by spaces
)
parcels = Table(
    "search_parcels",
    records,
    Column("index_id", Integer, primary_key=True),
    Column("chunk", Integer, primary_key=True),
    Column("last", Id, nullable=False),
    Column("ids", Text, nullable=False),  # one a line
    Index("ix_search_parcels_last", "index_id", "last"),
    sqlite_with_rowid=False,
)
