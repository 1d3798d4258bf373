"""Real clients, given only an endpoint and keys."""

import io
import json
import os
import random
import secrets
import ssl
import urllib.request

import pyarrow
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet
import pytest
import s3fs
from boto3.s3.transfer import TransferConfig

import hayrick
from tests.s3.programs import aws_cli, rclone
from tests.s3.signing import bucket_on, checksum
from tests.support.aws import s3_client
from tests.support.server import ACCESS_KEY, SECRET_KEY

MiB = 1 << 20
LARGE = random.Random(1).randbytes(11 * MiB)
FILES = {"empty": b"", "a b+c%2F.txt": b"odd", "deep/er/é?#&=.bin": b"\0\r\n", "large": LARGE}


@pytest.fixture
def s3(either_server):
    return s3_client(either_server)


@pytest.fixture
def tree(tmp_path):
    for name, data in FILES.items():
        (path := tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (1_600_000_000, 1_600_000_000))
    return tmp_path / "tree"


def digests(files):
    """Keeps pytest from working out the difference between megabytes."""
    return {name: checksum("sha1", data) for name, data in files.items()}


def on_disk(folder):
    return digests({str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()})


def names_in(s3, bucket):
    return [each["Key"] for each in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]


def in_bucket(s3, bucket):
    return digests({name: s3.get_object(Bucket=bucket, Key=name)["Body"].read() for name in names_in(s3, bucket)})


def fetch(server, url):
    context = ssl.create_default_context(cafile=server.ca_file) if server.ca_file else None
    with urllib.request.urlopen(url, context=context, timeout=30) as response:
        return response.read()


def test_the_aws_cli_up_and_down(either_server, s3, bucket, tree, tmp_path):
    aws, url = aws_cli(either_server, tmp_path), f"s3://{bucket}"
    aws("s3", "cp", "--recursive", tree, url)
    assert in_bucket(s3, bucket) == digests(FILES)
    small, large = (s3.head_object(Bucket=bucket, Key=key, ChecksumMode="ENABLED") for key in ("a b+c%2F.txt", "large"))
    crc = "CRC32" if "ChecksumCRC32" in small else "CRC64NVME"  # Versions 1 and 2 of the CLI.
    assert small[f"Checksum{crc}"] == checksum(crc.lower(), b"odd")
    assert large["ETag"].endswith('-2"')
    assert large[f"Checksum{crc}"].endswith("-2" if crc == "CRC32" else checksum("crc64nvme", LARGE))

    aws("s3", "sync", url, tmp_path / "back")
    assert on_disk(tmp_path / "back") == digests(FILES)


def test_the_aws_cli_through_the_life_of_a_bucket(tls_server, tree, tmp_path):
    """Over TLS alone, since each run of the CLI takes a second."""
    aws, s3, bucket = aws_cli(tls_server, tmp_path), s3_client(tls_server), f"cli-{secrets.token_hex(6)}"
    url = f"s3://{bucket}"
    aws("s3", "mb", url)
    for name in ("stale", "a b+c%2F.txt"):
        s3.put_object(Bucket=bucket, Key=name, Body=b"odd")
    changes = aws("s3", "sync", "--delete", "--no-progress", tree, url)
    assert sorted(line.split(":")[0] for line in changes.splitlines()) == ["delete", "upload", "upload", "upload"]
    assert fetch(tls_server, aws("s3", "presign", f"{url}/a b+c%2F.txt").strip()) == b"odd"
    aws("s3", "mv", f"{url}/large", f"{url}/moved")
    assert in_bucket(s3, bucket) == digests({name.replace("large", "moved"): data for name, data in FILES.items()})
    aws("s3", "rb", "--force", url)
    assert bucket not in [each["Name"] for each in s3.list_buckets()["Buckets"]]


IN_PARTS = {"upload_cutoff": "5Mi", "copy_cutoff": "5Mi"}


