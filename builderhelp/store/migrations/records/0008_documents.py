"""The text of documents, and which file has which."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

from builderhelp.store.tables import Id

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "document_files",
        Column("source", Id, primary_key=True),
        Column("path", Id, primary_key=True),
        Column("stamp", Text),
        Column("digest", Id, nullable=False, index=True),
        Column("customer", Id),
    )
    op.create_table(
        "document_texts",
        Column("digest", Id, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("scans", Integer, nullable=False),
        Column("unread", Text),
        Column("model", Text),
        Column("extract", LargeBinary),
        Column("vectors", LargeBinary),
    )
