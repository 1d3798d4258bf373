"""The protocol's passages. Each sets its stage, yields, and then plays the part in which faults strike."""

from collections.abc import Callable, Iterator

from hayrick.errors import Unavailable
from hayrick.node.messages import Append, Erase
from tests.stamps.cluster import DEAD_AFTER_S, Cluster

Scene = Callable[[Cluster], Iterator[None]]


def leave_unacknowledged_delete(cluster: Cluster) -> bytes:
    """Only the primary has it, and is then killed. Gives the blob, which the others will go on serving."""
    primary, *others = cluster.stores
    address = cluster.ledger.live()[-1]
    for store in others:
        store.is_cut_off = True
    erase = Erase(address, False, None, False)
    (failure,) = primary.ask(Append(primary.disk, cluster.volume, cluster.placement().stamp, [erase]))
    assert type(failure.error()) is Unavailable
    for store in others:
        store.is_cut_off = False
    primary.kill()
    return address


def _write_between_steps(cluster: Cluster, rounds: int = 2) -> None:
    for _ in range(rounds):
        cluster.step()
        cluster.ledger.write_each_kind()


def writing(cluster: Cluster) -> Iterator[None]:
    cluster.populate()
    yield
    cluster.ledger.write_each_kind()


def losing_a_follower(cluster: Cluster) -> Iterator[None]:
    cluster.populate().stores[1].kill()
    yield
    cluster.ledger.write_each_kind()


def losing_the_primary_between_its_followers(cluster: Cluster) -> Iterator[None]:
    """The new primary must first be levelled to the other follower."""
    primary, short, _ = cluster.populate().stores
    address = cluster.ledger.live()[-1]
    cluster.ledger.allowed[address].add(None)
    short.is_cut_off = True
    primary.ask(Append(primary.disk, cluster.volume, cluster.placement().stamp, [Erase(address, False, None, False)]))
    short.is_cut_off = False
    primary.kill()
    yield
    cluster.ledger.write_each_kind()


def catching_up(cluster: Cluster) -> Iterator[None]:
    (stale := cluster.populate().stores[2]).kill()
    _write_between_steps(cluster)
    stale.start()
    yield
    _write_between_steps(cluster)


def cutting_back(cluster: Cluster) -> Iterator[None]:
    leave_unacknowledged_delete(cluster.populate())
    cluster.settle()
    assert not cluster.ledger.write_each_kind()
    cluster.stores[0].start()
    yield


def repairing(cluster: Cluster) -> Iterator[None]:
    cluster.populate().stores[1].kill()
    cluster.add_store()
    cluster.step()
    cluster.step()
    cluster.step()
    cluster.clock.advance(DEAD_AFTER_S)
    yield
    _write_between_steps(cluster)


def moving_the_primary(cluster: Cluster) -> Iterator[None]:
    target = cluster.populate().add_store()
    cluster.settle()
    cluster.queue_copy(target, cluster.stores[0])
    yield
    _write_between_steps(cluster)


def resyncing(cluster: Cluster) -> Iterator[None]:
    cluster.populate().queue_copy(cluster.stores[0])
    yield
    _write_between_steps(cluster)


def compacting(cluster: Cluster) -> Iterator[None]:
    cluster.populate().queue("compact")
    yield
    _write_between_steps(cluster, 3)


def creating_a_volume(cluster: Cluster) -> Iterator[None]:
    cluster.populate().add_store()
    yield
    cluster.step_until(lambda: len(cluster.gateway.maps.refresh().placements) > 1)
    cluster.ledger.write_each_kind()


SCENES: list[Scene] = [
    writing,
    losing_a_follower,
    losing_the_primary_between_its_followers,
    catching_up,
    cutting_back,
    repairing,
    moving_the_primary,
    resyncing,
    compacting,
    creating_a_volume,
]
