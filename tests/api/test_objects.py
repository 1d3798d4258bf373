"""Buckets and named objects, on every backend."""

import hashlib
import io
from datetime import UTC, datetime
from itertools import product

import pytest

from hayrick import Conflict, Entry, Invalid, NewObject, NotFound, ObjectInfo
from hayrick.limits import METADATA_BYTES_MAX, NAME_BYTES_MAX
from tests.api.helpers import LARGE, PIECE, raises, same

ODD_NAMES = [
    *["%x", "a%2Fb", "a/b", "a+b", "a b", "a?b#c", "a//b", "a/./b", "a/../b", "dir/", "dir", "\u00e9", "e\u0301"],
    *[".", "..", "../..", "%2E", "/", "/a", "//", " ", "a\\b", "a&b=c;d", "<a>'\"", "a\r\nb", "\0", "\x7f"],
    *["写真/猫.jpg", "صورة", "🌾", "n" * NAME_BYTES_MAX, "é" * (NAME_BYTES_MAX // 2)],
]
BAD_NAMES = [
    ("", "InvalidArgument"),
    ("\udcff", "InvalidArgument"),
    (b"bytes", "InvalidArgument"),
    (None, "InvalidArgument"),
    ("n" * (NAME_BYTES_MAX + 1), "KeyTooLongError"),
    ("é" * (NAME_BYTES_MAX // 2) + "n", "KeyTooLongError"),
]


def names_in(bucket, *args, **options):
    return [entry.name for entry in bucket.list(*args, **options)]


def test_a_buckets_life(store, bucket):
    name = bucket.name
    bucket.put("a", b"1")
    assert store.bucket(name).get("a") == store.bucket(name, create=True).get("a") == b"1"
    assert name in store.buckets()
    with raises(Conflict, "BucketNotEmpty"):
        store.delete_bucket(name)
    bucket.delete("a")
    store.delete_bucket(name)
    assert name not in store.buckets()
    for call in (store.bucket, store.delete_bucket):
        with raises(NotFound, "NoSuchBucket", match=name):
            call(name)


def test_every_call_on_a_deleted_bucket_says_so(store, bucket):
    store.delete_bucket(bucket.name)
    calls = [bucket.get, bucket.stat, bucket.delete, bucket.stream, lambda name: names_in(bucket, name)]
    calls += [lambda name: bucket.put(name, b""), lambda name: bucket.put(name, io.BytesIO(LARGE))]
    calls += [lambda name: bucket.put_many([(name, b"")])]
    calls += [lambda name, many=many: many([name]) for many in (bucket.get_many, bucket.find_many, bucket.delete_many)]
    for call in calls:
        with raises(NotFound, "NoSuchBucket"):
            call("a")


def test_bucket_names(store):
    for name in ("abc", "a" * 63, "put", "a.b-c"):
        assert store.bucket(name, create=True).put_many([("a", b"1")])[0].size == 1
    for name in ("", "ab", "a" * 64, "Upper", "a/b", "a..b", "1.2.3.4", "webhdfs", "abc\n", None):
        for call in (store.bucket, store.delete_bucket):
            with raises(Invalid, "InvalidBucketName"):
                call(name)


def test_put_stat_overwrite_and_delete(bucket):
    entry = bucket.put("a.txt", b"one", content_type="text/plain", metadata={"Owner": " Zoë\u00a0 ", "empty": ""})
    assert entry == Entry("a.txt", 3, hashlib.md5(b"one").hexdigest(), entry.modified_ns)
    metadata = {"owner": "Zoë\u00a0", "empty": ""}
    assert bucket.stat("a.txt") == ObjectInfo("a.txt", 3, entry.etag, entry.modified_ns, "text/plain", metadata)
    assert list(bucket.list()) == bucket.find_many(["a.txt"]) == [entry]

    bucket.put("a.txt", b"")
    info = bucket.stat("a.txt")
    assert (bucket.get("a.txt"), info.content_type, info.metadata) == (b"", "application/octet-stream", {})

    assert bucket.delete("a.txt") is bucket.delete("a.txt") is None
    for call in (bucket.get, bucket.stat, bucket.stream, lambda name: bucket.stream(name, 5, 5)):
        with raises(NotFound, "NoSuchKey", match=r"a\.txt"):
            call("a.txt")


def test_times(bucket):
    for time_ns in (0, -1, 1_700_000_000_123_456_789, -(2**63), 2**63 - 1):
        assert bucket.put("a", b"", modified_ns=time_ns).modified_ns == bucket.stat("a").modified_ns == time_ns
    assert bucket.put("a", b"", modified_ns=0).modified == datetime(1970, 1, 1, tzinfo=UTC)
    for time_ns in (2**63, 2**70, 1.5, "1"):
        with raises(Invalid):
            bucket.put("a", b"", modified_ns=time_ns)
        with raises(Invalid):
            bucket.put_many([NewObject("a", b"", modified_ns=time_ns)])


def test_the_limits_on_metadata(bucket):
    many_keys = {f"{number:03x}": "v" for number in range(METADATA_BYTES_MAX // 4)}
    for metadata in ({"k": "v" * (METADATA_BYTES_MAX - 1)}, many_keys):
        bucket.put("a", b"data", metadata=metadata)
        assert (bucket.stat("a").metadata, bucket.get("a")) == (metadata, b"data")
        with raises(Invalid, "MetadataTooLarge"):
            bucket.put("a", b"", metadata=metadata | {"z": ""})
    for metadata in ({"a b": ""}, {"k": "a\r\nb: c"}, {"k": 1}, {1: "v"}, {"k": "", "K": ""}, {"k": "\ud800"}):
        with raises(Invalid):
            bucket.put("a", b"", metadata=metadata)
        with raises(Invalid):
            bucket.put_many([NewObject("a", b"", metadata=metadata)])


def test_odd_names_stay_distinct_and_unchanged(bucket):
    bodies = [name.encode() for name in ODD_NAMES]
    assert [bucket.put(name, name.encode()).name for name in ODD_NAMES] == ODD_NAMES
    assert names_in(bucket) == sorted(ODD_NAMES, key=str.encode)
    assert [bucket.get(name) for name in ODD_NAMES] == bucket.get_many(ODD_NAMES) == bodies
    for name in ODD_NAMES:
        assert bucket.stat(name).size == len(name.encode())
        assert names_in(bucket, name)[0] == name
        bucket.delete(name)
        assert bucket.find_many([name]) == [None]
    bucket.put_many(zip(ODD_NAMES, bodies, strict=True))
    assert [bucket.get(name) for name in ODD_NAMES] == bodies
    bucket.delete_many(ODD_NAMES)
    assert names_in(bucket) == []


def test_bad_names(bucket):
    for name, code in BAD_NAMES:
        for call in (bucket.get, bucket.stat, bucket.delete, lambda name: bucket.put(name, b"")):
            with raises(Invalid, code):
                call(name)
        for call in (bucket.get_many, bucket.find_many, bucket.delete_many):
            with raises(Invalid, code):
                call(["fine", name])
    with raises(Invalid):
        names_in(bucket, "\udcff")


def test_a_bad_item_fails_alone(bucket):
    with raises(Invalid, match="not UTF-8") as caught:
        bucket.put_many([("a", b"1"), ("\udcff", b"2"), NewObject("c", b"3", content_type="\n"), ("d", b"4")])
    assert [type(each) for each in caught.value.results] == [Entry, Invalid, Invalid, Entry]
    assert names_in(bucket) == ["a", "d"]
    with raises(Invalid, match="items"):
        bucket.put_many({"a": b"1"})


def test_listing_equals_a_sorted_list(bucket):
    names = ["d", "d-x", "d.x", "d/1", "d/2/x", "d0"]
    bucket.put_many((name, b"x") for name in reversed(names))

    def folded(name, prefix, delimiter):
        cut = name.find(delimiter, len(prefix)) if delimiter else -1
        return (name, False) if cut < 0 else (name[: cut + len(delimiter)], True)

    long = "d" * 50_000
    for prefix, delimiter, after in product(["", "d", "d/", "e", long], ["", "/", "-x"], ["", "c", "d/", long, *names]):
        entries = {folded(name, prefix, delimiter) for name in names if name.startswith(prefix)}
        found = [(each.name, each.is_prefix) for each in bucket.list(prefix, delimiter=delimiter, after=after)]
        assert found == sorted(each for each in entries if each[0] > after), (prefix[:9], delimiter, after[:9])


def test_batches_and_listings_of_many_pages(bucket):
    names = [f"{number:04}/a +%" for number in range(2001)]
    entries = bucket.put_many((name, name.encode()) for name in names)
    assert list(bucket.list()) == bucket.find_many(names) == entries
    assert names_in(bucket, delimiter="/") == [name[:5] for name in names]
    assert bucket.get_many(["missing", *names]) == [None, *map(str.encode, names)]
    assert bucket.delete_many(["missing", *names[1:]]) is None
    assert names_in(bucket) == names[:1]


def test_a_batch_with_large_objects(bucket):
    bodies = {"a": b"small", "b": LARGE[:PIECE], "c": LARGE[: PIECE + 1]}
    bucket.put_many(NewObject(name, body, "a/b", {"k": "v"}, 7) for name, body in bodies.items())
    for name, body in bodies.items():
        assert bucket.stat(name) == ObjectInfo(name, len(body), hashlib.md5(body).hexdigest(), 7, "a/b", {"k": "v"})
    assert same(bucket.get_many(list("bbbbbxca")), [bodies.get(name) for name in "bbbbbxca"])
    with raises(Invalid) as caught:  # Past the point at which the first answer stops short.
        bucket.get_many([*"bbbbb", "", "a"])
    assert [type(each) for each in caught.value.results] == [*[bytes] * 5, Invalid, bytes]


class Pipe:
    """A file that cannot seek and gives less than it is asked for."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, size):
        return self._file.read(min(size, 100_003))


SOURCES = {
    "bytes": bytes,
    "file": io.BytesIO,
    "pipe": Pipe,
    "chunks": lambda data: iter([b"", data[:2], b"", bytearray(data[2:])]),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_kind_of_source(bucket, source):
    for data in (b"", b"abc", LARGE[: PIECE + 1]):
        entry = bucket.put("a", SOURCES[source](data))
        assert (entry.size, entry.etag) == (len(data), hashlib.md5(data).hexdigest())
        assert same(bucket.get("a"), data)


def test_a_file_is_read_from_where_it_stands(bucket, tmp_path):
    (tmp_path / "file").write_bytes(b"skip:keep")
    with (tmp_path / "file").open("rb") as file:
        file.read(5)
        bucket.put("a", file)
    assert bucket.get("a") == b"keep"


def test_a_failing_source_keeps_its_error_and_the_old_value(bucket):
    def failing():
        yield LARGE[: PIECE + 1]
        raise OSError("the caller's own disk")

    bucket.put("a", b"old")
    with pytest.raises(OSError, match=r"^the caller's own disk$"):
        bucket.put("a", failing())
    for source in ("text", None, io.StringIO("text"), [b"a", "b"]):
        with raises(Invalid, match="must be bytes"):
            bucket.put("a", source)
    assert bucket.get("a") == b"old"


def test_ranges_are_slices(bucket):
    for data in (b"", b"0123456789"):
        bucket.put("a", data)
        for start, stop in product([0, 5, 9, 10, 11, 10**40], [None, 0, 5, 6, 10, 99, 10**40]):
            assert b"".join(bucket.stream("a", start, stop)) == data[start:stop], (start, stop)
    for start, stop in [(-1, None), (0, -1), (1.5, None), (0, "2"), (None, 2)]:
        with raises(Invalid):
            bucket.stream("a", start, stop)


def test_ranges_across_pieces(bucket):
    bucket.put("a", LARGE)
    for start, stop in [(0, None), (PIECE - 1, PIECE + 1), (PIECE, 2 * PIECE), (2 * PIECE - 7, None)]:
        chunks = list(bucket.stream("a", start, stop))
        assert same(b"".join(chunks), LARGE[start:stop])
        assert all(type(chunk) is bytes and 0 < len(chunk) <= PIECE for chunk in chunks)


def test_a_stream_keeps_to_its_version_and_may_be_abandoned(bucket):
    bucket.put("a", LARGE)
    finished, abandoned = bucket.stream("a"), bucket.stream("a")
    first = next(finished)
    next(abandoned)
    del abandoned
    bucket.put("a", b"newer")
    assert bucket.get("a") == b"newer"
    assert same(first + b"".join(finished), LARGE)