@pytest.mark.parametrize(
    ("either_server", "options"),
    [("server", {}), ("tls_server", {}), ("tls_server", IN_PARTS), ("server", IN_PARTS | {"v2_auth": "true"})],
    ids=["http", "https", "https-in-parts", "http-in-parts-v2"],
    indirect=["either_server"],
)
def test_rclone(either_server, s3, tree, tmp_path, options):
    run, bucket = rclone(either_server, tmp_path, **options), f"rclone-{secrets.token_hex(6)}"
    run("copy", tree, f"hay:{bucket}")
    assert in_bucket(s3, bucket) == digests(FILES)
    assert s3.head_object(Bucket=bucket, Key="large")["ETag"].endswith('-3"') == bool(options)

    run("touch", "--timestamp", "2001-02-03T04:05:06", f"hay:{bucket}/empty")
    assert json.loads(run("lsjson", f"hay:{bucket}/empty"))[0]["ModTime"].startswith("2001-02-03")
    (tree / "a b+c%2F.txt").rename(tree / "renamed")
    os.utime(tree / "large", (1_700_000_000, 1_700_000_000))
    run("sync", tree, f"hay:{bucket}")
    assert s3.head_object(Bucket=bucket, Key="large")["Metadata"]["mtime"] == "1700000000"
    run("check", tree, f"hay:{bucket}")

    run("copy", f"hay:{bucket}", f"hay:{bucket}-copy")
    run("copy", f"hay:{bucket}-copy", tmp_path / "back", "--multi-thread-cutoff", "5Mi")
    assert on_disk(tmp_path / "back") == on_disk(tree)
    run("purge", f"hay:{bucket}")
    assert bucket not in [each["Name"] for each in s3.list_buckets()["Buckets"]]


def test_rclone_with_only_a_write_grant(server, tree, tmp_path):
    s3, user = s3_client(server), f"user-{secrets.token_hex(6)}"
    bucket, other = bucket_on(s3), bucket_on(s3)
    with hayrick.open(server.url, access_key=ACCESS_KEY, secret_key=SECRET_KEY) as store:
        store.admin.add_user(user)
        store.admin.grant(bucket, user, "write")
        key = store.admin.add_key(user)
    run = rclone(server, tmp_path, (key.access_key, key.secret_key), **IN_PARTS)
    run("copyto", tree / "empty", f"hay:{bucket}/alone")
    run("sync", tree, f"hay:{bucket}")
    assert in_bucket(s3, bucket) == digests(FILES)
    assert run("lsf", "hay:").split() == [f"{bucket}/"]
    assert fetch(server, run("link", f"hay:{bucket}/a b+c%2F.txt").strip()) == b"odd"
    assert "403" in run("copyto", tree / "empty", f"hay:{other}/alone", fails=True)
    run("purge", f"hay:{bucket}/deep")
    assert len(names_in(s3, bucket)) == len(FILES) - 1


@pytest.fixture
def fs(either_server):
    trust = {"client_kwargs": {"verify": str(either_server.ca_file)}} if either_server.ca_file else {}
    return s3fs.S3FileSystem(
        endpoint_url=either_server.url, key=ACCESS_KEY, secret=SECRET_KEY, skip_instance_cache=True, **trust
    )


def test_s3fs_with_whole_files(fs, s3, tree):
    fs.mkdir(bucket := f"s3fs-{secrets.token_hex(6)}")
    for name, data in FILES.items():
        fs.pipe_file(f"{bucket}/{name}", data, chunksize=5 * MiB)
    assert in_bucket(s3, bucket) == digests(FILES)
    assert fs.cat(f"{bucket}/a b+c%2F.txt") == b"odd"
    for start, end in [(0, 1), (5 * MiB - 2, 5 * MiB + 2), (-3, None), (len(LARGE) - 1, len(LARGE) + 9)]:
        assert fs.cat_file(f"{bucket}/large", start=start, end=end) == LARGE[start:end]
    assert sorted(fs.ls(bucket)) == [f"{bucket}/{name}" for name in ("a b+c%2F.txt", "deep", "empty", "large")]
    assert fs.isdir(f"{bucket}/deep/er") and not fs.exists(f"{bucket}/dee")
    fs.copy(f"{bucket}/large", f"{bucket}/copy")
    fs.put_file(tree / "large", f"{bucket}/put", chunksize=5 * MiB)
    assert in_bucket(s3, bucket) == digests(FILES | {"copy": LARGE, "put": LARGE})
    fs.rm(bucket, recursive=True)
    assert not fs.exists(bucket)


