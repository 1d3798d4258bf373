import inspect
from pathlib import Path

import msgspec

import hayrick
from hayrick.web.openapi.status import CacheStatus, DiskStatus, Status, StoreStatus, VolumeStatus
from tests.frozen.interface import lines
from tests.support.cluster import Cluster
from tests.support.memcached import Memcached

PINNED = Path(__file__).with_name("interface.txt")
HOW_TO_PIN = ".venv/bin/python -m tests.frozen.interface > tests/frozen/interface.txt"


def test_the_public_interface_is_the_pinned_one():
    pinned, present = set(PINNED.read_text().splitlines()), set(lines())
    gone, new = "\n".join(sorted(pinned - present)), "\n".join(sorted(present - pinned))
    assert not gone, f"Programs depend on:\n{gone}\nOnly if all of that still works, run: {HOW_TO_PIN}"
    assert not new, f"This would have to be kept for good:\n{new}\nIf that is meant, run: {HOW_TO_PIN}"


def test_the_package_offers_just_its_public_names():
    reachable = {name for name, value in vars(hayrick).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert set(dir(hayrick)) == set(hayrick.__all__) == reachable


def test_real_statuses_have_just_the_fields_that_are_pinned(tmp_path, postgres):
    """The pin has them from the schema. Some show only for a cluster, a cache, or a volume in trouble."""
    with Memcached() as cache:
        flags = "--cache", cache.address
        with (
            Cluster(tmp_path / "cluster", postgres.new_database(), *flags, stores=1) as cluster,
            cluster.open() as store,
        ):
            store.put(b"blob")
            store.admin.set_read_only(store.status()["volumes"][0]["id"])
            statuses = [store.status()]
    with hayrick.open(tmp_path / "box") as store:
        store.put(b"blob")
        statuses.append(store.status())
    for path in tmp_path.glob("box/current/*.vol"):
        path.unlink()
    with hayrick.open(tmp_path / "box") as store:
        statuses.append(store.status())

    msgspec.convert(statuses, list[Status])
    stores = _all("stores", statuses)
    for shape, seen in {
        Status: statuses,
        StoreStatus: stores,
        DiskStatus: _all("disks", stores),
        VolumeStatus: _all("volumes", statuses),
        CacheStatus: _all("caches", statuses),
    }.items():
        assert {field for each in seen for field in each} == set(shape.__struct_fields__), shape.__name__


def _all(field, reports):
    return [each for report in reports for each in report.get(field, ())]
