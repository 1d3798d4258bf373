"""The CPU time of a cluster's planners and reports, with 1,000 simulated stores and with a tenth of everything."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from bench.run import Run, require
from bench.simulation import EPOCH, RUN, ZONES, IdleCrew, Simulation, disk_of
from bench.table import MILLISECONDS, Row, Target, compared, cpu_seconds
from hayrick.catalog.edits import ChangeRecord
from hayrick.cluster import planning
from hayrick.cluster.balancing import plan_balance
from hayrick.cluster.census import Census
from hayrick.cluster.leader import Leader
from hayrick.cluster.maps import Maps
from hayrick.cluster.placing import Room, plan_moves, plan_new_volumes, plan_repairs, plan_resync
from hayrick.cluster.registration import register
from hayrick.cluster.safe_mode import SafeMode
from hayrick.cluster.status import status
from hayrick.cluster.survey import Survey, take_survey
from hayrick.cluster.term import Term
from hayrick.errors import unwrap
from hayrick.metrics.exposition import exposition
from hayrick.metrics.gauges import gauges_of
from hayrick.metrics.work import SYNCS
from hayrick.node.hello import DiskHello, Hello
from hayrick.node.messages import Heartbeat

# Ten times the work is 12x at n log n and 100x if quadratic. The larger also falls out of the processor's caches.
_NOT_QUADRATIC = Target("at most", 25)

Work = Callable[[], object]  # What it gives must be true, or it found nothing to do.


def rows(run: Run) -> Iterator[Row]:
    stores, volumes = run.pick((1000, 200_000), quick=(150, 3000))
    with ExitStack() as stack:
        large, small = (Simulation(run.memory / str(part), stores // part, volumes // part) for part in (1, 10))
        for each in large, small:
            stack.enter_context(closing(each.catalog))
        for cases in _planners, _reports:
            for (name, on_large), (_, on_small) in zip(cases(large), cases(small), strict=True):
                with_many, with_few = ([_cpu_ms(name, each, run.pick(0.5, quick=0))] for each in (on_large, on_small))
                work = f"CPU time, {stores:,} stores and {volumes:,} volumes: {name} (pairs: only 1)"
                yield compared(work, with_many, "a tenth", with_few, _NOT_QUADRATIC, MILLISECONDS)


def _cpu_ms(name: str, work: Work, spent_s_min: float) -> float:
    """What is quick is repeated."""
    calls, spent_s = 0, 0.0
    while not calls or spent_s < spent_s_min:
        calls, spent_s = calls + 1, spent_s + cpu_seconds(lambda: require(work(), f"{name} came to nothing"))
    return 1000 * spent_s / calls


def _planners(world: Simulation) -> Iterator[tuple[str, Work]]:
    def on(survey: Survey, plan: Callable[[Survey], object]) -> Work:
        return lambda: plan(replace(survey))  # A copy, which has worked nothing out yet.

    def repairs(survey: Survey) -> object:
        return list(plan_repairs(survey, Room(survey), (), {}))

    def moves(survey: Survey) -> object:
        return list(plan_moves(survey, Room(survey), (), {}))

    def upkeep(survey: Survey) -> object:
        tasks, _ = planning.plan_upkeep(survey, planning.situation(survey, world.host.now_ns(), *records))
        return {task.kind for task in tasks} == {"compact", "scrub"}

    catalog, zone, tenth = world.catalog, world.stores_in(ZONES[0]), len(world.cluster.stores) // 10
    records = catalog.policy(), catalog.verified_ns(), catalog.tasks()
    yield "repair after a store's death", on(world.survey(dead=zone[:1]), repairs)
    yield "repair, with one store left in a zone", on(world.survey(dead=zone[1:]), repairs)
    cramped = world.survey(dead=zone[:tenth], added=ZONES[0], is_cramped=True)
    yield "repair of a tenth of the stores, with room on only one", on(cramped, repairs)
    yield "drain of a zone, but for one store", on(world.survey(draining=zone[1:]), moves)
    yield "resync of a store", on(world.survey(), partial(plan_resync, store_id=zone[0]))
    yield "balance, with a tenth more stores", on(world.survey(added=(ZONES * tenth)[:tenth]), plan_balance)
    yield "balance, with those all in one zone", on(world.survey(added=ZONES[0] * tenth), plan_balance)
    yield "compaction, expiry and scrub", on(world.survey(), upkeep)
    yield "placing the first volumes", on(world.empty(), lambda survey: list(plan_new_volumes(survey, ())))


def _reports(world: Simulation) -> Iterator[tuple[str, Work]]:
    host, catalog, maps, links, cluster = world.host, world.catalog, world.maps, world.links, world.cluster
    term, volume_ids = Term(host, catalog, maps, links, EPOCH), catalog.volume_ids()

    def change_map() -> object:
        term.commit([ChangeRecord(volume_ids[0], {"is_read_only": True})])
        return maps.last.open_volumes and maps.last.version > cluster.version

    def register_all() -> object:
        for store in cluster.stores.values():
            disk = DiskHello("/data", catalog.cluster_id.hex(), disk_of(store.id), has_volumes=True)
            welcome = register(host, catalog, cluster, links, Hello(store.url, store.machine, store.zone, RUN, [disk]))
            require(welcome.disks == [disk.id], f"{store.url} was turned away")
        return True

    def hear_all(census: Census) -> Census:
        for store in cluster.stores.values():
            census.take(store.id, unwrap(links.ask(store.url, Heartbeat(), 0)))
        return census

    def step() -> object:
        Leader(term, crew := IdleCrew(), lambda commit: [], takes_over=True).step()
        return ("create",) in crew.started  # The last thing that a step sees to.

    def report() -> dict[str, object]:
        return status(catalog, take_survey(maps.last, links), volume_ids, host.now_ns()) | {"caches": []}

    yield "loading the map", lambda: len(Maps(host, catalog).refresh().placements) == len(volume_ids)
    yield "one change to the map", change_map
    yield "every store registers", register_all
    yield "every store's first heartbeat", lambda: hear_all(Census())
    hear_all(term.census)
    yield "a survey of all volumes", lambda: len(term.census.survey(cluster).copies) == len(volume_ids)
    yield "a survey of one volume", lambda: term.census.survey_of(cluster, volume_ids[0]).disks
    lacking = world.survey()
    lacking.reports.popitem()
    yield "safe mode's look", lambda: SafeMode(takes_over=False).waits_for(replace(lacking), volume_ids, set(), 0)
    yield "a whole step of the leader", step
    yield "status, with its survey", lambda: report()["volumes_short_of_copies"] == 0
    known, syncs = report(), {store.url: SYNCS.totals() for store in cluster.stores.values()}
    yield "metrics, from that status", lambda: exposition(gauges_of(known, catalog.tasks()), syncs)
