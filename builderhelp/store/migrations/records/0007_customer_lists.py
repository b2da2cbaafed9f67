"""Customer lists, and who made each link. Of earlier links that is not known."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false

revision = "0007"
down_revision = "0006"

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "customer_lists", Column("id", Id, primary_key=True), Column("described", Text, nullable=False)
    )
    op.add_column("links", Column("made_by", Text))
    op.add_column("links", Column("job", Text))
    op.add_column("links", Column("dropped", Boolean, nullable=False, server_default=false()))
