"""Buckets and the objects in them."""

from collections.abc import Sequence

from hayrick.catalog.edits import CreateBucket, DeleteBucket, DeleteName, SetBucketTtl
from hayrick.catalog.sqlite import Catalog, Row
from hayrick.directory.directory import Directory
from hayrick.errors import Corrupt, Error, NotFound
from hayrick.host import Host
from hayrick.limits import BATCH_BYTES_MAX
from hayrick.model import Bytes, Entry, check_bucket_name, each_valid, encode_name
from hayrick.objects.collector import Collector
from hayrick.objects.committer import Claim, Committer
from hayrick.objects.heads import Small, Target, entry_of, small_head
from hayrick.objects.reading import WINDOW, check_fits_a_batch, read_many
from hayrick.objects.stored import StoredObject
from hayrick.objects.uploads import Upload, Uploads


def no_such_object(bucket: str, name: bytes) -> NotFound:
    return NotFound(f"There is no object {name.decode()!r} in the bucket {bucket!r}.", "NoSuchKey")


class Names:
    def __init__(
        self,
        host: Host,
        directory: Directory,
        catalog: Catalog,
        committer: Committer,
        uploads: Uploads,
        collector: Collector,
    ) -> None:
        self._host = host
        self._directory = directory
        self._catalog = catalog
        self._committer = committer
        self._uploads = uploads
        self._collector = collector

    def create_bucket(self, bucket: str) -> None:
        self._catalog.commit_one(CreateBucket(check_bucket_name(bucket), self._host.now_ns()))

    def delete_bucket(self, bucket: str) -> None:
        self._collector.delete_expired_names()
        self._committer.commit_one(DeleteBucket(bucket))

    def set_bucket_ttl(self, bucket: str, ttl_ns: int) -> None:
        """The time to live of objects written from now on that are given none; 0 is forever."""
        self._committer.commit_one(SetBucketTtl(bucket, ttl_ns))

    def open(self, bucket: str, name: bytes, bytes_max: int = WINDOW, wait: bool = True) -> StoredObject:
        return self._open(bucket, name, self._catalog.find(bucket, name), bytes_max, wait)

    def _open(self, bucket: str, name: bytes, row: Row | None, bytes_max: int, wait: bool) -> StoredObject:
        while row:
            try:
                return StoredObject(self._directory, row, self._directory.read(row.head, bytes_max, wait), wait)
            except NotFound:
                stale, row = row, self._catalog.find(bucket, name)
                if row == stale:  # Otherwise a writer came between the lookup and the read.
                    raise Corrupt(f"The bytes of {name.decode()!r} are missing from the volumes.") from None
        raise no_such_object(bucket, name)

    def find_many(self, bucket: str, names: Sequence[str]) -> list[Entry | Error]:
        return [row if isinstance(row, Error) else entry_of(row) for row in self._rows(bucket, names)]

    def get_many(self, bucket: str, names: Sequence[str]) -> list[Bytes | Error]:
        """May answer for only the first of the names; see `read_many`."""
        rows = self._rows(bucket, names)

        def read(position: int, wait: bool) -> Bytes:
            row = rows[position]
            assert isinstance(row, Row)
            check_fits_a_batch(row.size)
            found = self._open(bucket, row.name, row, WINDOW, wait)
            check_fits_a_batch(found.row.size)  # It may be a newer version.
            return found.whole(wait)

        heads = [row if isinstance(row, Error) else row.head for row in rows]
        return read_many(self._directory, heads, read, BATCH_BYTES_MAX)

    def put_many(self, objects: Sequence[Small]) -> list[Entry | Error]:
        ttls_ns: dict[str, int] = {}

        def claim(small: Small) -> Claim:
            target, data = small
            if target.bucket not in ttls_ns:
                ttls_ns[target.bucket] = self._catalog.bucket_ttl_ns(target.bucket)
            target.bucket_ttl_ns = ttls_ns[target.bucket]
            return small_head(target, data)

        outcomes = each_valid(objects, claim, self._committer.commit)
        return [each if isinstance(each, Error) else entry_of(each) for each in outcomes]

    def begin_upload(self, target: Target) -> Upload:
        target.bucket_ttl_ns = self._catalog.bucket_ttl_ns(target.bucket)
        return self._uploads.begin(target)

    def delete(self, bucket: str, name: bytes, only_head: bytes | None = None) -> None:
        """Deleting a name that is not there is no error, as in S3."""
        self._committer.commit_one(DeleteName(bucket, name, only_head, self._host.now_ns()))

    def delete_many(self, bucket: str, names: Sequence[str]) -> list[Error | None]:
        self._catalog.check_bucket(bucket)
        outcomes = each_valid(names, lambda name: DeleteName(bucket, encode_name(name)), self._committer.commit)
        return [outcome if isinstance(outcome, Error) else None for outcome in outcomes]

    def _rows(self, bucket: str, names: Sequence[str]) -> list[Row | Error]:
        def find(encoded: list[bytes]) -> list[Row | Error]:
            rows = self._catalog.find_many(bucket, encoded)
            return [row or no_such_object(bucket, name) for name, row in zip(encoded, rows, strict=True)]

        return each_valid(names, encode_name, find)
