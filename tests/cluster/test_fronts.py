"""A gateway's own paths: the lane's batches of reads, and S3 over PostgreSQL. tests/api runs on a cluster too."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from hayrick.limits import MiB
from tests.http.talk import SIGNED, Client, Line, request
from tests.support.aws import s3_client
from tests.support.cluster import Cluster
from tests.support.server import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    with Cluster(tmp_path_factory.mktemp("fronts"), postgres.new_database(), "--copies", "3") as running:
        running.add_gateway()
        yield running


@pytest.fixture
def client(cluster):
    return Client(cluster.port)


def test_the_lane_and_asgi_answer_alike(cluster, client):
    small, large = b"small", random.Random(0).randbytes(2 * MiB)
    paths = [store(body) for store in (client.new_blob, client.new_object) for body in (b"", small, large)]
    paths += [paths[0][:-1] + "x", paths[1][:-4] + "0000", paths[3] + "-absent", "/no-bucket/name", paths[3] + "?acl"]
    for keys in (SIGNED, {}):
        lane, asgi = Client(cluster.port, keys), Client(cluster.port, keys | {"connection": "close"})
        assert [lane.get(path).essence() for path in paths] == [asgi.get(path).essence() for path in paths]
    assert [client.get(path).body for path in paths[:6]] == [b"", small, large] * 2
    assert Client(cluster.port, {}).get(paths[4]).status == 403


def test_pipelined_requests_are_answered_in_order(cluster, client):
    bodies = [b"%d" % number for number in range(6)]
    paths = [(client.new_blob, client.new_object)[at % 2](body) for at, body in enumerate(bodies)]
    with Line(cluster.port) as line:
        for _ in range(3):
            line.send(b"".join(request("GET", path) for path in [*paths[:3], paths[1] + "x", *paths[3:]]))
            answers = [line.answer() for _ in range(7)]
            assert answers.pop(3).status == 404 and [each.body for each in answers] == bodies
            line.send(request("GET", paths[1] + "x"))
            assert line.answer().status == 404


def test_what_one_gateway_acknowledges_holds_at_once_on_the_other(cluster):
    with cluster.open(0) as store:
        store.admin.add_user("ann", creates_buckets=True)
        key = store.admin.add_key("ann")
        one, other = (s3_client(each, keys=(key.access_key, key.secret_key)) for each in cluster.gateways)
        one.create_bucket(Bucket="shared")
        at, parts = {"Bucket": "shared", "Key": "größe/a"}, [bytes([number]) * 5 * MiB for number in range(2)]
        upload = {"UploadId": one.create_multipart_upload(**at)["UploadId"]}
        done = [
            {"PartNumber": number, "ETag": each.upload_part(**at, **upload, PartNumber=number, Body=part)["ETag"]}
            for number, each, part in zip((1, 2), (other, one), parts, strict=True)
        ]
        other.complete_multipart_upload(**at, **upload, MultipartUpload={"Parts": done})
        assert one.get_object(**at, Range=f"bytes={5 * MiB - 1}-{5 * MiB}")["Body"].read() == b"\0\1"
        assert [each["Key"] for each in other.list_objects_v2(Bucket="shared")["Contents"]] == [at["Key"]]
        store.admin.revoke_key(key.access_key)
        with pytest.raises(ClientError, match="InvalidAccessKeyId"):
            other.get_object(**at)


def test_racing_writers_on_two_gateways(cluster, client):
    clients, name, blob = [client, Client(cluster.gateways[1].port)], f"{client.new_bucket()}/one", client.new_blob(b"")

    def statuses(path, headers):
        with ThreadPoolExecutor(20) as pool:
            return list(pool.map(lambda at: clients[at % 2].ask("PUT", path, b"%d" % at, headers).status, range(20)))

    first = statuses(name, {"if-none-match": "*"})
    assert sorted(first) == [200] + [412] * 19 and client.get(name).body == b"%d" % first.index(200)
    assert statuses(blob, {}) == [200] * 20


def test_expired_blobs_leave_every_copy(cluster):
    with cluster.open() as store:
        kept, _ = store.put(b"it stays"), store.put(b"short-lived bytes", ttl="50ms")
        wait_until(lambda: any(task.kind == "expire" and task.state == "done" for task in store.tasks()), "it expires")
        store.compact()
        cluster.assert_copies_equal()
        assert store.get(kept) == b"it stays"
    assert not [
        path for each in cluster.stores for path in each.volumes().values() if b"short-lived" in path.read_bytes()
    ]
