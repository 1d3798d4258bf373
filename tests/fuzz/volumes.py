"""A volume's log, index and mark, and the meta of its needles.

*Damage* is what a disk does, and must never change an answer except to `Corrupt`. A *forgery* has its checksums made
right again, as after a fault in memory. It may be believed, but must cause no crash and spoil no other needle's bytes.
"""

import shutil
import struct
from contextlib import suppress
from pathlib import Path
from random import Random
from types import SimpleNamespace

import msgspec
from crc32c import crc32c

from hayrick.checksums import Checksum
from hayrick.errors import Corrupt, Error, NotFound, unwrap
from hayrick.files import Posix
from hayrick.host import Host
from hayrick.limits import VOLUME_BYTES_DEFAULT
from hayrick.model import Attributes
from hayrick.objects import meta
from hayrick.objects.reading import FRONT, WHOLE
from hayrick.volume.address import unpack_address
from hayrick.volume.batch import Batch
from hayrick.volume.changes import Delete, Replace
from hayrick.volume.compaction import compact
from hayrick.volume.files import VolumeFiles
from hayrick.volume.needle import DATA, MAGIC, MANIFEST, TAIL, Draft, Needle
from hayrick.volume.scan import scan
from hayrick.volume.sealed import seal
from hayrick.volume.stamps import members_of, reigns
from hayrick.volume.superblock import BLOCK_BYTES, LOG_START
from hayrick.volume.volume import Volume, create_volume, read_place
from tests.fuzz.mutation import edge, rot, spoil, warp
from tests.support.machine import FakeClock

_CLUSTER_ID = bytes(16)
# The layouts of docs/format.md.
_HEADER = struct.Struct("<QIIqqIBBBB")
_KEY, _SIZE, _META_SIZE, _KIND, _SHIFT, _CODEC = 1, 2, 5, 6, 8, 9
_SLOTS_AT, _INDEX_RECORDS, _MARK_RECORD = 256, (slice(0, 108), slice(128, 236)), slice(16, 124)


class _Sample:
    """A small volume with every kind of needle, and all that each key has ever held."""

    def __init__(self, folder: Path, *, is_stamped: bool) -> None:
        random = Random(is_stamped)
        self.files = VolumeFiles(folder, 7)
        folder.mkdir()
        create_volume(host := self.new_host(random), self.files, _CLUSTER_ID)
        volume = Volume(host, self.files, _CLUSTER_ID)
        self.addresses: list[bytes] = []
        self.history: list[list[bytes | None]] = []
        for turn in range(3):
            if is_stamped:
                with volume.locked() as (view, note):
                    (batch := Batch(view.log, note.durable)).stamp(turn + 1, [1, 2], 1)
                    view.commit(batch)
            bodies = [random.randbytes(size) for size in (0, 9, 1500)] + [(MAGIC + bytes(4)) * 9]
            drafts = [Draft(body, b"\x90" * turn, chunk_shift=random.choice([9, 16])) for body in bodies]
            self.addresses += [unwrap(each).address for each in volume.append(drafts, VOLUME_BYTES_DEFAULT)]
            self.history += [[body] for body in bodies]
            if turn:
                self.history[turn].append(body := random.randbytes(70))
                self.history[turn + 3].append(None)
                changes = [Replace(self.addresses[turn], Draft(body)), Delete(self.addresses[turn + 3])]
                list(map(unwrap, volume.append(changes, VOLUME_BYTES_DEFAULT)))
            else:
                volume.checkpoint()
        self.file_id = volume.log.superblock.file_id
        self.needles: list[Needle] = list(scan(volume.log, LOG_START, volume.note().durable.length))
        self.bytes = {path: path.read_bytes() for path in (self.files.log, self.files.index, self.files.lock)}

    def new_host(self, random: Random) -> Host:
        return Host(now_ns=FakeClock().now_ns, random_bytes=random.randbytes)

    def contents(self) -> tuple[dict[Path, bytearray], bytearray, bytearray, bytearray]:
        contents = {path: bytearray(data) for path, data in self.bytes.items()}
        return contents, *contents.values()

    def lay_out(self, contents: dict[Path, bytearray]) -> None:
        shutil.rmtree(self.files.folder)
        self.files.folder.mkdir()
        for path, data in contents.items():
            path.write_bytes(data)

    def answers(self, random: Random, volume: Volume) -> list[bytes | Error | None]:
        return [_read(random, volume, address) for address in self.addresses]

    def check_damaged(self, random: Random, contents: dict[Path, bytearray], may_be_lost: set[int]) -> str:
        self.lay_out(contents)
        volume = Volume(host := self.new_host(random), self.files, _CLUSTER_ID)
        for step in range(2):
            if step:
                list(compact(host, volume))
            for key, found in enumerate(self.answers(random, volume)):
                is_lost = isinstance(found, Corrupt) and key in may_be_lost
                assert is_lost or found == self.history[key][-1], (key, found)
        address = unwrap(volume.append([Draft(b"new")], VOLUME_BYTES_DEFAULT)[0]).address
        assert unpack_address(address)[1] == len(self.addresses) and _read(random, volume, address) == b"new"
        return "damaged"

    def check_forged(self, random: Random, contents: dict[Path, bytearray], forged: bytes | None = None) -> str:
        self.lay_out(contents)
        with suppress(Error):
            volume = Volume(host := self.new_host(random), self.files, _CLUSTER_ID)
            members_of(volume.log, (position := volume.note().durable).totals)
            list(reigns(volume.log, position))
            for step in range(2):
                if step:
                    volume.append([Draft(b"new"), Delete(self.addresses[0])], VOLUME_BYTES_DEFAULT)
                    list(compact(host, volume))
                for key, found in enumerate(self.answers(random, volume)):
                    assert not isinstance(found, bytes) or found in (*self.history[key], forged), (key, found)
        return "forged"


