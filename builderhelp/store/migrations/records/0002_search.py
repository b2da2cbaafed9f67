"""The search index."""

from alembic import op
from sqlalchemy import Column, Double, Integer, LargeBinary, Text

from builderhelp.store.tables import Id

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "search_indexes",
        Column("id", Integer, primary_key=True),
        Column("generation", Integer, nullable=False),
        Column("fields", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("state_since", Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "search_terms",
        Column("index_id", Integer, primary_key=True),
        Column("term", Id, primary_key=True),
        Column("field", Id, primary_key=True),
        Column("segment", Integer, primary_key=True),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "search_parcels",
        Column("index_id", Integer, primary_key=True),
        Column("chunk", Integer, primary_key=True),
        Column("last", Id, nullable=False),
        Column("ids", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_search_parcels_last", "search_parcels", ["index_id", "last"])
