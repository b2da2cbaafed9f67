"""Parcels' outlines, and the polygons of overlays."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

from builderhelp.store.tables import Id

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    sides = ("west", "south", "east", "north")
    op.add_column("generations", Column("layer", Text, nullable=False, server_default="null"))
    op.create_table(
        "outlines",
        Column("generation", Integer, nullable=False),
        Column("cell", BigInteger, nullable=False),
        *(Column(side, Double, nullable=False) for side in sides),
        Column("key", Id),
        Column("customer", Id),
        Column("fields", LargeBinary),
        Column("shape", LargeBinary, nullable=False),
    )
    op.create_index("outlines_by_cell", "outlines", ["generation", "cell", *sides])
    op.create_index("outlines_by_key", "outlines", ["key"])
