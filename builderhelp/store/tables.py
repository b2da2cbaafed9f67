"""The tables. `records` holds what the site serves; `activity` holds what happened, in a file of its own.

Times are seconds since the epoch, and dates are ISO 8601 text, so both databases hand back the same values.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

# Ids sort and compare by their bytes, whatever the database's locale.
Id = Text().with_variant(Text(collation="C"), "postgresql")

records = MetaData()
activity = MetaData()

site = Table(
    "site",
    records,
    Column("id", Text, primary_key=True),
    Column("secret_check", Text, nullable=False),
    Column("last_change", BigInteger, nullable=False),
)
changes = Table(
    "changes",
    records,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("topic", Text, nullable=False),
    Column("key", Text, nullable=False),
)
imported_sources = Table(
    "imported_sources",
    records,
    Column("name", Id, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("undo", Text),  # what the last import replaced
    Column("refusal", Text),  # why the last file was not taken
)
generations = Table(
    "generations",
    records,
    Column("id", Integer, primary_key=True),
    Column("source", Id, nullable=False),
    Column("jurisdiction", Id, nullable=False),
    Column("state", Text, nullable=False),
    Column("state_since", Double, nullable=False),
    Column("imported_at", Double, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("kinds", Text, nullable=False),
    Column("also_covers", Text, nullable=False),
    Column("id_rules", Text, nullable=False),
    Column("fenced", Text, nullable=False, server_default="[]"),
    Column("tally", Text, nullable=False, server_default="null"),
    Column("owners", Text, nullable=False, server_default="null"),  # see importer/owners.py
    Column("layer", Text, nullable=False, server_default="null"),  # see places/grid.py
    sqlite_autoincrement=True,
)
blocks = Table(
    "blocks",
    records,
    Column("key", Id, primary_key=True),
    Column("generation", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("customer", Id),
    Column("body", LargeBinary, nullable=False),
    Index("blocks_by_generation", "generation", "key", "position"),
    sqlite_with_rowid=False,
)
customers = Table(
    "customers",
    records,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    sqlite_with_rowid=False,
)
links = Table(
    "links",
    records,
    Column("parcel", Id, primary_key=True),
    Column("customer", Id, primary_key=True, index=True),
    Column("since", Text),
    Column("until", Text),
    Column("made_by", Text),  # "hand" or a customer list's id; null where that is not known
    Column("job", Text),  # as job:N, from its row in that list
    Column(
        "dropped", Boolean, nullable=False, server_default=false()
    ),  # the list ended it, and may reopen it
    Column("ends_access", Boolean, nullable=False, server_default=false()),
    Column("sale", Text),  # what the last sale did to it: see records/sales.py
    sqlite_with_rowid=False,
)
grants = Table(
    "grants",
    records,
    Column("subject", Id, primary_key=True),
    Column("kind", Text, primary_key=True),  # "customer" or "parcel"
    Column("target", Id, primary_key=True),
    Column("expires_at", Double),
    sqlite_with_rowid=False,
)
aliases = Table(
    "aliases",
    records,
    Column("alias", Id, primary_key=True),
    Column("parcel", Id, primary_key=True),
    Column("since", Text),
    Column("renamed", Boolean, nullable=False),  # imports then put the alias's rows on the parcel
    sqlite_with_rowid=False,
)
suppressed_parcels = Table("suppressed_parcels", records, Column("parcel", Id, primary_key=True))
revocations = Table(
    "revocations",
    records,
    Column("key", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("keep_until", Double),
    sqlite_with_rowid=False,
)
signing_keys = Table(
    "signing_keys",
    records,
    Column("id", Id, primary_key=True),
    Column("sealed", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)
tool_notices = Table(
    "tool_notices",
    records,
    Column("tool", Id, primary_key=True),
    Column("notice", Text, nullable=False),
)
incidents = Table(
    "incidents",
    records,
    Column("resource", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("reason", Text, nullable=False),
)
plugin_versions = Table(
    "plugin_versions",
    records,
    Column("name", Id, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("declared", Text, nullable=False),  # its `Tables`, which so hold even while the plugin is away
)

audit_batches = Table(
    "audit_batches",
    activity,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False, index=True),
    Column("names", Text, nullable=False),  # see activity/audit.py
    Column("records", LargeBinary, nullable=False),
)
counters = Table(
    "counters",
    activity,
    Column("day", Id, primary_key=True),
    Column("kind", Id, primary_key=True),
    Column("name", Id, primary_key=True),
    Column("client", Id, primary_key=True),
    Column("count", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
workers = Table(
    "workers",
    activity,
    Column("id", Id, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("last_change", BigInteger, nullable=False),
    Column("seen_at", Double, nullable=False),
)


# The search index is plain tables, and not each database's own text search, so that both databases give
# the same answers, field by field, and so that every read is short enough for the event loop.
indexes = Table(
    "search_indexes",
    records,
    Column("id", Integer, primary_key=True),
    Column("generation", Integer, nullable=False),
    Column("fields", Text, nullable=False),  # apart by spaces
    Column("state", Text, nullable=False),  # "building", "stale", or "ready" with the version of its terms
    Column("state_since", Double, nullable=False),
    sqlite_autoincrement=True,
)
# With row ids, since SQLite would otherwise load a long body each time that it passed its key.
terms = Table(
    "search_terms",
    records,
    Column("index_id", Integer, primary_key=True),
    Column("term", Id, primary_key=True),
    Column("field", Id, primary_key=True),
    Column("segment", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),  # rising numbers; or for a shelf, words apart by spaces
)
parcels = Table(
    "search_parcels",
    records,
    Column("index_id", Integer, primary_key=True),
    Column("chunk", Integer, primary_key=True),
    Column("last", Id, nullable=False),
    Column("ids", Text, nullable=False),  # one a line
    Index("ix_search_parcels_last", "index_id", "last"),
    sqlite_with_rowid=False,
)
