"""Keeps the last gauges for all of a server's workers, so that a scrape neither waits long for them nor fails."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec import msgpack

from hayrick.errors import Error
from hayrick.limits import MiB
from hayrick.metrics.cells import Notice
from hayrick.metrics.gauges import Gauge, single

logger = logging.getLogger(__name__)

_VOLUMES_ALWAYS_FRESH = 100
_REUSE_S_PER_VOLUME, _REUSE_S_MAX = 0.01, 60  # A look goes through every volume.

Look = Callable[[], tuple[list[Gauge], int]]  # Also gives the number of volumes.


class _Sight(NamedTuple):
    taken_s: float
    volume_count: int
    gauges: list[Gauge]

    @property
    def reuse_s(self) -> float:
        is_costly = self.volume_count > _VOLUMES_ALWAYS_FRESH
        return min(self.volume_count * _REUSE_S_PER_VOLUME, _REUSE_S_MAX) if is_costly else 0


class Lookout:
    """Made before the fork."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s = now_s
        self._notice = Notice(4 * MiB)  # A store takes about 100 bytes, and only what is used costs memory.
        self._starting = threading.Lock()
        self._looking: threading.Thread | None = None
        self.has_failed = False  # This process's last look has, and none has succeeded since.
        self._failed_s = 0.0

    def begin(self, look: Look) -> None:
        """Looks in the background, unless this process is at it already or the last sight will do."""
        sight = self._last()
        if sight and sight.taken_s > self._failed_s and self._now_s() - sight.taken_s < sight.reuse_s:
            self.has_failed = False
            return
        with self._starting:
            if not (self._looking and self._looking.is_alive()):
                self._looking = threading.Thread(target=self._look, args=(look,), name="hayrick-look", daemon=True)
                self._looking.start()

    def gauges(self, wait_s: float) -> list[Gauge]:
        """The newest that there are after waiting that long at most, with their age."""
        if self._looking:
            self._looking.join(max(0, wait_s))
        if (sight := self._last()) is None:
            return []
        age_s = self._now_s() - sight.taken_s
        return [
            single("status_age_seconds", "How long ago the gauges that come from the status were taken.", age_s),
            *(
                gauge._replace(series=[(key, at + age_s) for key, at in gauge.series]) if gauge.is_an_age else gauge
                for gauge in sight.gauges
            ),
        ]

    def _look(self, look: Look) -> None:
        try:
            gauges, volume_count = look()
        except Error as error:
            if not self.has_failed:
                logger.warning("Scrapes get the last status for now. %s", error)
            self.has_failed, self._failed_s = True, self._now_s()
        else:
            self._notice.post(msgpack.encode(_Sight(self._now_s(), volume_count, gauges)))
            self.has_failed = False

    def _last(self) -> _Sight | None:
        packed = self._notice.read()
        return msgpack.decode(packed, type=_Sight) if packed else None
