"""What is particular to PostgreSQL: merged reads, time-outs, lost connections and LISTEN."""

import asyncio

import asyncpg
import pytest

from builderhelp.engine.records import Change
from builderhelp.store.changes import announce, changes_after
from builderhelp.store.opening import open_store
from tests.fleet.cable import Cable

KEY = b"k" * 32
DROP_ALL = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'builderhelp'"
)


@pytest.fixture
async def database(tmp_path, postgres_url):
    async with open_store(tmp_path, postgres_url, KEY) as store:
        yield store.records


async def test_merged_reads_each_get_their_own_rows_in_order(database):
    sql = "SELECT n, $2::text FROM generate_series(1, $1::int) AS n ORDER BY n DESC -- a remark"
    answers = await asyncio.gather(*(database.few(sql, n % 7, f"caller {n}") for n in range(200)))
    assert [[tuple(row) for row in rows] for rows in answers] == [
        [(row, f"caller {n}") for row in range(n % 7, 0, -1)] for n in range(200)
    ]


async def test_reads_of_one_turn_share_a_transaction(database):
    answers = await asyncio.gather(*(database.few("SELECT now()") for _ in range(20)))
    assert len({rows[0][0] for rows in answers}) == 1


async def test_one_callers_bad_value_or_cancelling_fails_no_one_else(database):
    reads = [asyncio.ensure_future(database.few("SELECT $1::text", text)) for text in ("a", "\0", "c", "d")]
    reads[2].cancel()
    first, bad, _, last = await asyncio.gather(*reads, return_exceptions=True)
    assert (first[0][0], last[0][0]) == ("a", "d")
    assert isinstance(bad, asyncpg.DataError)


async def test_statement_that_cannot_be_merged_is_still_answered(database):
    answers = await asyncio.gather(*(database.few("SELECT $1::int;", n) for n in range(3)))
    assert [rows[0][0] for rows in answers] == [0, 1, 2]


@pytest.mark.parametrize("way", ["few", "many"])
async def test_reads_cannot_write(database, way):
    with pytest.raises(asyncpg.ReadOnlySQLTransactionError):
        await getattr(database, way)("DELETE FROM site")


async def test_dropped_connections_are_replaced_unnoticed(database, postgres, postgres_url):
    await database.few("SELECT 1"), await database.many("SELECT 1")
    postgres.run(postgres_url, DROP_ALL)
    assert (await database.few("SELECT 1"))[0][0] == (await database.many("SELECT 1"))[0][0] == 1
    async with database.writing() as connection:
        await announce(connection, Change("keys"))


async def test_silent_server_is_an_error_and_never_an_empty_answer(
    tmp_path, postgres, postgres_url, monkeypatch
):
    with Cable(postgres.port) as cable:
        async with open_store(tmp_path, cable.url_for(postgres_url), KEY) as store:
            await store.records.few("SELECT 1")
            cable.fail("silence")
            with monkeypatch.context() as patch, pytest.raises(ConnectionError, match="did not answer"):
                patch.setattr(store.records._few._readers, "_seconds", 0.05)
                await store.records.few("SELECT 1")
            cable.fail(None)
            assert (await store.records.few("SELECT 1"))[0][0] == 1
            cable.fail("reset")


async def test_notice_wakes_a_worker_and_so_does_a_new_connection(database, postgres, postgres_url):
    async def is_woken():
        await asyncio.wait_for(database.signal.wait(3600), 30)

    await is_woken()  # by the first connection
    async with database.writing() as connection:
        await announce(connection, Change("subject", "ann"))
    await is_woken()

    unheard = "INSERT INTO changes VALUES (2, 'subject', 'bob')"
    postgres.run(postgres_url, f"{DROP_ALL}; {unheard}")
    await is_woken()
    assert await changes_after(database, 0) == (2, [Change("subject", "ann"), Change("subject", "bob")])
