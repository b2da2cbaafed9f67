"""One write: in a transaction, and at most once for an idempotency key."""

import hashlib
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Protocol, TypeVar

import msgspec

from builderhelp import Context, ToolError, Transaction

KEPT_DAYS = 30  # for a deleted project, and for an idempotency key


class OfProject(Protocol):
    @property
    def project_id(self) -> str: ...


T = TypeVar("T", bound=OfProject)


def oldest_kept(context: Context) -> str:
    return (context.today - timedelta(days=KEPT_DAYS)).isoformat()


async def write_once(
    context: Context,
    key: str | None,
    request: object,
    kind: type[T],
    write: Callable[[Transaction], Awaitable[T]],
) -> T:
    """The key is stored in the write's own transaction, so a crash keeps both or neither."""
    async with context.database.transaction() as database:
        if key is None:
            return await write(database)
        await database.fetch("DELETE FROM tick_writes WHERE made_on < :oldest", oldest=oldest_kept(context))
        digest = hashlib.sha256(msgspec.json.encode(request)).hexdigest()
        whose = {"subject": context.caller.subject, "key": key}
        if await database.fetch(
            "INSERT INTO tick_writes (subject, key, request, made_on) "
            "VALUES (:subject, :key, :request, :today) ON CONFLICT DO NOTHING RETURNING key",
            request=digest,
            today=context.today.isoformat(),
            **whose,
        ):
            result = await write(database)
            await database.fetch(
                "UPDATE tick_writes SET project_id = :project, result = :result "
                "WHERE subject = :subject AND key = :key",
                project=result.project_id,
                result=msgspec.json.encode(result).decode(),
                **whose,
            )
            return result
        [(earlier, stored)] = await database.fetch(
            "SELECT request, result FROM tick_writes WHERE subject = :subject AND key = :key", **whose
        )
    if earlier != digest:
        raise ToolError(
            "That idempotency_key was used for a different write. Nothing was written: use a new key."
        )
    return msgspec.json.decode(stored, type=kind)
