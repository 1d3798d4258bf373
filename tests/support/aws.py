"""S3 clients that know only an endpoint and keys, and never look beyond loopback."""

import os
from contextlib import contextmanager

import boto3
import pytest
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.support.server import ACCESS_KEY, SECRET_KEY

ISOLATION = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "*",
}
for _name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[_name]
os.environ.update(ISOLATION)

_session = boto3.Session()


def s3_client(server, keys=(ACCESS_KEY, SECRET_KEY), url=None, **config):
    """With `keys=None` it is nobody. It does not retry, so that a failure shows."""
    access_key, secret_key = keys or (None, None)
    config = {"retries": {"total_max_attempts": 1}} | ({} if keys else {"signature_version": UNSIGNED}) | config
    return _session.client(
        "s3",
        endpoint_url=url or server.url,
        aws_access_key_id=access_key,
        aws_secret_access_key=secret_key,
        verify=str(server.ca_file) if server.ca_file else None,
        config=Config(**config),
    )


@contextmanager
def refused(status, code=None):
    """An answer to HEAD has no code."""
    with pytest.raises(ClientError) as caught:
        yield caught
    response = caught.value.response
    assert (response["ResponseMetadata"]["HTTPStatusCode"], response["Error"]["Code"]) == (status, code or str(status))
