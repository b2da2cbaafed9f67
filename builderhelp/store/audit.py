"""The audit trail. Records are kept a batch to a row, which makes writing one nearly free."""

from collections.abc import AsyncIterator, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import delete, insert, or_, select

from builderhelp.api.hooks import CallRecord
from builderhelp.store import tables
from builderhelp.store.database import Database

_BATCHES_A_READ = 200
_decode = msgspec.json.Decoder(list[CallRecord]).decode


class AuditQuery(Struct, frozen=True, kw_only=True):
    parcels: Sequence[str] = ()  # any of these spellings
    customer: str | None = None
    subject: str | None = None
    decision: str | None = None
    since: float = 0.0

    def matches(self, record: CallRecord) -> bool:
        return (
            record.at >= self.since
            and (not self.parcels or any(parcel in record.parcels for parcel in self.parcels))
            and (self.customer is None or self.customer in record.customers)
            and self.subject in (None, record.subject)
            and self.decision in (None, record.decision)
        )


def batch_row(records: Sequence[CallRecord]) -> dict[str, object]:
    names = set()
    for record in records:
        names.add(record.subject)
        names.update(record.parcels, record.customers)
    moments = [record.at for record in records]
    return {
        "first_at": min(moments),
        "last_at": max(moments),
        "names": "\n".join(["", *names, ""]).replace("\0", ""),
        "records": msgspec.json.encode(records),
    }


async def append(database: Database, records: Sequence[CallRecord]) -> None:
    async with database.writing() as connection:
        await connection.execute(insert(tables.audit_batches), batch_row(records))


async def search(database: Database, query: AuditQuery) -> AsyncIterator[CallRecord]:
    """Newest first."""
    table = tables.audit_batches
    batches = select(table.c.id, table.c.records).where(table.c.last_at >= query.since)
    for names in (query.parcels, [query.customer], [query.subject]):
        holds = [table.c.names.contains(f"\n{name}\n", autoescape=True) for name in names if name]
        if holds:
            batches = batches.where(or_(*holds))
    batches = batches.order_by(table.c.id.desc()).limit(_BATCHES_A_READ)
    older = batches
    while True:
        async with database.reading() as connection:
            rows = (await connection.execute(older)).all()
        for _, encoded in rows:
            for record in reversed(_decode(encoded)):
                if query.matches(record):
                    yield record
        if len(rows) < _BATCHES_A_READ:
            return
        older = batches.where(table.c.id < rows[-1].id)


async def forget_before(database: Database, moment: float) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.audit_batches).where(tables.audit_batches.c.last_at < moment))
