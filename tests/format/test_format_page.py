"""A reader written from docs/format.md alone, with nothing from the package. It holds the page and the code equal."""

import struct
from contextlib import closing
from random import Random

import msgspec
import pytest
from crc32c import crc32c

import hayrick
from hayrick.accounts import ADMINISTRATOR
from hayrick.host.disk import Disk
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.volume.mark import Mark
from tests.storage.ledger import put_object
from tests.storage.parts import complete, put_part
from tests.storage.writers import OpenFile, rename


def read_log(path):
    """Gives the live needles by address, as (flags, meta, data), and each key's slot as the page predicts it."""
    log = path.read_bytes()
    assert log[:4096] == log[4096:8192] and crc32c(log[:4092]) == int.from_bytes(log[4092:4096], "little")
    magic, version, layout, _, volume_id, file_id, next_key = struct.unpack_from("<8sII16sQQI", log)
    assert (magic, version, layout, f"{volume_id:016x}") == (b"HAYRICKV", 1, 0, path.stem)
    needles, dead, offset, batch_start = {}, set(), 8192, 8192
    while offset < len(log):
        header = struct.unpack_from("<4sIQIIqqIBBBB", log, offset)
        magic, crc, cookie, key, size, _, _, meta_size, kind, flags, shift, codec = header
        table, chunks = offset + 48 + meta_size, range(0, size, 1 << shift)
        start = table + 4 * len(chunks)
        data = log[start : start + size]
        assert (magic, codec) == (b"\xa7\x4e\x44\x4c", 0)
        assert crc == crc32c(log[offset + 8 : start], (file_id + offset) % 4_294_967_291)
        assert log[table:start] == b"".join(struct.pack("<I", crc32c(data[at : at + (1 << shift)])) for at in chunks)
        end = (start + size + 7) // 8 * 8
        if kind == 1:
            address = struct.pack(">QIQ", volume_id, key, cookie)
            needles[key] = address, (flags, log[offset + 48 : table], data), offset, end - offset
        elif kind == 2:
            dead |= keys_in(data)
        elif kind == 3:
            started, next_key, *_, deleted_runs = struct.unpack_from("<9qI", data)
            assert started == batch_start and keys_in(data[76 : 76 + 8 * deleted_runs]) <= dead
            batch_start = end
        offset = end
    assert needles.keys() | dead == set(range(next_key))

    index = path.with_suffix(".idx").read_bytes()
    for key in range(next_key):
        (slot,) = struct.unpack_from("=Q", index, 256 + 8 * key)
        code = slot >> 17 & 0xFFF
        assert (slot + key) % 131_063 == file_id % 131_063 and (code == 1) == (key in dead)
        if key not in dead:
            length = 8 * (code if code < 128 else (128 + code % 128) << (code // 128 - 1))
            assert 8 * (slot >> 29) == needles[key][2] and needles[key][3] <= length < 1.01 * needles[key][3]

    mark = path.with_suffix(".lock").read_bytes()
    assert crc32c(mark[16:120]) == int.from_bytes(mark[120:124], "little")
    assert struct.unpack_from("<QQQqqq", mark, 16)[::3] == (file_id, len(log))
    return {address: needle for key, (address, needle, *_) in needles.items() if key not in dead}


def keys_in(runs):
    return {key for first, count in struct.iter_unpack("<II", runs) for key in range(first, first + count)}


def read_folder(root):
    needles = {}
    for path in (root / "current").glob("*.vol"):
        needles |= read_log(path)

    def listed(manifest):
        return b"".join(content(*needles[address])[:size] for address, size in struct.iter_unpack("<20sQ", manifest))

    def content(flags, meta, data):
        if flags & 8:
            return listed(msgspec.msgpack.decode(meta)[9]) + data
        return listed(data) if flags & 4 else data

    blobs = {address.hex(): data for address, (flags, _, data) in needles.items() if not flags & 1}
    heads = [(msgspec.msgpack.decode(needle[1]), content(*needle)) for needle in needles.values() if needle[0] & 2]
    return blobs, {(meta[0], meta[1].decode()): (meta[4], data) for meta, data in heads}


@pytest.mark.parametrize("compacted", [False, True])
def test_the_page_is_enough_to_read_a_store(tmp_path, compacted):
    random = Random(1)
    bodies = [random.randbytes(size) for size in (0, 1, 4096, 65_536, 65_537, 200_000, 9, 9)]
    large = random.randbytes(9 << 20)
    with hayrick.open(tmp_path, volume_size="4MiB") as store:
        blobs = dict(zip(store.put_many(bodies), bodies, strict=True))
        *_, replaced, deleted = blobs
        store.replace(replaced, b"new")
        store.delete(deleted)
        blobs[replaced] = b"new"
        del blobs[deleted]
        bucket = store.bucket("photos", create=True)
        bucket.put_many([("été.txt", b"old"), ("gone", b"")])
        bucket.put("été.txt", b"text", content_type="text/plain", metadata={"by": "me"})
        bucket.put("large", large)
        bucket.delete("gone")
        if compacted:
            store.compact()

    objects = {
        ("photos", "été.txt"): ({"content_type": "text/plain", "metadata": {"by": "me"}}, b"text"),
        ("photos", "large"): ({}, large),
    }
    assert read_folder(tmp_path) == (blobs, objects)


def test_the_page_describes_files_that_grew_or_were_renamed(tmp_path):
    large, packets = Random(1).randbytes((8 << 20) + 700), [Random(size).randbytes(size) for size in (5, 20_000, 9)]
    with closing(LocalBox(tmp_path)) as box:
        box.buckets.create("photos")
        put_object(box, "old", large)
        first_head = box.names.row("photos", b"old").head
        file = OpenFile(box, "old").write(*packets)
        rename(box, "old", "new")

    assert read_folder(tmp_path) == ({}, {("photos", "new"): ({}, large + b"".join(packets))})
    (log,) = (tmp_path / "current").glob("*.vol")
    (meta,) = (msgspec.msgpack.decode(meta) for flags, meta, _ in read_log(log).values() if flags == 1 | 2 | 8)
    assert meta[10:] == [file.fence, first_head, 4]


def test_the_page_describes_parts_checksums_and_the_watermark(tmp_path):
    data = b"123456789"
    with closing(LocalBox(tmp_path)) as box:
        box.buckets.create("photos")
        multipart = box.multiparts.begin(Target("photos", b"name"), ADMINISTRATOR, "crc32c", composite=True)
        put_part(box, multipart, 1, data)
        complete(box, multipart, {1: data})
        last_edit = box.catalog.last_edit_number()

    (log,) = (tmp_path / "current").glob("*.vol")
    (meta,) = (msgspec.msgpack.decode(meta) for flags, meta, _ in read_log(log).values() if flags == 1 | 2 | 4)
    digest = bytes.fromhex("E3069283")
    assert meta[5:7] == [None, ["crc32c", crc32c(digest).to_bytes(4), 1]]
    assert msgspec.msgpack.decode(meta[7]) == [[1, len(data), ["crc32c", digest, 0]]]
    assert read_folder(tmp_path) == ({}, {("photos", "name"): ({}, data)})
    watermark = (tmp_path / "current/WATERMARK").read_bytes()
    assert struct.unpack_from("<QI", watermark) == (last_edit, crc32c(watermark[:8]))
    assert struct.unpack_from("=Q", watermark, 16) == (1,)


def test_the_page_describes_the_ceiling_and_the_fence(tmp_path):
    mark = Mark(Disk().create(path := tmp_path / "lock"), 1)
    mark.set_ceiling(8192)
    mark.raise_fence(77)
    ceiling, *fences = struct.unpack_from("<QQIQI", path.read_bytes(), 256)
    assert divmod(ceiling, 1 << 40) == (crc32c(struct.pack("<Q", 8192)) % (1 << 24), 8192)
    assert fences == [77, crc32c(struct.pack("<Q", 77))] * 2