@pytest.mark.parametrize("data", [b"small", LARGE], ids=["small", "in-parts"])
def test_s3fs_with_open_files(fs, s3, bucket, data):
    path = f"{bucket}/file"
    for mode in ("xb", "wb", "ab"):
        with fs.open(path, mode, block_size=5 * MiB) as file:
            file.write(data)
    with pytest.raises(FileExistsError), fs.open(path, "xb", block_size=5 * MiB) as file:
        file.write(data)
    assert in_bucket(s3, bucket) == digests({"file": data * 2})
    with fs.open(path, block_size=MiB) as file:
        file.seek(len(data) - 2)
        assert file.read(4) == data[-2:] + data[:2]


@pytest.fixture
def arrow(either_server):
    trust = {"tls_ca_file_path": str(either_server.ca_file)} if either_server.ca_file else {}
    return pyarrow.fs.S3FileSystem(
        endpoint_override=either_server.url, access_key=ACCESS_KEY, secret_key=SECRET_KEY, **trust
    )


def test_pyarrow_with_parquet(arrow, bucket):
    table = pyarrow.table({"n": range(3000), "kind": ["a b", "c/d", "é"] * 1000})
    pyarrow.parquet.write_table(table, f"{bucket}/one.parquet", filesystem=arrow)
    assert pyarrow.parquet.read_table(f"{bucket}/one.parquet", filesystem=arrow) == table
    layout = {"format": "parquet", "filesystem": arrow}
    for behaviour in ("error", "delete_matching"):
        pyarrow.dataset.write_dataset(
            table,
            f"{bucket}/set",
            partitioning=["kind"],
            partitioning_flavor="hive",
            existing_data_behavior=behaviour,
            **layout,
        )
    assert pyarrow.dataset.dataset(f"{bucket}/set", partitioning="hive", **layout).to_table().sort_by("n") == table


def test_pyarrow_with_files_and_directories(arrow, s3, bucket):
    for name, data in FILES.items():
        with arrow.open_output_stream(f"{bucket}/{name}") as stream:
            stream.write(data)
    assert in_bucket(s3, bucket) == digests(FILES)
    with arrow.open_input_file(f"{bucket}/large") as file:
        assert file.read_at(4, 10 * MiB - 2) == LARGE[10 * MiB - 2 : 10 * MiB + 2]
    arrow.create_dir(f"{bucket}/x/y")
    arrow.move(f"{bucket}/a b+c%2F.txt", f"{bucket}/x/moved")
    found = arrow.get_file_info(pyarrow.fs.FileSelector(f"{bucket}/x", recursive=True))
    assert sorted((each.base_name, each.type.name) for each in found) == [("moved", "File"), ("y", "Directory")]
    arrow.delete_dir(f"{bucket}/x")
    assert arrow.get_file_info(f"{bucket}/x").type.name == "NotFound"
    arrow.delete_dir_contents(bucket)
    assert names_in(s3, bucket) == []


class Pipe(io.RawIOBase):
    """Cannot seek, so its length is unknown."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read

    def readable(self):
        return True


@pytest.mark.parametrize("data", [b"", b"small", LARGE], ids=["empty", "small", "in-parts"])
def test_the_transfer_manager_of_boto3(s3, bucket, tmp_path, data):
    config = TransferConfig(preferred_transfer_client="classic")
    (tmp_path / "up").write_bytes(data)
    s3.upload_file(tmp_path / "up", bucket, "file", {"Metadata": {"a": "b"}}, Config=config)
    s3.upload_fileobj(Pipe(data), bucket, "piped", {"ChecksumAlgorithm": "SHA256"}, Config=config)
    s3.copy({"Bucket": bucket, "Key": "file"}, bucket, "copy", Config=config)
    for name in ("file", "piped", "copy"):
        s3.download_file(bucket, name, tmp_path / name, Config=config)
    assert set(on_disk(tmp_path).values()) == {checksum("sha1", data)}


def test_boto3_without_keys(either_server, s3, bucket):
    """Over TLS it frames the body, but only a signer would have added the header that names the form."""
    s3.put_bucket_acl(Bucket=bucket, ACL="public-read-write")
    s3_client(either_server, keys=None).put_object(Bucket=bucket, Key="gift", Body=b"data")
    assert in_bucket(s3, bucket) == digests({"gift": b"data"})
