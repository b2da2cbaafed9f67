"""What an import learnt of its file and its rows, and why the last was refused. Earlier ones have none."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("generations", Column("tally", Text, nullable=False, server_default="null"))
    op.add_column("generations", Column("owners", Text, nullable=False, server_default="null"))
    op.add_column("imported_sources", Column("refusal", Text))