def _read(random: Random, volume: Volume, address: bytes) -> bytes | Error | None:
    _, key, cookie = unpack_address(address)
    try:
        needle = read_place(volume.locate(key), key, cookie, random.choice([WHOLE, FRONT, 48]), True)
        cut = random.randint(0, needle.size)
        return bytes(needle.data()) if cut % 2 else bytes(needle.read(0, cut)) + needle.read(cut, needle.size)
    except NotFound:
        return None
    except Error as error:
        return error.with_traceback(None)


def _number(random: Random, bits: int, old: int) -> int:
    """Never between 2**12 and 2**38 but for the top of 32 bits. So many keys or bytes can be, and take their time."""
    while 1 << 12 < (number := edge(random, bits, old)) <= 1 << 38 and abs(number - old) > 8:
        if (1 << 32) - 8 <= number < 1 << 32 and bits == 32:
            break
    return number


def _with_a_number(random: Random, data: bytes, offsets: range) -> bytes:
    at, size = random.choice(offsets), offsets.step
    new = _number(random, 8 * size, int.from_bytes(data[at : at + size], "little"))
    return data[:at] + new.to_bytes(size, "little") + data[at + size :]


def _forge_needle(random: Random, sample: _Sample, log: bytearray) -> bytes:
    """Gives the data that the forged needle claims."""
    kind = random.choice(sample.needles).kind if random.random() < 0.5 else random.choice([2, 3])
    old = random.choice([each for each in sample.needles if each.kind == kind])
    fields, data = list(_HEADER.unpack_from(log, old.offset + 8)), bytes(old.data())
    way = random.choice(["header", "length", "numbers" if data else "header"])
    if way == "length":
        data = data[: random.randint(0, len(data))] + bytes(random.choice([0, 0, 1, 8]))
    elif way == "numbers":
        is_commit, is_stamp = kind == 3, kind == 5
        places = [range(0, 72, 8), range(72, len(data), 4)] if is_commit else [range(0, len(data), 4 + 4 * is_stamp)]
        data = _with_a_number(random, data, random.choice(places))[: len(data)]
    fields[_SIZE] = len(data)
    if way == "header":
        at = random.choice([_KEY, _KEY, _SIZE, _SIZE, _META_SIZE, _KIND, _KIND, _KIND + 1, _SHIFT, _CODEC, 3, 4])
        bits = 63 if at in (3, 4) else 8 if at >= _KIND else 32
        is_other_kind = at == _KIND and kind != DATA  # What blobs hold would pass for runs of billions of keys.
        fields[at] = random.randrange(7) if is_other_kind else 4 if at == _KIND else _number(random, bits, fields[at])
        if at == _SIZE and random.random() < 0.5:
            fields[_SHIFT] = 40  # So that the table of checksums stays small.
    step = 1 << min(fields[_SHIFT], 32)
    table = b"".join(crc32c(data[at : at + step]).to_bytes(4, "little") for at in range(0, len(data), step))
    record = MAGIC + bytes(4) + _HEADER.pack(*fields) + bytes(old.meta) + table + data
    log[old.offset : old.offset + len(record)] = record
    front_end = old.offset + 48 + fields[_META_SIZE] + 4 * -(-fields[_SIZE] >> fields[_SHIFT])
    crc = crc32c(log[old.offset + 8 : front_end], (sample.file_id + old.offset) % 4_294_967_291)
    log[old.offset + 4 : old.offset + 8] = crc.to_bytes(4, "little")
    return bytes(log[front_end : front_end + fields[_SIZE]])


