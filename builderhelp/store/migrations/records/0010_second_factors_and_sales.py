"""Second factors and recovery codes, who issued each link, and what a sale did to a customer's link."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false

revision = "0010"
down_revision = "0009"

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("users", Column("second_factor", Text))
    op.add_column("passes", Column("issued_by", Id))
    op.create_table(
        "recovery_codes", Column("subject", Id, primary_key=True), Column("digest", Id, primary_key=True)
    )
    op.add_column("links", Column("ends_access", Boolean, nullable=False, server_default=false()))
    op.add_column("links", Column("sale", Text))
