"""Queue requests, and translate those that wait at the same time in one batch."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from halfpint.server.errors import RequestError
from halfpint.utils.errors import HalfpintError


class _Job(NamedTuple):
    key: Hashable  # Jobs with equal keys can share a call.
    texts: list[str]
    result: "asyncio.Future[list[Any]]"


class Lane:
    """A `Lane` is a bounded queue with a thread of its own. It never waits for a batch to fill."""

    def __init__(
        self,
        translate: Callable[[Any, list[str]], list[Any]],
        max_waiting: int,
        max_batch_characters: int,
    ) -> None:
        self._translate = translate
        self._max_waiting, self._max_batch_characters = max_waiting, max_batch_characters
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, key: Hashable, texts: list[str]) -> list[Any]:
        """Return `translate(key, texts)`, or raise at once if the queue is full."""
        if len(self._waiting) >= self._max_waiting:
            raise RequestError(429, "Too many requests are waiting. Try again in a moment.")
        self._waiting.append(job := _Job(key, texts, asyncio.get_running_loop().create_future()))
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.result

    async def _work(self) -> None:
        while self._waiting:
            by_key: dict[Hashable, list[_Job]] = {}
            characters = 0
            while self._waiting and (not by_key or characters < self._max_batch_characters):
                job = self._waiting.popleft()
                by_key.setdefault(job.key, []).append(job)
                characters += sum(map(len, job.texts))
            for jobs in by_key.values():
                await self._run(jobs)

    async def _run(self, jobs: list[_Job]) -> None:
        texts = [text for job in jobs for text in job.texts]
        call = self._thread.submit(self._translate, jobs[0].key, texts)
        try:
            results = iter(await asyncio.wrap_future(call))
        except Exception as error:
            if len(jobs) > 1:  # One client's bad text must not fail the others.
                for job in jobs:
                    await self._run([job])
            elif not jobs[0].result.done():
                is_expected = isinstance(error, HalfpintError)
                jobs[0].result.set_exception(
                    RequestError(400, str(error)) if is_expected else error
                )
            return
        for job in jobs:
            own_results = [next(results) for _ in job.texts]
            if not job.result.done():  # It is, if its request was cancelled.
                job.result.set_result(own_results)
