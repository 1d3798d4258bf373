from itertools import product
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

import pytest

ODD_NAMES = [
    *["%x", "a%2Fb", "a/b", "a+b", "a b", "a?b#c", "a//b", "a/./b", "a/../b", "/a", "dir/", "dir", ".."],
    *["\u00e9", "e\u0301", "\uffff", "\U0001f33e", "x" * 1024, "<a>&amp;]]>", "a\r\nb", "a\0b", " "],
]
NEIGHBOURS = ["d", "d-x", "d.x", "d/1", "d/2/3", "d0"]


def s3_page(client, bucket, query):
    answer = client.get(f"{bucket}?{urlencode(query | {'encoding-type': 'url'})}")
    assert answer.status == 200, answer
    page = ElementTree.fromstring(answer.body)
    keys = [unquote_plus(each.text) for each in page.findall("{*}Contents/{*}Key")]
    prefixes = [unquote_plus(each.text) for each in page.findall("{*}CommonPrefixes/{*}Prefix")]
    assert keys == sorted(keys, key=str.encode)
    return sorted(keys + prefixes, key=str.encode), page.findtext("{*}IsTruncated") == "true", page


def list_v1(client, bucket, prefix, delimiter, after, limit):
    more = True
    while more:
        query = {"prefix": prefix, "delimiter": delimiter, "marker": after, "max-keys": limit}
        names, more, page = s3_page(client, bucket, query)
        yield names
        after = more and (unquote_plus(page.findtext("{*}NextMarker")) if delimiter else names[-1])


def list_v2(client, bucket, prefix, delimiter, after, limit):
    query = {"list-type": 2, "prefix": prefix, "delimiter": delimiter, "start-after": after, "max-keys": limit}
    more = True
    while more:
        names, more, page = s3_page(client, bucket, query)
        assert page.findtext("{*}KeyCount") == str(len(names))
        yield names
        query["continuation-token"] = page.findtext("{*}NextContinuationToken")


def list_native(client, bucket, prefix, delimiter, after, limit):
    more = True
    while more:
        query = urlencode({"prefix": prefix, "delimiter": delimiter, "after": after, "limit": limit})
        page = client.get(f"/v1/buckets{bucket}?{query}").json()
        names, more = [entry["name"] for entry in page["entries"]], page["truncated"]
        yield names
        after = more and names[-1]


LISTINGS = [list_v1, list_v2, list_native]


def everything(listing, client, bucket, prefix="", delimiter="", after="", limit=3):
    pages = list(listing(client, bucket, prefix, delimiter, after, limit))
    assert all(len(page) == limit for page in pages[:-1]) and len(pages[-1]) <= limit
    return [name for page in pages for name in page]


def test_odd_names_stay_distinct_and_unchanged(either, bucket):
    for name in ODD_NAMES:
        either.put(f"{bucket}/{quote(name, safe='/+')}", name.encode())
    for listing in LISTINGS:
        assert everything(listing, either, bucket) == sorted(ODD_NAMES, key=str.encode)
    assert [each["entry"]["name"] for each in either.batch(f"{bucket}/find", names=ODD_NAMES)] == ODD_NAMES
    for name in ODD_NAMES:
        assert either.get(f"{bucket}/{quote(name, safe='')}").body == name.encode()
        assert either.ask("DELETE", f"{bucket}/{quote(name)}").status == 204
    assert everything(list_v2, either, bucket) == []


def test_odd_names_in_batches(client, bucket):
    client.batch(f"{bucket}/put", items=[{"name": name, "data": ""} for name in ODD_NAMES])
    assert everything(list_v2, client, bucket) == sorted(ODD_NAMES, key=str.encode)
    client.batch(f"{bucket}/delete", names=ODD_NAMES)
    assert everything(list_v2, client, bucket) == []


@pytest.mark.parametrize("listing", LISTINGS)
def test_every_paging_equals_a_sorted_list(client, bucket, listing):
    for name in NEIGHBOURS:
        client.put(f"{bucket}/{name}")
    markers = ["", "c", "d/", "d/2/", "e", *NEIGHBOURS]
    for prefix, delimiter, after, limit in product(["", "d", "d/", "e"], ["", "/", "-x"], markers, [1, 2, 1000]):
        expected = set()
        for name in NEIGHBOURS:
            if name.startswith(prefix):
                rest = name.removeprefix(prefix)
                expected.add(prefix + "".join(rest.partition(delimiter)[:2]) if delimiter else name)
        asked = prefix, delimiter, after, limit
        assert everything(listing, client, bucket, *asked) == sorted(e for e in expected if e > after), asked


def test_markup_in_a_name_or_a_prefix_stays_text(client, bucket):
    name = "</Key><Key>&amp;]]>\r\n\té"
    client.put(f"{bucket}/{quote(name)}")
    page = ElementTree.fromstring(client.get(f"{bucket}?prefix={quote(name)}").body)
    assert [key.text for key in page.findall(".//{*}Key")] == [name] == [page.findtext("{*}Prefix")]


def test_a_page_has_at_most_a_thousand_entries(client, bucket):
    client.batch(f"{bucket}/put", items=[{"name": str(number), "data": ""} for number in range(1001)])
    for listing in LISTINGS:
        assert [len(page) for page in listing(client, bucket, "", "", "", 5000)] == [1000, 1]
        assert list(listing(client, bucket, "", "", "", 0)) == [[]]


@pytest.mark.parametrize(
    "query", ["max-keys=-1", "max-keys=x", "encoding-type=hex", "prefix=%ff", "list-type=2&continuation-token=%C3%A9"]
)
def test_a_malformed_listing_is_refused(client, bucket, query):
    assert client.get(f"{bucket}?{query}").error == (400, "InvalidArgument")
