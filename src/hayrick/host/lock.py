"""A lock that holds between threads and between processes, and that a dead holder gives up."""

import fcntl
import os
import threading
from pathlib import Path
from weakref import WeakSet


class Lock:
    """A thread lock plus `flock` on a descriptor that nothing else uses.

    `flock` belongs to the open file, which a forked child shares. The child therefore closes its copy at once, or it
    would keep a dead parent's lock alive, and opens its own when it needs one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._mode = fcntl.LOCK_EX
        self._threads = threading.Lock()
        self._fd: int | None = None

    def shared(self) -> "Lock":
        """Makes this a lock that keeps out only those who did not ask for the same."""
        self._mode = fcntl.LOCK_SH
        return self

    def acquire(self, *, wait: bool = True) -> bool:
        if not self._threads.acquire(wait):
            return False
        try:
            if self._fd is None:
                with _opening:
                    self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
                    _open_locks.add(self)
            fcntl.flock(self._fd, self._mode if wait else self._mode | fcntl.LOCK_NB)
        except BaseException as error:
            self.close()  # An interrupt may have come just after the lock was granted.
            self._threads.release()
            if isinstance(error, BlockingIOError):
                return False
            raise
        return True

    def release(self) -> None:
        if self._fd is not None:
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            self._threads.release()

    def close(self) -> None:
        """Gives the lock up for good, whether or not it is held."""
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    __del__ = close

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()


def _drop_inherited_locks() -> None:
    for lock in _open_locks:
        lock.close()
        lock._threads = threading.Lock()
    _opening.release()


_open_locks: WeakSet[Lock] = WeakSet()
_opening = threading.Lock()
os.register_at_fork(before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_drop_inherited_locks)
