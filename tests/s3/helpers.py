"""Users, and the small steps that many tests of S3 share."""

import hashlib
import json
import secrets
import zlib
from base64 import b64encode
from functools import cached_property

import anycrc
from crc32c import crc32c

from tests.http.talk import Client, basic
from tests.support.aws import s3_client

_DIGESTS = {
    "MD5": lambda data: hashlib.md5(data).digest(),
    "CRC32": lambda data: zlib.crc32(data).to_bytes(4),
    "CRC32C": lambda data: crc32c(data).to_bytes(4),
    "CRC64NVME": lambda data: anycrc.Model("CRC64-NVME").calc(data).to_bytes(8),
    "SHA1": lambda data: hashlib.sha1(data).digest(),
    "SHA256": lambda data: hashlib.sha256(data).digest(),
}
ALGORITHMS = [name for name in _DIGESTS if name != "MD5"]


class Actor:
    """Whoever holds these keys, or nobody without any."""

    def __init__(self, server, keys=None, name=None):
        self._server, self.keys, self.name = server, keys, name
        self.http = Client(server.port, {"authorization": basic(*keys)} if keys else {})

    @cached_property
    def s3(self):
        return s3_client(self._server, self.keys)


def order(server, action, **fields):
    answer = Client(server.port).ask("POST", f"/v1/admin/{action}", json.dumps(fields))
    assert answer.status == 200, answer
    return answer.json()


def new_name(kind):
    return f"{kind}-{secrets.token_hex(6)}"


def new_user(server, **rights):
    return new_key(server, order(server, "add-user", name=new_name("user"), **rights)["name"])


def new_key(server, user, read_only=False):
    key = order(server, "add-key", user=user, read_only=read_only)
    return Actor(server, (key["access_key"], key["secret_key"]), user)


def digest(algorithm, data):
    return _DIGESTS[algorithm](data)


def checksum(algorithm, data):
    return b64encode(digest(algorithm, data)).decode()


def etag_of(data):
    return f'"{hashlib.md5(data).hexdigest()}"'


def status_of(answer):
    return answer["ResponseMetadata"]["HTTPStatusCode"]


def headers_of(answer):
    return answer["ResponseMetadata"]["HTTPHeaders"]


def only(answer, expected):
    """Those fields of the answer that `expected` has."""
    return {field: answer.get(field) for field in expected}


def tag_set(**tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def read(s3, **where):
    return s3.get_object(**where)["Body"].read()


def names_in(s3, bucket):
    return [each["Key"] for each in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]


def begin_upload(s3, Bucket, Key, **options):
    """The arguments that name the upload."""
    upload_id = s3.create_multipart_upload(Bucket=Bucket, Key=Key, **options)["UploadId"]
    return {"Bucket": Bucket, "Key": Key, "UploadId": upload_id}


def put_part(s3, upload, number, data, algorithm=None):
    """The part as a completion lists it."""
    given = {f"Checksum{algorithm}": checksum(algorithm, data)} if algorithm else {}
    answer = s3.upload_part(**upload, PartNumber=number, Body=data, **given)
    return {"PartNumber": number, "ETag": answer["ETag"], **only(answer, given)}


def complete(s3, upload, parts, **options):
    return s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts}, **options)
