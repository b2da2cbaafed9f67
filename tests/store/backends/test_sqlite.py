"""Reads stay on the event loop only while they do not wait for the disk."""

import asyncio

import pytest

from builderhelp.store.backends.sqlite import DiskWatch, SqliteDatabase


class Machine:
    """Its clocks and its count of reads from the disk move only when told to."""

    def __init__(self, path):
        self.now, self.worked, self.reads = 100.0, 1.0, 7
        watch = DiskWatch(lambda: self.now, lambda: self.worked, lambda: self.reads)
        self.database = SqliteDatabase(path, disk=watch)

    async def read(self, working=0.0, waiting=0.0, reads=0):
        """Whether the read was made on the loop. If so, it took that long."""

        def take_time(statement):
            if statement.startswith("SELECT"):
                self.now += working + waiting
                self.worked += working
                self.reads += reads

        self.database._inline.set_trace_callback(take_time)
        turn_ended = asyncio.Event()
        asyncio.get_running_loop().call_soon(turn_ended.set)
        assert await self.database.few("SELECT ?", 42) == [(42,)]
        return not turn_ended.is_set()


@pytest.fixture
async def machine(tmp_path):
    machine = Machine(tmp_path / "records.db")
    await machine.database.few("SELECT 1")
    yield machine
    await machine.database.close()


async def test_after_a_long_wait_for_the_disk_reads_leave_the_loop_for_a_while(machine):
    assert await machine.read(waiting=0.01, reads=1)
    assert not await machine.read()
    machine.now += 0.2
    assert not await machine.read()
    machine.now += 0.1
    assert await machine.read() and await machine.read()


async def test_many_short_waits_in_one_turn_count_as_a_long_one(machine):
    on_the_loop = [await machine.read(waiting=0.0003, reads=1) for _ in range(32)]
    assert on_the_loop == [True] * 7 + [False] * 25


async def test_short_waits_with_other_callers_served_between_them_stay_on_the_loop(machine):
    for _ in range(32):
        await asyncio.sleep(0)
        assert await machine.read(waiting=0.0003, reads=1)


async def test_a_wait_for_the_processor_is_not_taken_for_a_cold_disk(machine):
    assert all([await machine.read(waiting=0.01) for _ in range(3)])


async def test_a_busy_loop_is_not_slowed_by_threads_for_a_rare_quick_wait(machine):
    for _ in range(3):
        assert await machine.read(waiting=0.0003, reads=1)
        assert all([await machine.read(working=0.0001) for _ in range(100)])


async def test_a_read_that_left_the_loop_sees_what_was_written_meanwhile(machine):
    database = machine.database
    await machine.read(waiting=0.01, reads=1)
    async with database.writing() as connection:
        await connection.exec_driver_sql("CREATE TABLE lots AS SELECT 101 AS lot")
    assert await database.few("SELECT lot FROM lots") == [(101,)]


async def test_time_spent_idle_before_a_long_turn_is_no_wait_for_the_disk(machine):
    await asyncio.sleep(0)
    machine.now, machine.reads = machine.now + 60, machine.reads + 1
    assert all([await machine.read(working=0.001) for _ in range(5)])
