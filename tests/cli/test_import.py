"""Import from folders and single files."""

import os
import random
import resource
import subprocess
import threading
import time
from contextlib import closing

import pytest

import hayrick
from hayrick.transfer.folder_source import FolderSource, walk
from hayrick.transfer.importing import Choices, import_files
from hayrick.transfer.overlap import Readers
from hayrick.transfer.tally import Tally
from tests.cli.support import LARGE_BYTES, TIME_NS, draw, obey_permissions, times, tree
from tests.support.server import ACCESS_KEY, SECRET_KEY, Server, wait_until

TYPES = {
    "a.JPG": "image/jpeg",
    "b.heic": "image/heic",
    "c.webp": "image/webp",
    "d.avif": "image/avif",
    "x.tar.gz": "application/gzip",
    "v1.png/README": "application/octet-stream",
}


def test_paths_times_and_types_are_kept_and_only_changes_are_sent_again(sh):
    source = sh.folder / "in"
    draw(source, dict.fromkeys(TYPES, b"data"))
    assert "Imported 6 files" in sh("import", "in", "box/2026")
    found = {name: sh.stat(f"2026/{name}") for name in TYPES}
    assert {name: info.content_type for name, info in found.items()} == TYPES
    assert {info.modified_ns for info in found.values()} == {TIME_NS}

    (source / "a.JPG").write_bytes(b"DATA")
    draw(source, {"b.heic": b"longer, at the old time", "new": b""})
    assert "3 files (27 bytes), 4 unchanged" in sh("import", "in/", "box/2026/")
    assert sh.stored() == {f"2026/{name}": data for name, data in tree(source).items()}


def test_one_file_even_if_it_is_compressed_or_all_zeros(sh):
    files = draw(sh.folder, {"notes.gz": b"\x1f\x8bnot a tar", "zeros.img": bytes(10240)})
    for name in files:
        sh("import", name, "box")
    assert sh.stored() == files


def test_a_dry_run_writes_nothing(sh):
    draw(sh.folder / "in", {"a": b"a"})
    assert sh("import", "in", "box/p", "--dry-run", "--verify").startswith("p/a\nWould import 1 file")
    assert not sh.data.exists()
    sh.store({"a": b"a"}, "other")
    sh("import", "in", "box", "--dry-run")
    assert "1 unchanged" in sh("import", "in", "other", "--dry-run")
    with hayrick.open(sh.data) as store:
        assert store.buckets() == ["other"]


def test_verify_sees_what_size_and_time_hide(sh):
    files = draw(sh.folder / "in", {"good": b"same", "small": b"right", "large": b"r" * LARGE_BYTES})
    sh.store(files | {"small": b"wrong", "large": b"w" * LARGE_BYTES})
    assert sh.failures("import", "in", "box", "--verify").keys() == {"small", "large"}
    assert "3 verified" in sh("import", "in", "box", "--verify", "--resend")
    assert sh.stored() == files


def test_what_cannot_be_taken_is_named_and_the_rest_is_taken(sh):
    source, long_name = sh.folder / "in", "/".join(["n" * 250] * 5)
    draw(source, dict.fromkeys(["good", "secret", "locked/a", "caf\udce9", long_name], b"data"))
    (source / "link").symlink_to("good")
    (source / "loop").symlink_to(".")
    os.mkfifo(source / "fifo")
    (source / "secret").chmod(0)
    (source / "locked").chmod(0)
    failures = sh.failures("import", "in", "box", preexec_fn=obey_permissions)
    (source / "locked").chmod(0o700)
    expected = {
        "secret": "Permission denied",
        "locked/": "Permission denied",
        "link": "symbolic link",
        "loop": "symbolic link",
        "fifo": "FIFO",
        r"caf\xe9": "not UTF-8",
        long_name: "limit is 1024",
    }
    assert failures.keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in failures.items()), failures
    assert sh.stored() == {"good": b"data"}


