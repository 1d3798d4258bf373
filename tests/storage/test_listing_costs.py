"""The work of a listing, in steps of SQLite's virtual machine."""

from collections.abc import Callable
from itertools import islice

import apsw
import pytest

from hayrick.catalog.edits import BeginMultipart, PutName
from hayrick.catalog.records import Multipart
from hayrick.model import PLAIN
from hayrick.objects.listing import list_multiparts, list_page
from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import BUCKET
from tests.support.machine import Machine

NAMES = [f"{folder}/{number:04}" for folder in "abcde" for number in range(1000)]
Cost = Callable[..., tuple[int, int]]


@pytest.fixture(params=["names", "uploads"])
def cost(request: pytest.FixtureRequest, machine: Machine, box: LocalBox, monkeypatch: pytest.MonkeyPatch) -> Cost:
    """Lists up to ten entries, and gives their number and the steps that it took."""
    steps = []

    def count_steps(db: apsw.Connection) -> None:
        db.set_progress_handler(lambda: bool(steps.append(1)), 1)

    def cost(prefix: str = "", delimiter: str = "", after: str = "") -> tuple[int, int]:
        steps.clear()
        if request.param == "names":
            return len(list_page(catalog, BUCKET, prefix, delimiter, after, 10).entries), len(steps)
        return len(list(islice(list_multiparts(catalog, BUCKET, prefix, delimiter, after, None), 10))), len(steps)

    if request.param == "names":
        box.catalog.commit([PutName(BUCKET, name.encode(), bytes(20), 0, "", 0) for name in NAMES])
    else:
        box.catalog.commit(
            [BeginMultipart(Multipart(name, BUCKET, name, 0, "", PLAIN)) for name in map(str.encode, NAMES)]
        )
    monkeypatch.setattr(apsw, "connection_hooks", [count_steps])
    catalog = machine.open().catalog
    cost()
    return cost


def test_a_page_costs_the_same_at_any_depth(cost: Cost) -> None:
    costs = [cost(), cost(after="c/0500"), cost(after="e/0900"), cost(prefix="e/09"), cost("e/", "/", "e/0900")]

    assert all(count == 10 and 0 < steps < 500 for count, steps in costs), costs


def test_a_delimiter_skips_a_folder_instead_of_reading_it(cost: Cost) -> None:
    count, steps = cost(delimiter="/")

    assert count == 5 and 0 < steps < 1000  # Reading one folder would take several steps for each of its names.
