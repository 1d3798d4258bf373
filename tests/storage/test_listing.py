"""A listing is a sorted list, however it is paged."""

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hayrick.objects.listing import list_page
from hayrick.objects.local_box import LocalBox
from tests.storage.ledger import BUCKET, Ledger, get_object

LETTERS = "d/-.0\x00é\uffff\U0010ffff"


def texts(size_min: int, size_max: int) -> st.SearchStrategy[str]:
    return st.text(st.sampled_from("dd//" + LETTERS), min_size=size_min, max_size=size_max)


def expected_names(names: set[str], prefix: str, delimiter: str, after: str) -> list[str]:
    def folded(name: str) -> str:
        folder, found, _ = name[len(prefix) :].partition(delimiter) if delimiter else ("", "", "")
        return prefix + folder + found if found else name

    entries = {folded(name) for name in names if name.startswith(prefix)}
    return sorted((entry for entry in entries if entry.encode() > after.encode()), key=str.encode)


@settings(max_examples=250, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sets(texts(1, 4), max_size=25), texts(0, 1), texts(0, 2), texts(0, 3), st.integers(1, 6))
@example({"d", "d-x", "d.x", "d/1", "d0"}, "d", "/", "", 1)
@example({"d", "d-x", "d.x", "d/1", "d/2", "d0"}, "", "/", "d/1", 2)
def test_pages_add_up_to_a_sorted_list(
    box: LocalBox, names: set[str], prefix: str, delimiter: str, after: str, limit: int
) -> None:
    box.names.delete_many(BUCKET, [entry.name for entry in list_page(box.catalog, BUCKET).entries])
    Ledger().put_objects(box, dict.fromkeys(sorted(names), b""))
    rest = expected_names(names, prefix, delimiter, after)

    while True:
        page = list_page(box.catalog, BUCKET, prefix, delimiter, after, limit)
        assert [entry.name for entry in page.entries] == rest[:limit]
        assert page.truncated == (len(rest) > limit)
        if not page.truncated:
            break
        after, rest = page.entries[-1].name, rest[limit:]


def test_awkward_names_stay_distinct(box: LocalBox) -> None:
    names = ["%x", "a%2Fb", "a+b", "a b", "a?b#c", "a//b", "a/./b", "a/b", "dir/", "\u00e9", "e\u0301", "n" * 1024]

    Ledger().put_objects(box, {name: name.encode() for name in names})

    assert [entry.name for entry in list_page(box.catalog, BUCKET).entries] == sorted(names, key=str.encode)
    assert [get_object(box, name) for name in names] == [name.encode() for name in names]