def _samples(folder: Path) -> list[_Sample]:
    return [_Sample(folder / str(each), is_stamped=each) for each in (False, True)]


def needles(folder: Path):
    samples = _samples(folder)

    def trial(random: Random) -> str:
        sample = random.choice(samples)
        contents, log, _, mark = sample.contents()
        if random.random() < 0.8:
            del contents[sample.files.index]
        if random.random() < 0.4:
            near = random.choice([0, BLOCK_BYTES, *(each.offset for each in sample.needles)])
            block_end = min(len(log), near - near % BLOCK_BYTES + BLOCK_BYTES)
            hit = rot(random, log, near, block_end if random.random() < 0.5 else min(near + 64, block_end))
            touched = [each for each in sample.needles if hit.start < each.end and each.offset < hit.stop]
            return sample.check_damaged(random, contents, {each.key for each in touched if each.kind == DATA})
        if random.random() < 0.3:
            mark.clear()
        if random.random() < 0.1:
            block = bytes(log[: BLOCK_BYTES - 4])
            log[:BLOCK_BYTES] = seal(_with_a_number(random, block, range(8, 52, 4)))
            return sample.check_forged(random, contents)
        forged = _forge_needle(random, sample, log)
        if random.random() < 0.2:
            del log[random.randrange(len(log)) :]
        return sample.check_forged(random, contents, forged)

    return trial


def indexes(folder: Path):
    samples = _samples(folder)

    def trial(random: Random) -> str:
        sample = random.choice(samples)
        contents, _, index, mark = sample.contents()
        way = random.choice(["index", "mark", "length", "slot", "position"])
        if way == "index":
            rot(random, index, 0, _SLOTS_AT + 8 * len(sample.addresses))
        elif way == "mark":
            rot(random, mark, *random.choice([(0, 124), (256, 288)]))
        elif way == "length":
            file = random.choice([index, mark])
            file[random.randrange(400) :] = bytes(random.choice([0, 0, 5000]))
        elif way == "slot":
            key, other = random.randrange(len(sample.addresses)), random.choice(sample.needles)
            slot = edge(random, 35, other.offset // 8) << 29 | edge(random, 12, other.length // 8) << 17
            struct.pack_into("=Q", index, _SLOTS_AT + 8 * key, slot + (sample.file_id - key - slot) % 131_063)
        else:
            file, record = random.choice([(mark, _MARK_RECORD), *((index, each) for each in _INDEX_RECORDS)])
            file[record] = seal(_with_a_number(random, bytes(file[record][:-4]), range(24, 104, 8)))
            if record == _INDEX_RECORDS[0]:  # It counts only when the other is stale.
                index[_INDEX_RECORDS[1].start] = 0
        if way in ("slot", "position"):
            return sample.check_forged(random, contents)
        return sample.check_damaged(random, contents, set())

    return trial


def metas(_: Path):
    manifest, checksum = meta.pack_manifest([(bytes(20), 5)] * 2), Checksum("crc32", bytes(4))
    photo = meta.PhotoMeta(4, 3, 90, (meta.ListedSize("small", 1, 2, 2, 1),))
    attributes = Attributes("a/b", {"k": "v"}, {"expires": "0"}, 5)
    head = meta.HeadMeta("bucket", b"name", 1, "e", attributes, 5, checksum, b"\x90", Posix("me"), manifest, 1)

    def entries(flags: int):
        return lambda packed: meta.entries_of(SimpleNamespace(flags=flags, meta=packed, data=lambda _: packed))

    readers = [
        (meta.blob_meta, meta.BlobMeta("a/b", {"expires": "0"}, photo, 1, "small")),
        (meta.decode_head_meta, head),
        (meta.decode_size_meta, meta.SizeMeta("bucket", b"name", bytes(20), "small", "e", "a/b", {})),
        (meta.decode_parts, [meta.PartMeta(1, 5, checksum), meta.PartMeta(2, 1, None)]),
        (entries(TAIL), head),
        (entries(MANIFEST), head),
    ]

    def trial(random: Random) -> str:
        read, value = random.choice(readers)
        packed = meta.encode_meta(value)
        if random.random() < 0.3:
            packed = spoil(random, packed)
        else:
            packed = meta.encode_meta(warp(random, msgspec.msgpack.decode(packed)))
        try:
            read(packed)
        except Corrupt:
            return "refused"
        return "accepted"

    return trial
