"""Group commit for the fast lane: while one batch syncs in a thread, the event loop gathers the next."""

import asyncio
import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue

from hayrick.errors import Error
from hayrick.web.failures import native_failure
from hayrick.web.messages import Headers, Response

logger = logging.getLogger(__name__)

Put = tuple[bytes, Headers, bytes]  # path, headers, body
Answer = Callable[[Response], None]


class Gatherer:
    """The queue is bounded by the connections, since each has at most one put in it."""

    def __init__(self, commit: Callable[[list[Put]], list[Response]]) -> None:
        self._commit = commit
        self._puts: list[Put] = []
        self._answers: list[Answer] = []
        self._busy = False
        self._batches: SimpleQueue[tuple[asyncio.AbstractEventLoop, list[Put], list[Answer]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="hayrick-commit", daemon=True)
        self._thread.start()

    def submit(self, put: Put, answer: Answer) -> None:
        self._puts.append(put)
        self._answers.append(answer)
        if not self._busy:
            self._busy = True
            asyncio.get_running_loop().call_soon(self._hand_over)  # After the other sockets that are ready now.

    def close(self) -> None:
        self._batches.put(None)
        self._thread.join()

    def _hand_over(self) -> None:
        self._busy = bool(self._puts)
        if self._busy:
            self._batches.put((asyncio.get_running_loop(), self._puts, self._answers))
            self._puts, self._answers = [], []

    def _work(self) -> None:
        while batch := self._batches.get():
            loop, puts, answers = batch
            try:
                responses = self._commit(puts)
            except Exception:
                logger.exception("A batch of puts failed.")
                responses = [native_failure(Error("The server failed; its log says why."))] * len(puts)
            if not loop.is_closed():
                loop.call_soon_threadsafe(self._deliver, answers, responses)

    def _deliver(self, answers: list[Answer], responses: list[Response]) -> None:
        self._hand_over()
        for answer, response in zip(answers, responses, strict=True):
            answer(response)
