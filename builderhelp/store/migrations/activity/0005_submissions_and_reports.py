"""The dashboard's forms that were sent, and each source's last report."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0005"
down_revision = "0004"

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "submissions",
        Column("digest", Id, primary_key=True),
        Column("expires_at", Double, nullable=False),
        Column("outcome", Text),
    )
    op.create_table(
        "import_reports",
        Column("source", Id, primary_key=True),
        Column("at", Double, nullable=False),
        Column("report", Text, nullable=False),
    )
