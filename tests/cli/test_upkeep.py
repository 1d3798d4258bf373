"""compact, scrub, tasks, fsck, rebuild, bucket, times to live and a full disk."""

import json
import random
import re
import time

import hayrick
from hayrick.limits import KiB, MiB
from tests.cli.support import LARGE_BYTES, draw
from tests.server.volumes import damage, small_disk, volume_bytes
from tests.support.server import Server, wait_until


def test_compact_scrub_tasks_and_status(sh):
    sh.store({"kept": b"kept", "junk": bytes(2 * MiB)})
    sh("rm", "box/junk")
    shown = sh.on_terminal("compact", "--rate", "4MiB")
    assert "Compacting" in shown and "Reclaimed 2 MiB." in shown and volume_bytes(sh.data) < MiB
    assert sh("compact") == "There is nothing to reclaim.\n"
    assert sh("scrub", "--rate", "unlimited").endswith("Found no damage.\n")
    assert re.fullmatch(r"Task.*\nscrub .* done .*Verified.*\ncompact .* done .*Reclaimed.*\n", sh("tasks"))
    rates = [(task["kind"], task["bytes_per_s"]) for task in json.loads(sh("tasks", "--json"))]
    assert rates == [("scrub", 0), ("compact", 4 * MiB)]
    volume_row = r"[0-9a-f]{16} +writable +\d+ bytes +0 bytes +[\d.]+ [MG]iB"  # Volumes shrink to fit the disk.
    assert re.search(rf"Damage +none known\n.*\n{volume_row}", sh("status"), re.DOTALL)
    assert "not a size" in sh.fails("compact", "--rate", "fast")


def test_a_task_outlives_its_command_and_serve_keeps_its_policy(sh):
    sh.store({str(n): bytes(64 * KiB) for n in range(256)})
    flags = ["--compact-at", "40%", "--erase-within", "2d", "--scrub-every", "never", "--task-rate", "64KiB"]
    with Server(sh.data, *flags), sh.start("scrub") as waiting:
        try:
            wait_until(lambda: "running" in sh("tasks"), "the scrub runs")
        finally:
            waiting.terminate()
    with Server(sh.data, "--compact-at", "50%"):
        assert re.search(r"scrub .* running .* \d+% of 16.* MiB, at up to 64 KiB/s", sh("tasks"))
        policy = "1 unfinished Compact at 50% garbage Erase within 2 days Scrub every never Task rate 64 KiB/s"
        assert policy in " ".join(sh("status").split())


def test_damage_from_finding_it_to_forgetting_it(sh):
    sh.store({"sound": b"sound", "rots\x1b": b"an object that rots"})
    blob_id = sh("put", "-", stdin=b"a blob that rots").strip()
    damage(sh.data, b"an object that rots")
    damage(sh.data, b"a blob that rots")
    assert "hayrick fsck" in sh.run("scrub", status=1)[1]
    out, _ = sh.run("fsck", "--repair", status=1)
    assert all(part in out for part in (blob_id, r"box/rots\x1b", "Found 2 problems", "fsck --forget"))
    report = json.loads(sh.run("fsck", "--json", status=1)[0])
    assert not report["ok"] and {each.get("id") or each["name"] for each in report["findings"]} == {blob_id, "rots\x1b"}
    out = sh("fsck", "--forget")
    assert out.count("Forgotten.") == 2 and "Nothing is wrong now." in out
    assert len(list(sh.data.glob("current/*.damaged"))) == 2
    assert sh("fsck").endswith("Nothing is wrong.\n") and sh.stored() == {"sound": b"sound"}


def test_volumes_without_a_catalog_are_refused_until_they_are_rebuilt(sh):
    sh.store({"a": b"1", "empty": b""})
    draw(sh.folder / "in", {"b": b"2"})
    (sh.data / "catalog.db").unlink()
    (sh.data / "current" / "VERSION").unlink()
    for words in (
        "serve --listen 127.0.0.1:0",
        "ls",
        "put - box/b",
        "import in box",
        "import -n in box",
        "fsck",
        "bench",
    ):
        assert f"`hayrick rebuild {sh.data}`" in sh.fails(*words.split())
    out = sh("rebuild", "hayrick-data")
    assert all(part in out for part in ("2 names", "1 bucket", "private", "Users, settings", "empty buckets"))
    assert "tags and ACLs, and unfinished multipart uploads" in out
    assert sh.stored() == {"a": b"1", "empty": b""}


def test_rebuild_says_where_a_damaged_catalog_went_and_what_it_could_not_read(sh):
    sh.store({"a": b"1"})
    (sh.data / "catalog.db").write_bytes(b"not a database" * 1000)
    (sh.data / "current" / "00000000000000aa.vol").write_bytes(b"not a volume" * 1000)
    out, err = sh.run("rebuild", "hayrick-data", status=1)
    (old,) = sh.data.glob("catalog-*.old")
    assert str(old) in out and "00000000000000aa" in err
    assert sh.stored() == {"a": b"1"}


def test_buckets_and_times_to_live(sh):
    def hours(name):
        expires_ns = sh.stat(name).expires_ns
        return expires_ns and round((expires_ns - time.time_ns()) / 3600e9)

    sh("bucket", "create", "box")
    assert "after 3 hours" in sh("bucket", "ttl", "box", "3h")
    draw(sh.folder / "in", {"small": b"x", "large": bytes(LARGE_BYTES)})
    sh("import", "in", "box", "--ttl", "1h")
    sh("put", "-", "box/default")
    sh("put", "-", "box/exempt", "--ttl", "never")
    assert list(map(hours, ["small", "large", "default", "exempt"])) == [1, 1, 3, None]
    assert "no such blob" in sh.fails("get", sh("put", "-", "--ttl", "1ms").strip())
    assert "never expire" in sh("bucket", "ttl", "box", "never")
    assert "not empty" in sh.fails("bucket", "delete", "box")
    with hayrick.open(sh.data) as store:
        store.bucket("spare", create=True)
    sh("bucket", "delete", "spare")
    assert sh("bucket", "list") == "box\n"


def test_a_full_disk_ends_an_import_with_one_message(sh):
    draw(sh.folder / "in", {str(n): random.randbytes(40 * KiB) for n in range(1000)})
    with small_disk(sh.data, 24 * MiB):
        assert "reclaimable" in sh.fails("import", "in", "box")
        assert 0 < len(sh.stored()) < 1000
