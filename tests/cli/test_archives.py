"""Import from tars and zips."""

import gzip
import io
import random
import stat
import struct
import tarfile
import zipfile
import zlib

import pytest

from tests.cli.support import LARGE_BYTES, TIME_NS

SECONDS = 1_600_000_001


def tar_of(*members, mode="w"):
    """Each member is a name, its bytes, and any other fields."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, data, *fields in members:
            info = tarfile.TarInfo(name)
            for field, value in {"size": len(data), "mtime": SECONDS, **(fields[0] if fields else {})}.items():
                setattr(info, field, value)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(*members):
    """Names are bytes, and have no UTF-8 flag. zipfile will not write those, so stand-ins are swapped for them."""
    buffer, names = io.BytesIO(), {}
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (name, data, *fields) in enumerate(members):
            info = zipfile.ZipInfo(f"<{number}>".ljust(len(name), "_"), (2020, 9, 13, 12, 26, 40))
            names[info.filename.encode()] = name
            archive.writestr(info, data)
            for field, value in (fields[0] if fields else {}).items():  # They reach the central directory only.
                setattr(info, field, value)
    packed = buffer.getvalue()
    for stand_in, name in names.items():
        packed = packed.replace(stand_in, name)
    return packed


def extra(kind, body):
    return {"extra": struct.pack("<HH", kind, len(body)) + body}


@pytest.mark.parametrize(("name", "mode"), [("a.tar", "w"), ("a.tgz", "w:gz"), ("a.tar.bz2", "w:bz2"), ("a", "w:xz")])
def test_tar(sh, name, mode):
    exact = {"pax_headers": {"mtime": "1600000000.123456789"}}
    members = [(".", b"", {"type": tarfile.DIRTYPE}), ("./d/é.png", b"png", exact), ("./plain", b"")]
    (sh.folder / name).write_bytes(tar_of(*members, mode=mode))
    sh("import", name, "box")
    assert sh.stored() == {"d/é.png": b"png", "plain": b""}
    assert [sh.stat(name).modified_ns for name in ("d/é.png", "plain")] == [TIME_NS, SECONDS * 10**9]


def test_a_piped_tar_with_a_large_member_and_a_hard_link(sh):
    large = b"large" * (LARGE_BYTES // 5)
    link = {"type": tarfile.LNKTYPE, "linkname": "./a"}
    packed = gzip.compress(tar_of(("a", b"a"), ("large", large), ("twin", b"", link), ("z", b"z")), 1)
    assert "4 verified" in sh("import", "-", "box", "--verify", stdin=packed)
    assert "4 unchanged" in sh("import", "-", "box", stdin=packed)
    assert sh.stored() == {"a": b"a", "large": large, "twin": b"a", "z": b"z"}


def test_the_later_of_two_members_wins_on_every_run(sh):
    between = [(f"{number}", b"") for number in range(1000)]
    packed = tar_of(("near", b"old"), ("near", b"newer"), ("far", b"old"), *between, ("far", b"newer"))
    for _ in range(2):
        sh("import", "-", "box", stdin=packed)
        assert sh.stat("near").size == sh.stat("far").size == len(b"newer")


def test_unfit_tar_members_are_named(sh):
    unfit = [
        ("/etc/absolute", b"x"),
        ("../up", b"x"),
        ("a/../../up", b"x"),
        ("link", b"", {"type": tarfile.SYMTYPE, "linkname": "/etc"}),
        ("twin", b"", {"type": tarfile.LNKTYPE, "linkname": "absent"}),
        ("device", b"", {"type": tarfile.CHRTYPE}),
        ("far-future", b"x", {"mtime": 10**12}),
    ]
    failures = sh.failures("import", "-", "box/in", stdin=tar_of(*unfit, ("good", b"good")))
    assert failures.keys() == {name for name, *_ in unfit}
    assert sh.stored() == {"in/good": b"good"}


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda tar: tar[:1024], id="cut between members"),
        pytest.param(lambda tar: tar[:30_000], id="cut in a member"),
        pytest.param(lambda tar: tar[:1024] + b"junk" + tar[1028:], id="bad header"),
        pytest.param(lambda tar: tar[:1024] + bytes(512) + tar[1536:], id="zeroed header"),
        pytest.param(lambda tar: gzip.compress(tar)[:30_000], id="cut gzip"),
    ],
)
def test_a_damaged_tar_gives_what_came_before_and_fails(sh, spoil):
    (sh.folder / "a.tar").write_bytes(spoil(tar_of(("first", b"1"), ("second", random.Random(0).randbytes(60_000)))))
    assert "damaged" in sh.failures("import", "a.tar", "box")["a.tar"]
    assert sh.stored() == {"first": b"1"}


def test_the_gzip_checksum_is_checked(sh):
    packed = gzip.compress(tar_of(("a", b"sound data")), 0).replace(b"sound data", b"wrong data")
    assert "CRC" in sh.fails("import", "-", "box", stdin=packed)


def test_zip_names_and_times_from_windows_and_macos(sh):
    ntfs_ticks = (TIME_NS + 11_644_473_600 * 10**9) // 100
    (sh.folder / "a.ZIP").write_bytes(
        zip_of(
            (b"windows\\", b""),
            (b"windows\\caf\x82.jpg", b"1", extra(0x000A, struct.pack("<4xHHQQQ", 1, 24, ntfs_ticks, 0, 0))),
            ("mac/日本.jpg".encode(), b"2", extra(0x5855, struct.pack("<II", 0, SECONDS))),
            (b"__MACOSX/mac/._a.jpg", b"attributes"),
            (b"unix", b"3", extra(0x5455, struct.pack("<Bi", 1, -5))),
            (b"????", b"4", extra(0x7075, struct.pack("<BI", 1, zlib.crc32(b"????")) + "фото".encode())),
        )
    )
    sh("import", "a.ZIP", "box", env={"TZ": "UTC-2"})
    assert {name: sh.stat(name).modified_ns for name in sh.stored()} == {
        "windows/café.jpg": TIME_NS // 100 * 100,
        "mac/日本.jpg": SECONDS * 10**9,
        "unix": -5 * 10**9,
        "фото": (1_600_000_000 - 7200) * 10**9,
    }


def test_zip_encoding(sh):
    (sh.folder / "a.zip").write_bytes(zip_of(("表.txt".encode("shift_jis"), b"its second byte is a backslash")))
    sh("import", "a.zip", "box", "--zip-encoding", "shift_jis")
    assert list(sh.stored()) == ["表.txt"]


def test_unfit_zip_members_are_named(sh):
    packed = zip_of(
        (b"..\\up", b"x"),
        (b"C:\\drive", b"x"),
        (b"link", b"/etc", {"external_attr": stat.S_IFLNK << 16}),
        (b"secret", b"x", {"flag_bits": 1}),
        (b"deflate64", b"x", {"compress_type": 9}),
        (b"rotten", b"x", {"CRC": 1}),
        (b"good", b"good"),
    )
    (sh.folder / "a.zip").write_bytes(packed)
    failures = sh.failures("import", "a.zip", "box")
    assert failures.keys() == {"../up", "C:/drive", "link", "secret", "deflate64", "rotten"}
    assert "encrypted" in failures["secret"]
    assert sh.stored() == {"good": b"good"}


def test_a_cut_zip_is_an_error_and_a_document_is_not_unpacked(sh):
    packed = zip_of((b"word/document.xml", b"text"))
    (sh.folder / "cut.zip").write_bytes(packed[:-30])
    (sh.folder / "report.docx").write_bytes(packed)
    assert "damaged" in sh.fails("import", "cut.zip", "box")
    sh("import", "report.docx", "box")
    assert sh.stored() == {"report.docx": packed}
