"""Conditional reads and writes, alone and in a race."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import psutil
import pytest
from botocore.exceptions import ClientError

from tests.http.talk import Line, request
from tests.s3.helpers import begin_upload, complete, etag_of, headers_of, names_in, put_part, read, status_of
from tests.support.aws import refused

SAME, OTHER = etag_of(b"old"), etag_of(b"other")
RACERS = 20
# A number is a time, in seconds after the object's own.
READS = [
    ({"IfMatch": SAME}, 200),
    ({"IfMatch": SAME.strip('"')}, 200),
    ({"IfMatch": f"{OTHER}, {SAME}"}, 200),
    ({"IfMatch": "*"}, 200),
    ({"IfMatch": OTHER}, 412),
    ({"IfNoneMatch": OTHER}, 200),
    ({"IfNoneMatch": SAME}, 304),
    ({"IfModifiedSince": -1}, 200),
    ({"IfModifiedSince": 0}, 304),
    ({"IfUnmodifiedSince": 0}, 200),
    ({"IfUnmodifiedSince": -1}, 412),
    ({"IfMatch": SAME, "IfUnmodifiedSince": -1}, 200),
    ({"IfNoneMatch": SAME, "IfModifiedSince": -1}, 304),
    ({"IfMatch": OTHER, "IfNoneMatch": SAME}, 412),
]


def status(call, **arguments):
    try:
        return status_of(call(**arguments))
    except ClientError as error:
        return status_of(error.response)


def dated(conditions, modified, prefix=""):
    return {
        prefix + name: modified + timedelta(seconds=value) if isinstance(value, int) else value
        for name, value in conditions.items()
    }


@pytest.fixture(params=["put", "copy", "complete"])
def write(request, s3, at):
    def write(body, **conditions):
        if request.param == "put":
            return s3.put_object(**at, Body=body, **conditions)
        if request.param == "copy":
            s3.put_object(**(source := at | {"Key": "source"}), Body=body)
            return s3.copy_object(**at, CopySource=source, **conditions)
        upload = begin_upload(s3, **at)
        return complete(s3, upload, [put_part(s3, upload, 1, body)], **conditions)

    return write


def test_reads(s3, old):
    modified = s3.head_object(**old)["LastModified"]
    for conditions, expected in READS:
        for call in (s3.get_object, s3.head_object):
            assert status(call, **old, **dated(conditions, modified)) == expected, conditions
    with refused(304) as caught:
        s3.get_object(**old, IfNoneMatch=SAME)
    assert headers_of(caught.value.response)["etag"] == SAME


def test_conditions_on_the_source_of_a_copy(s3, old):
    modified, copy = s3.head_object(**old)["LastModified"], old | {"Key": "copy"}
    upload = begin_upload(s3, **copy) | {"PartNumber": 1}
    for conditions, of_a_read in READS:
        given, expected = dated(conditions, modified, "CopySource"), 200 if of_a_read == 200 else 412
        s3.delete_object(**copy)
        assert status(s3.copy_object, **copy, CopySource=old, **given) == expected, conditions
        assert ("copy" in names_in(s3, old["Bucket"])) == (expected == 200)
        assert status(s3.upload_part_copy, **upload, CopySource=old, **given) == expected, conditions


def test_writing_only_a_new_name(s3, at, write):
    write(b"first", IfNoneMatch="*")
    with refused(412, "PreconditionFailed") as caught:
        write(b"second", IfNoneMatch="*")
    assert (caught.value.response["Error"]["Condition"], read(s3, **at)) == ("If-None-Match", b"first")


def test_writing_only_over_a_known_version(s3, at, write):
    with refused(404, "NoSuchKey"):
        write(b"new", IfMatch=SAME)
    s3.put_object(**at, Body=b"old")
    write(b"first", IfMatch=SAME)
    with refused(412, "PreconditionFailed") as caught:
        write(b"second", IfMatch=SAME)
    assert (caught.value.response["Error"]["Condition"], read(s3, **at)) == ("If-Match", b"first")


def test_a_condition_must_still_hold_when_the_body_has_come(server, s3, old):
    body = bytes(2 << 20)
    message = request("PUT", f"/{old['Bucket']}/name", body, {"if-match": SAME, "expect": "100-continue"})
    with Line(server.port) as line:
        assert line.ask(message[: -len(body)]).status == 100
        s3.put_object(**old, Body=b"meanwhile")
        assert line.ask(body).error == (412, "PreconditionFailed")
    assert read(s3, **old) == b"meanwhile"


@pytest.fixture
def lines(server):
    """As many connections to one worker as to the other."""
    with ExitStack() as stack:
        lines = []
        for _ in range(20):
            for _ in range(2 * RACERS):
                lines.append(stack.enter_context(Line(server.port)))
                assert lines[-1].ask(request("GET", "/v1/health")).status == 200
            if len(chosen := [line for pid in server.worker_pids() for line in held_by(pid, lines)]) == RACERS:
                break
        assert len(chosen) == RACERS
        yield chosen


def held_by(pid, lines):
    peers = {each.raddr for each in psutil.Process(pid).net_connections("tcp4")}
    return [line for line in lines if line.socket.getsockname() in peers][: RACERS // 2]


def test_one_of_many_racing_writers_wins(s3, bucket, lines):
    start = threading.Barrier(RACERS)

    def race(line, message):
        line.send(message[:-1])
        start.wait()
        return line.ask(message[-1:]).status

    with ThreadPoolExecutor(RACERS) as pool:
        for lap, size in enumerate([1, 1, 1, 1, 50_000]):
            condition = {"if-none-match": "*"}
            for turn in range(2):
                bodies = [b"%d-%02d " % (turn, racer) * size for racer in range(RACERS)]
                messages = [request("PUT", f"/{bucket}/{lap}", body, condition) for body in bodies]
                statuses = list(pool.map(race, lines, messages))
                assert Counter(statuses) == {200: 1, 412: RACERS - 1}
                winner = bodies[statuses.index(200)]
                assert read(s3, Bucket=bucket, Key=str(lap)) == winner
                condition = {"if-match": etag_of(winner)}
