"""Rows, customers, links, grants, keys and the change feed."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "site",
        Column("id", Text, primary_key=True),
        Column("secret_check", Text, nullable=False),
        Column("last_change", BigInteger, nullable=False),
    )
    op.create_table(
        "changes",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("topic", Text, nullable=False),
        Column("key", Text, nullable=False),
    )
    op.create_table(
        "imported_sources",
        Column("name", Id, primary_key=True),
        Column("definition", Text, nullable=False),
        Column("undo", Text),
    )
    op.create_table(
        "generations",
        Column("id", Integer, primary_key=True),
        Column("source", Id, nullable=False),
        Column("jurisdiction", Id, nullable=False),
        Column("state", Text, nullable=False),
        Column("state_since", Double, nullable=False),
        Column("imported_at", Double, nullable=False),
        Column("row_count", BigInteger, nullable=False),
        Column("kinds", Text, nullable=False),
        Column("also_covers", Text, nullable=False),
        Column("id_rules", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blocks",
        Column("key", Id, primary_key=True),
        Column("generation", Integer, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("customer", Id),
        Column("body", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("blocks_by_generation", "blocks", ["generation", "key", "position"])
    op.create_table(
        "customers",
        Column("id", Id, primary_key=True),
        Column("name", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "links",
        Column("parcel", Id, primary_key=True),
        Column("customer", Id, primary_key=True, index=True),
        Column("since", Text),
        Column("until", Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "grants",
        Column("subject", Id, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("target", Id, primary_key=True),
        Column("expires_at", Double),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "aliases",
        Column("alias", Id, primary_key=True),
        Column("parcel", Id, primary_key=True),
        Column("since", Text),
        Column("renamed", Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "suppressed_parcels",
        Column("parcel", Id, primary_key=True),
    )
    op.create_table(
        "revocations",
        Column("key", Id, primary_key=True),
        Column("at", Double, nullable=False),
        Column("keep_until", Double),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "signing_keys",
        Column("id", Id, primary_key=True),
        Column("sealed", Text, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "tool_notices",
        Column("tool", Id, primary_key=True),
        Column("notice", Text, nullable=False),
    )
    op.create_table(
        "incidents",
        Column("resource", Id, primary_key=True),
        Column("at", Double, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "plugin_versions",
        Column("name", Id, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("declared", Text, nullable=False),
    )
