"""Applies buckets' lifecycle rules, a page at a time."""

from collections.abc import Iterator
from contextlib import suppress

from hayrick.accounts import LIFECYCLE
from hayrick.buckets import Lifecycle
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import ExpireName, ForgetCompletions
from hayrick.errors import NotFound, PreconditionFailed, unwrap
from hayrick.host import Host
from hayrick.limits import COMPLETION_KEPT_S
from hayrick.model import DAY_NS, SECOND_NS
from hayrick.objects.access import Access
from hayrick.objects.audit import audited
from hayrick.objects.committer import Committer
from hayrick.objects.multiparts import Multiparts
from hayrick.objects.walks import pages_of_multiparts, pages_under

_PAGE_ROWS = 2000


class Lifecycles:
    """Rules fall due at midnight, UTC. So each bucket gets one pass a day, and another when its rules change."""

    def __init__(
        self, host: Host, catalog: Catalog, access: Access, committer: Committer, multiparts: Multiparts
    ) -> None:
        self._now_ns = host.now_ns
        self._catalog = catalog
        self._access = access
        self._committer = committer
        self._multiparts = multiparts
        self._seen: tuple[int, int] | None = None  # The day, and the last change of settings.
        self._done: dict[str, tuple[int, Lifecycle]] = {}
        self._pass: Iterator[bool] = iter(())

    def step(self) -> bool:
        """False if there was nothing to do."""
        try:
            if next(self._pass, False):
                return True
            now = self._now_ns() // DAY_NS, self._catalog.settings_version()
            if now == self._seen:
                return False
            self._seen, self._pass = now, self._run(now[0])
            return next(self._pass, False)
        except BaseException:
            self._seen = None
            raise

    def _run(self, day: int) -> Iterator[bool]:
        stale_ns = self._now_ns() - COMPLETION_KEPT_S * SECOND_NS
        if self._catalog.multiparts.has_completions_before(stale_ns):
            self._committer.commit_one(ForgetCompletions(stale_ns))
        for bucket, row in self._catalog.buckets().items():
            if (lifecycle := row.settings.lifecycle) and self._done.get(bucket) != (day, lifecycle):
                with suppress(NotFound):  # The bucket was deleted meanwhile.
                    yield from self._abort_uploads(bucket, lifecycle)
                    yield from self._expire_objects(bucket, lifecycle)
                    if self._still_holds(bucket, lifecycle):
                        self._done[bucket] = day, lifecycle

    def _expire_objects(self, bucket: str, lifecycle: Lifecycle) -> Iterator[bool]:
        covered = None
        for prefix in sorted({rule.prefix for rule in lifecycle.rules if rule.expire_days or rule.expire_at_ns}):
            if covered is not None and prefix.startswith(covered):
                continue
            covered = prefix
            for rows in pages_under(self._catalog, bucket, prefix.encode(), _PAGE_ROWS):
                if not self._still_holds(bucket, lifecycle):
                    return
                now_ns, due = self._now_ns(), []
                for row in rows:
                    expiry = lifecycle.expiry(name := row.name.decode(), row.size, row.tags, row.stored_ns)
                    if expiry and expiry[0] <= now_ns:
                        edit = ExpireName(bucket, row.name, row.head, now_ns)
                        due.append(audited(edit, LIFECYCLE, now_ns, "delete-object", f"{bucket}/{name}", expiry[1]))
                for outcome in self._committer.commit(due):
                    if not isinstance(outcome, PreconditionFailed):  # It, or its rule, was changed meanwhile.
                        unwrap(outcome)
                yield True

    def _abort_uploads(self, bucket: str, lifecycle: Lifecycle) -> Iterator[bool]:
        for page in pages_of_multiparts(self._catalog, bucket):
            for multipart in page:
                if not self._still_holds(bucket, lifecycle):
                    return
                if (due := lifecycle.abort(multipart.name.decode(), multipart.created_ns)) and due[0] <= self._now_ns():
                    with suppress(NotFound):  # It was completed meanwhile.
                        self._multiparts.abort(multipart, LIFECYCLE)
            yield True

    def _still_holds(self, bucket: str, lifecycle: Lifecycle) -> bool:
        """Whoever withdraws a mistaken rule must not see it go on deleting."""
        return self._access.settings(bucket).lifecycle == lifecycle