@pytest.mark.parametrize("size", [10, LARGE_BYTES])
def test_a_file_that_changes_after_it_was_listed_keeps_its_old_object(sh, size):
    """In this process, because only here can the change be put between the listing and the read."""
    source, failures = sh.folder / "in", {}
    draw(source, {"busy": bytes(size)})
    sh.store({"busy": b"old"})

    class Edited(FolderSource):
        def files(self):
            for file in super().files():
                (source / "busy").write_bytes(b"x" * size)
                yield file

    tally = Tally(failures.__setitem__, print)
    with hayrick.open(sh.data) as store, closing(Readers()) as readers:
        files = Edited(walk(str(source), lambda _: False, tally), readers, tally)
        import_files(files, store.bucket("box"), "", Choices(), tally)
    assert failures == {"busy": "It changed while it was being read"}
    assert tally.copied_bytes == 0
    assert sh.stored() == {"busy": b"old"}


def test_slow_reads_overlap_and_keep_their_order():
    threads = set()

    def slow_read(number):
        time.sleep(0.002)
        threads.add(threading.get_ident())
        return -number

    with closing(Readers()) as readers:
        assert readers.map(slow_read, range(300)) == [-number for number in range(300)]
    assert len(threads) > 2


def test_a_tree_deeper_than_the_recursion_and_open_file_limits(sh):
    path = sh.folder / "in"
    try:
        for depth in range(1100):
            path.mkdir()
            if depth in (500, 1099):
                (path / "f").write_bytes(b"deep")
            path /= "d"
        limit = (resource.RLIMIT_NOFILE, (256, 256))
        failures = sh.failures("import", "in", "box", preexec_fn=lambda: resource.setrlimit(*limit))
    finally:
        subprocess.run(["rm", "-r", sh.folder / "in"], check=True)  # pytest's own cleaning recurses.
    assert list(failures) == ["d/" * 1099 + "f"]
    assert sh.stored() == {"d/" * 500 + "f": b"deep"}


def test_the_data_folder_is_never_imported(sh):
    files = draw(sh.folder, {"a": b"a"})
    assert "Leaving out hayrick-data" in sh.run("import", ".", "box")[1]
    assert sh.stored() == files
    assert "own data folder" in sh.fails("import", "hayrick-data/current", "box")


def test_the_data_folder_is_left_out_when_the_store_is_named_by_url(sh):
    keys = {"HAYRICK_ACCESS_KEY": ACCESS_KEY, "HAYRICK_SECRET_KEY": SECRET_KEY}
    with Server(sh.data) as server:
        sh.run("import", ".", "box", "--at", server.url, env=keys)
    assert list(sh.stored()) == [server.log_path.name]


def test_a_killed_import_resumes(sh):
    files = draw(sh.folder / "in", {f"{number}": b"%d" % number for number in range(6000)})
    with hayrick.open(sh.data) as store:
        bucket = store.bucket("box", create=True)
        # Its complaints fill a pipe that nobody reads, so it cannot finish before it is killed.
        last = [entry.name for entry in os.scandir(sh.folder / "in")][-1500:]
        for name in last:
            (sh.folder / "in" / name).chmod(0)
        process = sh.start("import", "in", "box", preexec_fn=obey_permissions, pipesize=4096)
        wait_until(lambda: any(bucket.list()), "the first batch is stored")
        process.kill()
        process.communicate()
        done = sum(1 for _ in bucket.list())
    assert 0 < done < len(files)
    for name in last:
        (sh.folder / "in" / name).chmod(0o600)
    out = sh("import", "in", "box")
    assert f"Imported {len(files) - done:,} files" in out and f" {done:,} unchanged" in out
    assert sh.stored() == files


def test_round_trip_through_a_server_that_is_killed(sh):
    draws = random.Random(1)
    files = {f"{number % 7}/é {number}%2F?#.jpg": draws.randbytes(draws.randrange(9000)) for number in range(2100)}
    draw(sh.folder / "in", files | {"empty": b"", "large.mov": draws.randbytes(2 * LARGE_BYTES)})
    server = Server(sh.data, workers=2)
    try:
        assert "2,102 verified" in sh("import", "in", "box", "--verify")
    finally:
        server.kill()
    with Server(sh.data):
        sh("export", "box", "out")
    assert tree(sh.folder / "out") == tree(sh.folder / "in")
    assert times(sh.folder / "out") == times(sh.folder / "in")
