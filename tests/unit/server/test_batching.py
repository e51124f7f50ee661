import asyncio
import threading

from halfpint import HalfpintError
from halfpint.server.batching import Lane
from halfpint.server.errors import RequestError


def test_waiting_requests_share_a_call_up_to_the_queues_limit_and_fail_alone():
    calls, started, released = [], threading.Event(), threading.Event()

    def translate(_, texts):
        started.set()
        released.wait()
        calls.append(texts)
        if "bad" in texts:
            raise HalfpintError("bad text")
        return [text.upper() for text in texts]

    async def submit_all():
        lane = Lane(translate, max_waiting=3, max_batch_characters=100)
        tasks = [asyncio.create_task(lane.submit("key", ["first"]))]
        await asyncio.to_thread(started.wait)
        tasks += [
            asyncio.create_task(lane.submit("key", [text])) for text in ("a", "bad", "c", "d")
        ]
        await asyncio.wait(tasks[-1:])
        released.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    results = [r.status if isinstance(r, RequestError) else r for r in asyncio.run(submit_all())]
    assert results == [["FIRST"], ["A"], 400, ["C"], 429]
    assert calls[:2] == [["first"], ["a", "bad", "c"]]
