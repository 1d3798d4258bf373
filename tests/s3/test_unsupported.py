"""What Hayrick lacks is 501 and changes nothing. What asks for nothing more than it does is accepted."""

from datetime import UTC, datetime

import pytest

from tests.s3.helpers import begin_upload, names_in, new_name, order, read, status_of
from tests.support.aws import refused

SUBRESOURCES = {"acl", "attributes", "cors", "delete", "lifecycle", "list-type=2", "location", "tagging", "uploads"}
FEATURES = [
    {"ServerSideEncryption": "AES256"},
    {"SSEKMSKeyId": "a-key"},
    {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32},
    {"CopySourceSSECustomerAlgorithm": "AES256", "CopySourceSSECustomerKey": "k" * 32},
    {"BucketKeyEnabled": True},
    {"StorageClass": "GLACIER"},
    {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": datetime(2100, 1, 1, tzinfo=UTC)},
    {"ObjectLockLegalHoldStatus": "ON"},
    {"GrantRead": "id=someone"},
    {"ACL": "aws-exec-read"},
    {"WebsiteRedirectLocation": "/elsewhere"},
    {"WriteOffsetBytes": 3},
    {"ChecksumXXHASH64": "AAAAAAAAAAA="},
    {"ChecksumAlgorithm": "SHA512"},
    {"MFA": "serial 123456"},
    {"IfMatchSize": 3},
    {"IfMatchInitiatedTime": datetime(2000, 1, 1, tzinfo=UTC)},
]
HARMLESS = [
    {"VersionId": "null"},
    {"StorageClass": "STANDARD"},
    {"BypassGovernanceRetention": True},
    {"ObjectLockLegalHoldStatus": "OFF"},
    {"BucketKeyEnabled": False},
    {"RequestPayer": "requester"},
    {"ACL": "bucket-owner-full-control"},
    {"OptionalObjectAttributes": ["RestoreStatus"]},
]


def calls_that_take(options, s3, old):
    """An upload, and each such call with all its arguments. The deletes come last."""
    upload, part = begin_upload(s3, **old), {"PartNumber": 1}
    calls = {
        "GetObject": old,
        "HeadObject": old,
        "GetObjectTagging": old,
        "GetObjectAttributes": old | {"ObjectAttributes": ["ETag"]},
        "ListObjectsV2": {"Bucket": old["Bucket"]},
        "PutObject": old | {"Body": b"new"},
        "CopyObject": old | {"Key": "copy", "CopySource": old},
        "CreateMultipartUpload": old,
        "UploadPart": upload | part,
        "UploadPartCopy": upload | part | {"CopySource": old},
        "AbortMultipartUpload": upload,
        "DeleteObject": old,
    }
    methods = {operation: method for method, operation in s3.meta.method_to_api_mapping.items()}
    found = [
        (getattr(s3, methods[operation]), arguments | options)
        for operation, arguments in calls.items()
        if options.keys() <= s3.meta.service_model.operation_model(operation).input_shape.members.keys()
    ]
    assert found
    return upload, found


def test_every_other_operation_that_botocore_knows(server, s3, http, old):
    model, errors, audit = s3.meta.service_model, {}, order(server, "read-audit", limit=1)
    for name in model.operation_names:
        method, uri = (model.operation_model(name).http[field] for field in ("method", "requestUri"))
        path, _, query = uri.partition("?")
        if query and query not in SUBRESOURCES and name not in ("GetBucketVersioning", "ListObjectVersions"):
            target = f"/{old['Bucket']}{'/name' if 'Key' in path else ''}?{query}"
            errors[name] = http.ask(method, target, None if method == "GET" else b"<Document/>").error
    assert {"PutBucketVersioning", "PutBucketPolicy", "DeleteBucketPolicy", "PutObjectRetention"} <= errors.keys()
    assert errors == dict.fromkeys(errors, (501, "NotImplemented"))
    assert (read(s3, **old), order(server, "read-audit", limit=1)) == (b"old", audit)


@pytest.mark.parametrize("options", FEATURES, ids=min)
def test_a_feature_of_objects(s3, bucket, old, options):
    upload, calls = calls_that_take(options, s3, old)
    for call, arguments in calls:
        with refused(501, None if call == s3.head_object else "NotImplemented"):
            call(**arguments)
    assert (read(s3, **old), names_in(s3, bucket), s3.list_parts(**upload).get("Parts")) == (b"old", ["name"], None)
    assert len(s3.list_multipart_uploads(Bucket=bucket)["Uploads"]) == 1


def test_a_feature_of_buckets(s3):
    bucket = new_name("bucket")
    for options in [
        {"ObjectLockEnabledForBucket": True},
        {"GrantRead": "id=someone"},
        {"ObjectOwnership": "BucketOwnerEnforced"},
        {"CreateBucketConfiguration": {"Bucket": {"Type": "Directory"}}},
    ]:
        with refused(501, "NotImplemented"):
            s3.create_bucket(Bucket=bucket, **options)
    assert status_of(s3.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=False)) == 200


def test_a_feature_named_in_the_query(s3, http, old):
    for query in ("x-amz-server-side-encryption=AES256", "X-Amz-Storage-Class=GLACIER"):
        assert http.ask("PUT", f"/{old['Bucket']}/name?{query}", b"new").error == (501, "NotImplemented")
    assert read(s3, **old) == b"old"


@pytest.mark.parametrize("options", HARMLESS, ids=min)
def test_a_value_that_changes_nothing(s3, old, options):
    _, calls = calls_that_take(options, s3, old)
    assert {status_of(call(**arguments)) for call, arguments in calls} <= {200, 204}


def test_versioning_is_off_and_no_other_version_exists(s3, old):
    assert s3.get_bucket_versioning(Bucket=old["Bucket"]).keys() == {"ResponseMetadata"}
    for call in (s3.get_object, s3.delete_object, s3.delete_object_tagging):
        with refused(400, "InvalidArgument"):
            call(**old, VersionId="3HL4kqtJlcpXroDTDmJ")
    assert read(s3, **old) == b"old"


@pytest.mark.parametrize(
    ("method", "query", "header"),
    [("POST", "uploads", {"if-none-match": "*"}), ("PUT", "acl", {"if-match": '"other"', "x-amz-acl": "public-read"})],
)
def test_a_condition_that_would_not_be_honoured_is_refused(http, old, method, query, header):
    assert http.ask(method, f"/{old['Bucket']}/name?{query}", b"", header).error == (501, "NotImplemented")


@pytest.mark.parametrize("header", [{"x-hayrick-ttl": "9" * 400}, {"x-amz-tagging": "a=%EF%BF%BF"}])
def test_a_value_that_could_not_be_stored_or_shown_is_refused(http, bucket, header):
    assert http.ask("PUT", f"/{bucket}/name", b"new", header).status == 400
