"""The three listings of objects, held to a sorted list."""

from itertools import product
from xml.etree import ElementTree

import pytest

from tests.s3.helpers import etag_of, new_name, only
from tests.support.aws import refused

NAMES = ["d", "d-x", "d.x", "d/", "d/1", "d/2/a", "d/2/b", "d0", "e +%/f", "\uffff", "\U00010000"]
# The parameter that starts a listing, the field with its objects, and what asks for the page after this one.
KINDS = {
    "list_objects": (
        "Marker",
        "Contents",
        lambda page: {"Marker": page.get("NextMarker") or page["Contents"][-1]["Key"]},
    ),
    "list_objects_v2": ("StartAfter", "Contents", lambda page: {"ContinuationToken": page["NextContinuationToken"]}),
    "list_object_versions": (
        "KeyMarker",
        "Versions",
        lambda page: {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]},
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def filled(s3, http, names):
    s3.create_bucket(Bucket=(bucket := new_name("listed")))
    http.batch(f"{bucket}/put", items=[{"name": name, "data": "b2xk"} for name in names])
    return bucket


@pytest.fixture(scope="module")
def listed(s3, http):
    return filled(s3, http, reversed(NAMES))


def expected_entries(prefix, delimiter, after):
    def folded(name):
        front, found, _ = name[len(prefix) :].partition(delimiter or "\0")
        return prefix + front + found, bool(found)

    return sorted({folded(name) for name in NAMES if name.startswith(prefix) and folded(name)[0] > after})


def pages(s3, kind, **question):
    _, field, onward = KINDS[kind]
    while True:
        page = getattr(s3, kind)(**question)
        entries = [(each["Key"], False) for each in page.get(field, [])]
        entries += [(each["Prefix"], True) for each in page.get("CommonPrefixes", [])]
        assert page.get("KeyCount", len(entries)) == len(entries)
        yield sorted(entries)
        if not page["IsTruncated"]:
            return
        question |= onward(page)


@every_kind
def test_every_mix_of_prefix_marker_and_delimiter(s3, listed, kind):
    for prefix, delimiter, after in product(["", "d", "d/", "z"], ["", "/", "-x"], ["", "d", "d/", "d/2/a"]):
        entries = expected_entries(prefix, delimiter, after)
        question = {"Bucket": listed, "Prefix": prefix, "Delimiter": delimiter, KINDS[kind][0]: after}
        for size in (4,) if after else (1, 1000):
            expected = [entries[at : at + size] for at in range(0, len(entries), size)] or [[]]
            assert list(pages(s3, kind, **question, MaxKeys=size)) == expected, question


@every_kind
def test_the_question_is_repeated_in_the_answer(s3, listed, kind):
    question = {"Prefix": "e +", "Delimiter": "%", KINDS[kind][0]: "d +%", "MaxKeys": 7}
    # botocore leaves the decoding to a caller who asks for the encoding.
    encoded = {"Prefix": "e%20%2B", "Delimiter": "%25", KINDS[kind][0]: "d%20%2B%25", "MaxKeys": 7}
    encoded |= {"EncodingType": "url", "Name": listed, "CommonPrefixes": [{"Prefix": "e%20%2B%25"}]}
    assert only(getattr(s3, kind)(Bucket=listed, EncodingType="url", **question), encoded) == encoded
    with refused(400, "InvalidArgument"):
        getattr(s3, kind)(Bucket=listed, EncodingType="base64")


@pytest.mark.parametrize("query", ["", "list-type=2", "versions"])
def test_without_an_encoding_names_are_only_escaped(s3, http, query):
    bucket = filled(s3, http, names := ["a +%2F\u00e9", "b<&>\r\n"])
    root = ElementTree.fromstring(http.get(f"/{bucket}?{query}").body)
    assert ([key.text for key in root.findall(".//{*}Key")], root.find("{*}EncodingType")) == (names, None)


def test_what_an_entry_says(s3, listed):
    entry = {"Key": "d", "ETag": etag_of(b"old"), "Size": 3, "StorageClass": "STANDARD", "Owner": None}
    owned = entry | {"Owner": {"ID": "admin", "DisplayName": "admin"}}
    version = owned | {"VersionId": "null", "IsLatest": True}
    assert only(s3.list_objects(Bucket=listed)["Contents"][0], owned) == owned
    assert only(s3.list_objects_v2(Bucket=listed)["Contents"][0], entry) == entry
    assert only(s3.list_objects_v2(Bucket=listed, FetchOwner=True)["Contents"][0], owned) == owned
    assert only(s3.list_object_versions(Bucket=listed)["Versions"][0], version) == version


def test_the_oldest_listing_gives_a_marker_only_with_a_delimiter(s3, listed):
    assert "NextMarker" not in s3.list_objects(Bucket=listed, MaxKeys=4)
    assert s3.list_objects(Bucket=listed, MaxKeys=4, Delimiter="/")["NextMarker"] == "d/"


def test_a_page_has_between_none_and_a_thousand(s3, http):
    bucket = filled(s3, http, [f"{number:04}" for number in range(1001)])
    assert [len(page) for page in pages(s3, "list_objects_v2", Bucket=bucket, MaxKeys=5000)] == [1000, 1]
    for kind in KINDS:
        assert list(pages(s3, kind, Bucket=bucket, MaxKeys=0)) == [[]]


def test_a_token_outlives_its_name(s3, http):
    bucket = filled(s3, http, "abc")
    token = s3.list_objects_v2(Bucket=bucket, MaxKeys=1)["NextContinuationToken"]
    s3.delete_object(Bucket=bucket, Key="a")
    page = s3.list_objects_v2(Bucket=bucket, ContinuationToken=token, StartAfter="b")
    assert ([each["Key"] for each in page["Contents"]], page["ContinuationToken"]) == (["b", "c"], token)


def test_bad_questions(http, listed):
    queries = "max-keys=-1 max-keys=x list-type=3 list-type=2&continuation-token=! prefix=%FF".split()
    for query in [*queries, "versions&version-id-marker=null", "versions&key-marker=d&version-id-marker=1"]:
        assert http.get(f"/{listed}?{query}").error == (400, "InvalidArgument"), query
