"""The definitions that imported sources have had."""

from alembic import op
from sqlalchemy import Column

from builderhelp.store.tables import Id

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "superseded_definitions",
        Column("source", Id, primary_key=True),
        Column("digest", Id, primary_key=True),
    )
