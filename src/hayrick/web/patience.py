"""How long a connection may keep the server waiting. It has no clock and no socket of its own."""

from enum import Enum, auto

from hayrick.limits import UPLOAD_BYTES_PER_S_MIN

_SEND_TIMEOUTS = 3  # The kernel's buffers hide a slow reader's progress for a while.


class Waiting(Enum):
    FOR_REQUEST = auto()
    FOR_HEAD = auto()
    FOR_BODY = auto()
    FOR_US = auto()
    TO_SEND = auto()


class Patience:
    def __init__(self, timeout_s: float, idle_s: float) -> None:
        self._limits_s = {
            Waiting.FOR_REQUEST: idle_s,
            Waiting.FOR_HEAD: timeout_s,
            Waiting.FOR_BODY: timeout_s,
            Waiting.FOR_US: float("inf"),
            Waiting.TO_SEND: _SEND_TIMEOUTS * timeout_s,
        }
        self._waiting = Waiting.FOR_US
        self._progress = 0
        self._since_s = 0.0

    def has_run_out(self, waiting: Waiting, progress: int, now_s: float) -> bool:
        """`progress` counts bytes while waiting for a body. Otherwise any change in it starts the wait anew."""
        limit_s = self._limits_s[waiting]
        enough = UPLOAD_BYTES_PER_S_MIN * limit_s if waiting is Waiting.FOR_BODY else 1
        if waiting is not self._waiting or abs(progress - self._progress) >= enough:
            self._waiting, self._progress, self._since_s = waiting, progress, now_s
        return now_s - self._since_s >= limit_s
