"""A bounded pool of decoder processes. Whatever an image does to its decoder, the caller gets sizes or an `Error`."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakSet

from hayrick import limits
from hayrick.errors import Invalid, Unavailable
from hayrick.imaging.formats import content_type_of
from hayrick.imaging.messages import Job, Refused, Rendered
from hayrick.imaging.process import Crashed, Decoder, Unresponsive
from hayrick.model import Bytes

_TRIES = 2
_EDGE_MAX = 65_500  # The most that a JPEG holds.


class Decoders:
    """Starts processes as they are needed. Callers beyond `width` wait their turn."""

    def __init__(self, width: int) -> None:
        assert width > 0
        self.width = width
        self._closed = False
        self._start_empty()
        _pools.add(self)

    def _start_empty(self) -> None:
        self._changed = threading.Condition()
        self._turns_taken = 0
        self._idle: list[Decoder] = []  # Used from the end, so that the spare ones grow old.
        self._busy: set[Decoder] = set()

    def render(self, data: Bytes, edges: Sequence[int], rotation: int = 0) -> Rendered:
        """A size for each longest edge in `edges`, turned `rotation` degrees clockwise after the image is upright."""
        if rotation not in (0, 90, 180, 270):
            raise Invalid(f"A rotation is 0, 90, 180 or 270 degrees, not {rotation!r}.")
        if any(edge < 1 for edge in edges):
            raise Invalid("The longest edge of a size is at least 1 pixel.")
        content_type_of(data)  # What is not an image needs no process.
        job = Job([min(int(edge), _EDGE_MAX) for edge in edges], int(rotation))
        with self._turn():
            answer = self._run_with_retry(job, data)
        if isinstance(answer, Refused):
            raise answer.error()
        return answer

    def stop_idle(self) -> None:
        """Ends the processes that have had no work for a while."""
        used_since = time.monotonic() - limits.PHOTO_DECODER_IDLE_S_MAX
        with self._changed:
            stale = [decoder for decoder in self._idle if decoder.last_used <= used_since]
            self._idle = [decoder for decoder in self._idle if decoder not in stale]
        for decoder in stale:
            decoder.stop()

    def close(self) -> None:
        """Ends every process. Calls in progress raise `Unavailable`."""
        with self._changed:
            self._closed = True
            idle, busy, self._idle = self._idle, list(self._busy), []
            self._changed.notify_all()
        for decoder in busy:
            decoder.interrupt()
        for decoder in idle:
            decoder.stop()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._turns_taken < self.width)
            self._turns_taken += 1
        try:
            yield
        finally:
            with self._changed:
                self._turns_taken -= 1
                self._changed.notify()

    def _run_with_retry(self, job: Job, data: Bytes) -> Rendered | Refused:
        crashes = failed_starts = 0
        decoder = self._take_idle()
        while True:
            try:
                return self._run(decoder or self._start(), job, data)
            except Crashed:
                crashes += 1
            except Unresponsive:
                failed_starts += decoder is None
            self._check_open()
            if crashes == _TRIES:
                raise Invalid("The image is damaged or too complex: it crashed its decoder twice.", "BrokenImage")
            if failed_starts == _TRIES:
                raise Unavailable("Cannot start an image decoder: the process ended or did not answer.")
            decoder = None  # What ended this one may have ended the idle ones too.

    def _run(self, decoder: Decoder, job: Job, data: Bytes) -> Rendered | Refused:
        reusable = False
        try:
            self._check_open()  # It may have started after `close` looked.
            answer = decoder.run(job, data)
            # A library that ran out of memory, or is missing, gets a new process for its next try.
            reusable = isinstance(answer, Rendered) or answer.kind == Invalid.__name__
            return answer
        finally:
            with self._changed:
                self._busy.discard(decoder)
                if reusable := reusable and not self._closed:
                    self._idle.append(decoder)
            if not reusable:
                decoder.stop()

    def _take_idle(self) -> Decoder | None:
        with self._changed:
            self._check_open()
            if not self._idle:
                return None
            self._busy.add(decoder := self._idle.pop())
            return decoder

    def _start(self) -> Decoder:
        decoder = Decoder()
        with self._changed:
            self._busy.add(decoder)
        return decoder

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("The image decoders have been shut down.")


def _after_fork_in_child() -> None:
    for pool in _pools:
        pool._start_empty()


_pools: WeakSet[Decoders] = WeakSet()
os.register_at_fork(after_in_child=_after_fork_in_child)
