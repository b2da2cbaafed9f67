"""A batch's names begin with its calls that were not allowed, where a tab only said that it had some."""

import msgspec
from alembic import op
from sqlalchemy import column, select, table, update

revision = "0003"
down_revision = "0002"

_DECISION = 8  # its place in a record


def upgrade() -> None:
    batches = table("audit_batches", column("id"), column("names"), column("records"))
    connection = op.get_bind()
    for id in connection.scalars(select(batches.c.id).where(batches.c.names.like("%\n\t\n%"))).all():
        names, records = connection.execute(select(batches.c.names, batches.c.records).filter_by(id=id)).one()
        refusals = [record for record in msgspec.json.decode(records) if record[_DECISION] != "allowed"]
        names = msgspec.json.encode(refusals).decode() + names.replace("\n\t\n", "\n")
        connection.execute(update(batches).filter_by(id=id).values(names=names))
