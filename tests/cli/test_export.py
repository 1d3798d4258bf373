"""Export."""

import random
import resource

from tests.cli.support import LARGE_BYTES, TIME_NS, draw, times, tree
from tests.server.volumes import damage


def test_a_prefix_is_a_folder_and_only_changes_are_written_again(sh):
    sh.store({"2026/": b"", "2026/a": b"a", "2026/d/b": b"b", "2026/hollow/": b"", "20260/x": b"x"})
    out = sh.folder / "new/out"
    sh("export", "box/2026", out)
    assert times(out) == {"a": TIME_NS, "d/b": TIME_NS}
    assert (out / "hollow").is_dir()

    (out / "a").write_bytes(b"edited")
    draw(out, {"mine": b"mine", ".hayrick-export.part": b"left by a run that was killed"})
    assert "1 file (1 byte), 1 unchanged" in sh("export", "box/2026/", out)
    assert tree(out) == {"a": b"a", "d/b": b"b", "mine": b"mine"}


def test_a_prefix_with_nothing_under_it_is_an_error(sh):
    sh.store({"a": b"a"})
    assert "nothing under" in sh.fails("export", "box/typo", "out")
    assert not (sh.folder / "out").exists()


def test_names_that_are_not_paths_of_their_own_are_named(sh):
    fit = {name: name.encode() for name in ["a/b", "d", "d-x", "e\u0301", "\u00e9", "back\\slash", "A/B"]}
    unfit = ["../up", "a/../../up", f"{sh.folder}/absolute", "a//b", "a/./b", "d/1", "d/", "nul\0", "n" * 256, "full/"]
    sh.store(fit | dict.fromkeys(unfit, b"unfit"))
    for _ in range(2):
        assert sh.failures("export", "box", "out").keys() == {name.replace("\0", r"\x00") for name in unfit}
        assert tree(sh.folder / "out") == fit
    assert {path.name for path in sh.folder.iterdir()} == {"hayrick-data", "out"}


def test_links_in_the_target_are_not_followed(sh):
    outside = draw(sh.folder / "outside", {"file": b"safe"})
    out = sh.folder / "out"
    out.mkdir()
    (out / "folder").symlink_to("../outside")
    (out / "file").symlink_to("../outside/file")
    (out / ".hayrick-export.part").symlink_to("../outside/file")
    (out / "hard").hardlink_to(sh.folder / "outside/file")
    sh.store(dict.fromkeys(["folder/file", "folder/new/x", "file", "hard"], b"changed"))
    assert sh.failures("export", "box", "out").keys() == {"folder/file", "folder/new/x", "file"}
    assert tree(sh.folder / "outside") == outside
    assert (out / "hard").read_bytes() == b"changed"


def test_the_data_folder_is_never_written_into(sh):
    objects = {"hayrick-data/catalog.db": b"not a catalog", "a": b"a"}
    sh.store(objects)
    assert list(sh.failures("export", "box", ".")) == ["hayrick-data/catalog.db"]
    assert sh.stored() == objects


def test_damaged_objects_are_named_and_leave_no_file(sh):
    draws = random.Random(0)
    objects = {"large": draws.randbytes(LARGE_BYTES), "small": draws.randbytes(200), "sound": b"sound"}
    sh.store(objects)
    damage(sh.data, objects["large"][-100:-60])
    damage(sh.data, objects["small"][-100:-60])
    assert sh.failures("export", "box", "out").keys() == {"large", "small"}
    assert tree(sh.folder / "out") == {"sound": b"sound"}


def test_a_write_that_fails_halfway_leaves_the_old_file(sh):
    sh.store({"a": bytes(LARGE_BYTES)})
    old = draw(sh.folder / "out", {"a": b"old"})
    limit = (resource.RLIMIT_FSIZE, (LARGE_BYTES - 1, LARGE_BYTES - 1))
    assert "a: File too large" in sh.fails("export", "box", "out", preexec_fn=lambda: resource.setrlimit(*limit))
    assert tree(sh.folder / "out") == old
