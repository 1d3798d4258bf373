"""Creates, changes, lists and deletes buckets."""

from collections.abc import Iterator

import msgspec

from hayrick.accounts import ADMINISTRATOR, Caller
from hayrick.buckets import BucketChange, BucketSettings, Lifecycle, given_fields
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.edits import ChangeBucket, CreateBucket, DeleteBucket
from hayrick.catalog.records import BucketRow
from hayrick.host import Host
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.model import check_bucket_name
from hayrick.objects.audit import audited
from hayrick.objects.collector import Collector
from hayrick.objects.committer import Committer
from hayrick.objects.rights import is_allowed

_DETAIL_CHARACTERS_MAX = 2000


class Buckets:
    def __init__(self, host: Host, catalog: Catalog, committer: Committer, collector: Collector) -> None:
        self._now_ns = host.now_ns
        self._catalog = catalog
        self._committer = committer
        self._collector = collector

    def create(self, bucket: str, by: Caller = ADMINISTRATOR, settings: BucketSettings | None = None) -> None:
        settings = msgspec.structs.replace(settings or BucketSettings(), owner=by.user.name)
        edit = CreateBucket(check_bucket_name(bucket), self._now_ns(), settings)
        self._committer.check_writable()
        self._catalog.commit_one(audited(edit, by, edit.created_ns, "create-bucket", bucket, _detail(settings)))

    def change(self, bucket: str, change: BucketChange, by: Caller = ADMINISTRATOR) -> None:
        fields = given_fields(change)
        if isinstance(change.lifecycle, Lifecycle):
            fields["lifecycle"] = change.lifecycle.rules
        edit = ChangeBucket(bucket, change)
        self._committer.commit_one(audited(edit, by, self._now_ns(), "change-bucket", bucket, _detail(fields)))

    def delete(self, bucket: str, by: Caller = ADMINISTRATOR) -> None:
        """Its unfinished multipart uploads go with it."""
        self._collector.delete_expired_names()
        self._committer.commit_one(audited(DeleteBucket(bucket), by, self._now_ns(), "delete-bucket", bucket))

    def seen_by(self, caller: Caller, start: str = "") -> Iterator[tuple[str, BucketRow]]:
        """Those in which the caller has a grant, in order."""
        while page := self._catalog.buckets(start, PAGE_ENTRIES_MAX):
            yield from ((name, row) for name, row in page.items() if is_allowed(caller, "inspect", row.settings))
            start = max(page) + "\0"


def _detail(value: object) -> str:
    return msgspec.json.encode(value).decode()[:_DETAIL_CHARACTERS_MAX] if value != BucketSettings() else ""
