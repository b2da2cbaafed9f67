"""When the server last began a refresh, and how the last one went."""

from alembic import op
from sqlalchemy import Column, Double, Integer, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "refreshes",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("claimed_at", Double),
        Column("outcome", Text),
    )
