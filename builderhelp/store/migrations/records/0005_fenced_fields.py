"""The fields that a generation's blocks set apart. Rows imported before this have none."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("generations", Column("fenced", Text, nullable=False, server_default="[]"))
