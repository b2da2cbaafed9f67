"""The audit trail, the counters and the roll of workers."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "audit_batches",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("first_at", Double, nullable=False),
        Column("last_at", Double, nullable=False, index=True),
        Column("names", Text, nullable=False),
        Column("records", LargeBinary, nullable=False),
    )
    op.create_table(
        "counters",
        Column("day", Id, primary_key=True),
        Column("kind", Id, primary_key=True),
        Column("name", Id, primary_key=True),
        Column("client", Id, primary_key=True),
        Column("count", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "workers",
        Column("id", Id, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("last_change", BigInteger, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
