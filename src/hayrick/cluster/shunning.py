"""The stores that did not answer this process lately, which it asks last."""

from hayrick.host import Host
from hayrick.model import SECOND_NS

_SHUNNED_NS = 3 * SECOND_NS


class Shunning:
    def __init__(self, host: Host) -> None:
        self._now_ns = host.steady_ns
        self._until_ns: dict[str, int] = {}

    def shun(self, url: str) -> None:
        self._until_ns[url] = self._now_ns() + _SHUNNED_NS

    def urls(self) -> set[str]:
        now_ns = self._now_ns()
        return {url for url, until_ns in list(self._until_ns.items()) if until_ns > now_ns}
