"""Files uploaded in the dashboard, between their preview and their import."""

from alembic import op
from sqlalchemy import Column, Double, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "upload_parts",
        Column("id", Id, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("subject", Id, nullable=False),
        Column("expires_at", Double, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
