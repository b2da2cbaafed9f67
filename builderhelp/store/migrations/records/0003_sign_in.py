"""People, clients, their connections, browser sessions and throttles."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

revision = "0003"
down_revision = "0002"

Id = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "users",
        Column("name", Id, primary_key=True),
        Column("role", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("password_hash", Text),
        Column("is_disabled", Boolean, nullable=False),
    )
    op.create_table(
        "passes",
        Column("digest", Id, primary_key=True),
        Column("purpose", Text, nullable=False),
        Column("subject", Id, nullable=False, index=True),
        Column("created_at", Double, nullable=False),
        Column("expires_at", Double, nullable=False, index=True),
    )
    op.create_table(
        "clients",
        Column("id", Id, primary_key=True),
        Column("name", Text, nullable=False),
        Column("origin", Text, nullable=False),
        Column("redirect_uris", Text, nullable=False),
        Column("secret_digest", Text),
        Column("role", Text),
        Column("expires_at", Double, index=True),
    )
    op.create_table(
        "connections",
        Column("id", Id, primary_key=True),
        Column("subject", Id, nullable=False, index=True),
        Column("client_id", Id, nullable=False),
        Column("client_name", Text, nullable=False),
        Column("destination", Text, nullable=False),
        Column("scope", Text, nullable=False),
        Column("declined", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("expires_at", Double, nullable=False, index=True),
        Column("renewed_at", Double),
    )
    op.create_table(
        "authorization_codes",
        Column("digest", Id, primary_key=True),
        Column("connection", Id, nullable=False),
        Column("redirect_uri", Text),
        Column("challenge", Text, nullable=False),
        Column("is_spent", Boolean, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    op.create_table(
        "refresh_tokens",
        Column("digest", Id, primary_key=True),
        Column("connection", Id, nullable=False, index=True),
        Column("generation", Integer, nullable=False),
        Column("spent_at", Double),
        Column("expires_at", Double, nullable=False, index=True),
    )
    op.create_table(
        "throttles",
        Column("key", Id, primary_key=True),
        Column("attempts", Integer, nullable=False),
        Column("expires_at", Double, nullable=False, index=True),
    )
