import asyncio
from functools import partial

from builderhelp.web.outbox import MAX_HELD, Outbox


async def test_answers_go_in_order_when_the_turn_ends_or_enough_are_held():
    outbox, sent = Outbox(), []
    for number in range(MAX_HELD + 2):
        outbox.add(partial(sent.append, number))
    assert sent == list(range(MAX_HELD))
    await asyncio.sleep(0)
    assert sent == list(range(MAX_HELD + 2))


async def test_an_answer_that_fails_does_not_lose_the_next():
    outbox, sent = Outbox(), []
    outbox.add(lambda: 1 / 0)
    outbox.add(partial(sent.append, "next"))
    await asyncio.sleep(0)
    assert sent == ["next"]
