import asyncio
from contextvars import ContextVar
from functools import partial

import pytest

from builderhelp.server.outbox import MAX_HELD, Outbox


async def test_answers_go_in_order_when_the_turn_ends_or_enough_are_held():
    outbox, sent = Outbox(), []
    for number in range(MAX_HELD + 2):
        outbox.add(partial(sent.append, number))
    assert sent == list(range(MAX_HELD))
    await asyncio.sleep(0)
    assert sent == list(range(MAX_HELD + 2))


@pytest.mark.parametrize("count", [2, MAX_HELD])
async def test_no_send_runs_with_a_callers_context_variables(count):
    outbox, seen, caller = Outbox(), [], ContextVar("caller", default=None)
    caller.set("ames")
    for _ in range(count):
        outbox.add(lambda: seen.append(caller.get()))
    await asyncio.sleep(0)
    assert seen == [None] * count
