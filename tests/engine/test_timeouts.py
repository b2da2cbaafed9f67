import asyncio

from builderhelp.engine.timeouts import read_each


def test_reads_go_together_once_one_has_waited_and_keep_their_order():
    later = asyncio.Barrier(2)

    async def read(key):
        if key == "waits":
            await asyncio.sleep(0)
        elif key != "ready":
            await asyncio.wait_for(later.wait(), 5)
        return key.upper()

    found = asyncio.run(read_each(read, ["ready", "waits", "third", "fourth"]))

    assert found == ["READY", "WAITS", "THIRD", "FOURTH"]
