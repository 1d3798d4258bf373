"""Operations, tasks and faults in an order that a seed draws."""

from pathlib import Path

import pytest

from tests.stamps.cluster import DEAD_AFTER_S, FIRST_SEED, Cluster
from tests.stamps.store import Store
from tests.stamps.strikes import DISK_FAULTS, sample
from tests.support.fake_disk import Fault

_MOVES = 60


def _revive(cluster: Cluster, store: Store) -> None:
    store.is_cut_off = False
    if not store.is_up:
        store.cut_power() if store.machine.drive.is_off or cluster.random.random() < 0.5 else store.kill()
        store.start()


def _make_a_move(cluster: Cluster) -> None:
    random, ledger = cluster.random, cluster.ledger
    store, other = random.sample(cluster.stores, 2)
    weights = {"put": 4, "delete": 2, "replace": 3, "step": 6, "revive": 6, "fault": 4, "cut off": 1, "leader": 2}
    weights |= {"compact": 1, "scrub": 1, "move": 1, "resync": 1, "wait": 0.5}
    match random.choices(list(weights), list(weights.values()))[0]:
        case "put":
            ledger.put()
        case "delete" if ledger.live()[3:]:
            ledger.delete(random.choice(list(ledger.allowed)))
        case "replace":
            ledger.replace(random.choice(list(ledger.allowed)))
        case "revive":
            _revive(cluster, store)
            _revive(cluster, other)
        case "fault":
            store.machine.drive.plan(random.choice((*DISK_FAULTS, Fault.DEATH_AFTER)), random.randrange(20))
        case "cut off":
            store.is_cut_off = True
        case "leader":
            cluster.leader.plan(cluster.leader.die, random.randrange(20))
        case "compact" | "scrub" as kind:
            cluster.queue(kind)
        case "move":
            cluster.queue_copy(store, other)
        case "resync":
            cluster.queue_copy(store)
        case "wait":
            cluster.step(DEAD_AFTER_S)
    cluster.step()


@pytest.mark.timeout(0)
def test_any_schedule_leaves_all_intact(tmp_path: Path) -> None:
    def keep_a_leader() -> None:
        cluster.check()
        if not cluster.leader.is_up:
            cluster.restart_leader()

    for seed in sample(range(FIRST_SEED, FIRST_SEED + 100), 2):
        with Cluster(tmp_path, seed) as cluster:
            cluster.set_mode(volume_bytes=128 << 10)
            cluster.populate(4).after_each_step = keep_a_leader
            for _ in range(_MOVES):
                _make_a_move(cluster)
            cluster.leader.cancel_plans()
            for store in cluster.stores:
                store.machine.drive.cancel_plans()
                _revive(cluster, store)
            cluster.check_healed()
