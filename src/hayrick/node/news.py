"""Orders what a store has to report, and lets a heartbeat wait for something that cannot."""

import threading


class News:
    def __init__(self, first_tick: int) -> None:
        self.changed = threading.Condition(threading.RLock())  # Hold it to take a tick and store what it marks.
        self.tick = first_tick
        self._urgent_tick = 0

    def next_tick(self, *, urgent: bool = False) -> int:
        with self.changed:
            self.tick += 1
            if urgent:
                self._urgent_tick = self.tick
                self.changed.notify_all()
            return self.tick

    def wait(self, after_tick: int, timeout_s: float) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self._urgent_tick > after_tick, timeout_s)
