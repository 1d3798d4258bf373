"""CORS rules, and what a browser sees of them."""

import pytest

from tests.http.talk import Client
from tests.support.aws import refused

APP = "https://app.ours.example"
RULES = [
    {
        "ID": "ours",
        "AllowedOrigins": ["https://*.ours.example"],
        "AllowedMethods": ["GET", "PUT"],
        "AllowedHeaders": ["Content-Type", "x-amz-*"],
        "ExposeHeaders": ["ETag", "x-amz-meta-who"],
        "MaxAgeSeconds": 600,
    },
    {"AllowedOrigins": ["*"], "AllowedMethods": ["GET"]},
]


@pytest.fixture
def path(s3, old):
    s3.put_bucket_cors(Bucket=old["Bucket"], CORSConfiguration={"CORSRules": RULES})
    return f"/{old['Bucket']}/name"


def preflight(server, path, origin, method, headers=None):
    asked = {"origin": origin, "access-control-request-method": method, "access-control-request-headers": headers}
    return Client(server.port, {}).ask("OPTIONS", path, None, {name: value for name, value in asked.items() if value})


def leave_in(answer):
    prefix = "access-control-"
    return {name.removeprefix(prefix): value for name, value in answer.headers.items() if name.startswith(prefix)}


def test_rules_come_back_until_they_are_deleted(server, s3, bucket, path):
    assert s3.get_bucket_cors(Bucket=bucket)["CORSRules"] == RULES
    s3.delete_bucket_cors(Bucket=bucket)
    with refused(404, "NoSuchCORSConfiguration"):
        s3.get_bucket_cors(Bucket=bucket)
    assert preflight(server, path, APP, "GET").error == (403, "AccessForbidden")


def test_a_preflight_gets_the_first_rule_that_fits(server, path):
    answer = preflight(server, f"{path}?uploads&X-Amz-Signature=any", APP, "PUT", "content-type,X-Amz-Date")
    assert (answer.status, "Origin" in answer.headers["vary"]) == (200, True)
    assert leave_in(answer) == {
        "allow-origin": APP,
        "allow-credentials": "true",
        "allow-methods": "GET, PUT",
        "allow-headers": "content-type, x-amz-date",
        "expose-headers": "ETag, x-amz-meta-who",
        "max-age": "600",
    }
    assert leave_in(preflight(server, path, "https://b.example", "GET")) == {
        "allow-origin": "*",
        "allow-methods": "GET",
    }


def test_a_preflight_that_no_rule_fits(server, path):
    for question in [
        (APP, "DELETE"),
        (APP, "PUT", "content-type, authorization"),
        ("http://app.ours.example", "PUT"),
        ("https://ours.example", "PUT"),
        (f"{APP}.theirs.example", "PUT"),
    ]:
        answer = preflight(server, path, *question)
        assert (answer.error, leave_in(answer)) == ((403, "AccessForbidden"), {}), question
    assert preflight(server, path, None, "GET").status == preflight(server, path, APP, None).status == 400
    assert preflight(server, "/absent/name", APP, "GET").error == (404, "NoSuchBucket")


def test_rules_mark_answers_but_grant_nothing(server, http, path):
    for client, method, status, origin in [
        (http, "GET", 200, APP),
        (http, "PUT", 200, APP),
        (Client(server.port, {}), "GET", 403, APP),
        (http, "DELETE", 204, None),
    ]:
        answer = client.ask(method, path, None, {"origin": APP})
        assert (answer.status, leave_in(answer).get("allow-origin")) == (status, origin)


def test_a_cache_is_told_that_the_origin_matters(http, path):
    answer = http.get(path)
    assert (leave_in(answer), "Origin" in answer.headers["vary"]) == ({}, True)


def test_bad_rules_leave_the_old_ones(s3, bucket, path):
    for rules, code in [
        ([RULES[1] | {"AllowedMethods": ["PATCH"]}], "InvalidRequest"),
        ([RULES[1] | {"AllowedOrigins": ["https://*.*.example"]}], "InvalidRequest"),
        ([RULES[1] | {"ExposeHeaders": ["a\r\nset-cookie: b"]}], "InvalidRequest"),
        ([RULES[1] | {"ID": "i" * 256}], "InvalidArgument"),
        ([RULES[1] | {"AllowedOrigins": []}], "MalformedXML"),
        ([], "MalformedXML"),
        ([RULES[1]] * 101, "MalformedXML"),
    ]:
        with refused(400, code):
            s3.put_bucket_cors(Bucket=bucket, CORSConfiguration={"CORSRules": rules})
    assert s3.get_bucket_cors(Bucket=bucket)["CORSRules"] == RULES
