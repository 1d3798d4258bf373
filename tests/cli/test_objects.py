"""put, get, ls and rm."""

import json
import random

import hayrick
from tests.cli.support import LARGE_BYTES, TIME_NS, draw, tree
from tests.server.volumes import damage

NAMES = {"2026/a.jpg": b"a", "2026/trip/b.jpg": b"bb", "20260/x": b"x", "top": b"top"}


def test_a_blob_goes_in_comes_out_and_is_deleted(sh):
    blob_id = sh("put", "-", stdin=b"\xff\x00bytes").strip()
    assert sh("get", blob_id).encode(errors="surrogateescape") == b"\xff\x00bytes"
    sh("rm", blob_id)
    assert blob_id in sh.fails("rm", blob_id)


def test_put_takes_the_files_name_for_a_bucket_or_a_folder(sh):
    draw(sh.folder, {"in/cat.webp": b"cat"})
    assert sh("put", "in/cat.webp", "box") == "box/cat.webp\n"
    sh("put", "in/cat.webp", "box/pets/")
    sh("put", "in/cat.webp", "box/tom", "--content-type", "image/x-cat")
    assert sh.stored() == {"cat.webp": b"cat", "pets/cat.webp": b"cat", "tom": b"cat"}
    assert [sh.stat(name).content_type for name in ("cat.webp", "tom")] == ["image/webp", "image/x-cat"]


def test_get_into_a_folder_keeps_an_old_files_permissions(sh):
    sh.store({"deep/a": b"new"})
    draw(sh.folder, {"out/a": b"old"})
    (sh.folder / "out/a").chmod(0o600)
    sh("get", "box/deep/a", "out")
    assert tree(sh.folder / "out") == {"a": b"new"}
    assert (sh.folder / "out/a").stat().st_mode & 0o777 == 0o600
    assert sh("get", "box/deep/a", "/dev/stdout") == "new"


def test_a_get_that_fails_halfway_leaves_the_old_file(sh):
    data = random.Random(0).randbytes(LARGE_BYTES)
    sh.store({"big": data})
    damage(sh.data, data[-100:-60])
    draw(sh.folder, {"out/big": b"old"})
    sh.fails("get", "box/big", "out/big")
    assert tree(sh.folder / "out") == {"big": b"old"}


def test_ls_shows_one_level_unless_recursive(sh):
    sh.store(NAMES)
    assert sh("ls") == "box\n"
    assert sh("ls", "box").split() == ["2026/", "20260/", "top"]
    assert sh("ls", "box/2026").split() == ["2026/a.jpg", "2026/trip/"]
    assert sh("ls", "-r", "box/20").split() == ["2026/a.jpg", "2026/trip/b.jpg", "20260/x"]
    assert "nothing under box/9" in sh.fails("ls", "box/9")


def test_ls_long_and_json(sh):
    sh.store(NAMES)
    assert sh("ls", "-l", "box/top", env={"TZ": "UTC"}).split() == ["3", "2020-09-13", "12:26:40", "top"]
    file, folder = json.loads(sh("ls", "--json", "box/2026/"))
    assert (file["name"], file["size"], file["modified_ns"]) == ("2026/a.jpg", 1, TIME_NS)
    assert folder == {"name": "2026/trip/", "is_prefix": True}


def test_rm_reports_what_is_missing_and_does_the_rest(sh):
    sh.store(NAMES)
    failures = sh.failures("rm", "box/gone", "box/top", "box/2026", "box")
    assert list(failures) == ["box/gone", "box/2026", "box"]
    assert "--recursive" in failures["box/2026"]
    assert sh.stored().keys() == NAMES.keys() - {"top"}


def test_rm_recursive_takes_a_folder_and_not_its_lookalike(sh):
    sh.store(NAMES | {f"2026/many/{number}": b"" for number in range(1100)})
    assert "1,102 objects" in sh("rm", "--recursive", "box/2026")
    assert list(sh.stored()) == ["20260/x", "top"]
    sh("rm", "-r", "box")
    with hayrick.open(sh.data) as store:
        assert not any(store.bucket("box").list())
