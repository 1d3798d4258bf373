"""The parts that go by a clock, in this process."""

import asyncio
import random
import threading
from time import monotonic

import pytest

from hayrick.errors import Unavailable
from hayrick.metrics import requests, traffic
from hayrick.metrics.cells import Notice
from hayrick.metrics.gauges import single
from hayrick.metrics.histogram import SECONDS
from hayrick.metrics.lookout import Lookout
from hayrick.web import scrapers


@pytest.fixture
def meters(monkeypatch):
    """Those of two workers."""
    monkeypatch.setattr(traffic, "_HISTORY", Notice(len(traffic._HISTORY._memory)))
    monkeypatch.setattr(requests.TABLE, "own", None)
    monkeypatch.setattr(requests.TABLE, "_rows", [])
    requests.TABLE.share(2)
    return [requests.TABLE.take(row) or requests.meters() for row in range(2)]


def test_a_sample_has_the_users_requests_of_all_workers(meters, monkeypatch):
    monkeypatch.setattr(requests, "monotonic", lambda: 100.0)
    sampler, (one, other) = traffic.Sampler(0), meters
    assert traffic.recent() == []
    for _ in range(96):
        one["blobs", "read"].answer(200, 100 - 0.00002, 10)
        one["console", "read"].answer(500, 90, 999)
        other["admin", "read"].answer(200, 90, 999)
    for status in 200, 204, 404, 503:
        other["s3", "delete"].answer(status, 100 - 0.3, 0)
    other["s3", "write"].receive(500)
    sampler.step(2)
    sampler.step(3)

    busy, idle = traffic.recent()
    assert idle.end_s - busy.end_s == 1  # Whatever the wall clock does.
    assert busy[1:6] == (48, 2, 0.5, 250, 480)
    assert 0 < busy.p50_s < 0.0001 and 0.25 < busy.p99_s < 0.5
    assert idle[1:] == (0, 0, 0, 0, 0, None, None)


@pytest.mark.parametrize("count", [0, 1, 5, 200])
def test_a_batch_counts_as_its_answers_would_singly(meters, monkeypatch, count):
    monkeypatch.setattr(requests, "monotonic", lambda: 0.0)
    dice, durations_s = random.Random(count), [0, *SECONDS, *(1.5 * bound for bound in SECONDS)]
    answers = [(dice.choice([200, 206, 507]), -dice.choice(durations_s), at, 2 * at) for at in range(count)]
    together, singly = meters[0]["blobs", "read"], meters[0]["s3", "read"]

    together.answer_batch(iter(answers))
    for status, began_s, received, sent in answers:
        singly.receive(received)
        singly.answer(status, began_s, sent)

    cells = dict(requests.by_kind(requests.TABLE.totals()))
    published = slice(requests.RECEIVED, None)  # The cell before is folded into these.
    assert cells["blobs", "read"][published] == pytest.approx(cells["s3", "read"][published])
    assert sum(requests.DURATION.counts(cells["blobs", "read"])) == count


def test_samples_come_soon_and_are_kept_for_an_hour(meters):
    sampler = traffic.Sampler(0)
    for tick in range(61):
        sampler.step(tick / 2)
    assert len(traffic.recent()) == 10 + 2
    for now_s in range(30, 3700, 5):
        meters[0]["blobs", "read"].answer(200, monotonic(), 0)
        sampler.step(now_s)
    assert [sample.reads_per_s for sample in traffic.recent()] == [0.2] * 360


class Watched:
    def __init__(self, volume_count):
        self.now_s, self.looks, self.volume_count = 1.0, 0, volume_count
        self.lookout = Lookout(lambda: self.now_s)

    def look(self):
        self.looks += 1
        return [single("looks", "", self.looks), single("age", "", 5, is_an_age=True)], self.volume_count

    def scrape(self, after_s, look=None, wait_s=30):
        self.now_s += after_s
        self.lookout.begin(look or self.look)
        return {gauge.name: gauge.series[0][1] for gauge in self.lookout.gauges(wait_s)}


@pytest.mark.parametrize(("volume_count", "looks"), [(100, 8), (3000, 4), (1_000_000, 2)])
def test_the_more_volumes_the_fewer_looks(volume_count, looks):
    watched = Watched(volume_count)
    assert [watched.scrape(15) for _ in range(8)][-1]["looks"] == looks


def test_a_look_that_fails_or_hangs_leaves_the_last_gauges_to_age():
    def fail():
        raise Unavailable("The catalog is down.")

    watched, answering = Watched(1), threading.Event()
    assert watched.scrape(0, fail) == {}
    watched.scrape(1)
    assert watched.scrape(10, fail) == {"status_age_seconds": 10, "looks": 1, "age": 15}
    assert watched.lookout.has_failed
    assert watched.scrape(10, lambda: answering.wait() and watched.look(), wait_s=0)["age"] == 25
    assert watched.scrape(10, wait_s=0)["looks"] == 1
    answering.set()
    assert watched.scrape(0)["status_age_seconds"] == 0
    assert not watched.lookout.has_failed


def test_a_scraper_that_has_paused_for_long_is_not_known_in_an_outage(monkeypatch):
    async def answer():
        return "metrics"

    async def outage():
        raise Unavailable("The catalog is down.")

    def scrape(now_s, checked):
        monkeypatch.setattr(scrapers, "monotonic", lambda: now_s)
        return asyncio.run(scrapers.through_outages({b"authorization": b"Basic abc"}, checked, answer))

    assert [scrape(1, answer), scrape(300, outage), scrape(599, outage)] == ["metrics"] * 3
    with pytest.raises(Unavailable):
        scrape(900, outage)
