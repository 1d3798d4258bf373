"""Names that a URL, a path or XML might change."""

import pytest

from tests.http.talk import Client
from tests.s3.helpers import begin_upload, complete, names_in, new_name, put_part, read
from tests.support.aws import refused, s3_client

NAMES = ["%x", "a%2Fb", "a/b", "a+b", "a b", "a?b#c", "a//b", "a/./b", "a/../b", "dir/", "dir", "/front", ".."]
NAMES += ["\u00e9", "e\u0301", "\U0001f33e", "<a>&amp;\"'", " ends ", "a\tb\r\nc", "a\\b", "a?versionId=1", "~*=;"]
NAMES += ["k" * 1024, "\u00e9" * 512]
IN_ORDER = sorted(NAMES, key=str.encode)


def test_put_copy_list_and_delete(s3, bucket):
    s3.create_bucket(Bucket=(copies := new_name("copies")))
    for name in NAMES:
        s3.put_object(Bucket=bucket, Key=name, Body=name.encode())
        s3.copy_object(Bucket=copies, Key=name, CopySource={"Bucket": bucket, "Key": name})
    assert [read(s3, Bucket=copies, Key=name).decode() for name in NAMES] == NAMES
    assert names_in(s3, bucket) == names_in(s3, copies) == IN_ORDER
    for count, name in enumerate(IN_ORDER, 1):
        s3.delete_object(Bucket=bucket, Key=name)
        assert names_in(s3, bucket) == IN_ORDER[count:]
    objects = [{"Key": name} for name in NAMES]
    assert s3.delete_objects(Bucket=copies, Delete={"Objects": objects})["Deleted"] == objects
    assert names_in(s3, copies) == []


@pytest.mark.parametrize("version", ["s3", "s3v4"])
def test_presigned(server, s3, bucket, version):
    signer, browser = s3_client(server, signature_version=version), Client(server.port, {})

    def target(operation, name):
        return signer.generate_presigned_url(operation, {"Bucket": bucket, "Key": name}).removeprefix(server.url)

    for name in NAMES:
        browser.put(target("put_object", name), name.encode())
    assert [browser.get(target("get_object", name)).body.decode() for name in NAMES] == NAMES
    assert names_in(s3, bucket) == IN_ORDER


def test_in_parts(s3, bucket):
    uploads = [begin_upload(s3, bucket, name) for name in NAMES]
    assert [each["Key"] for each in s3.list_multipart_uploads(Bucket=bucket)["Uploads"]] == IN_ORDER
    assert [complete(s3, upload, [put_part(s3, upload, 1, b"")])["Key"] for upload in uploads] == NAMES
    assert names_in(s3, bucket) == IN_ORDER


@pytest.mark.parametrize("name", ["k" * 1025, "\u00e9" * 512 + "k"], ids=["characters", "bytes"])
def test_a_name_that_is_too_long(s3, old, name):
    for call, more in [(s3.put_object, {}), (s3.copy_object, {"CopySource": old}), (s3.create_multipart_upload, {})]:
        with refused(400, "KeyTooLongError"):
            call(Bucket=old["Bucket"], Key=name, **more)
    assert names_in(s3, old["Bucket"]) == ["name"]
