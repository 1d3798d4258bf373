"""Hayrick, SeaweedFS and MinIO as S3 servers, all driven through presigned URLs."""

import hmac
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from statistics import median
from urllib.parse import quote, urlencode, urlsplit

from bench.processes import LOOPBACK, Child, free_ports, started
from bench.run import Run
from bench.servers import ACCESS_KEY, BUCKET, SECRET_KEY, Server, run_hayrick, run_seaweed
from bench.table import PER_SECOND, Row, Target, compared

OURS, SEAWEED, MINIO = "Hayrick", "SeaweedFS", "MinIO"
THREADS = 8


class S3(Server):
    def __init__(self, child: Child, url: str, folder: Path) -> None:
        super().__init__(child, urlsplit(url).port or 0)
        self.folder = folder
        self._host = urlsplit(url).netloc
        self._started_s = int(time.time())

    def presign(self, method: str, name: str = "", query: Mapping[str, object] | None = None, age_s: int = 0) -> str:
        """botocore takes twenty times as long, which would be most of a round of puts."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self._started_s - age_s))
        scope, path = f"{stamp[:8]}/us-east-1/s3/aws4_request", f"/{BUCKET}/{quote(name)}".removesuffix("/")
        credentials = f"X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={ACCESS_KEY}%2F{scope.replace('/', '%2F')}"
        signed = f"{credentials}&X-Amz-Date={stamp}&X-Amz-Expires=86400&X-Amz-SignedHeaders=host"
        if query:
            signed += "&" + urlencode(sorted(query.items()), quote_via=quote)
        request = f"{method}\n{path}\n{signed}\nhost:{self._host}\n\nhost\nUNSIGNED-PAYLOAD"
        text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{sha256(request.encode()).hexdigest()}"
        return f"{path}?{signed}&X-Amz-Signature={hmac.digest(_key(scope), text.encode(), 'sha256').hex()}"

    def call(self, method: str, name: str = "", body: bytes | None = None, **query: object) -> bytes:
        parameters = {key.replace("_", "-"): value for key, value in query.items()}
        return self.ask(method, self.presign(method, name, parameters), body)

    def put_all(self, objects: Iterable[tuple[str, bytes]]) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(lambda each: self.call("PUT", *each), objects))


@cache
def _key(scope: str) -> bytes:
    key = f"AWS4{SECRET_KEY}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key


@contextmanager
def run_all(run: Run, root: Path, cores: set[int] | None) -> Iterator[dict[str, S3]]:
    """Those that are installed, each with one empty bucket."""
    with ExitStack() as stack:
        ours = stack.enter_context(run_hayrick(root / OURS, 1, cores))
        servers = {OURS: S3(ours.child, ours.url, root / OURS)}
        if run.has("weed"):
            seaweed = stack.enter_context(run_seaweed(root / SEAWEED, cores, with_s3=True))
            servers[SEAWEED] = S3(seaweed.child, seaweed.s3_url, root / SEAWEED)
        if run.has("minio"):
            address = f"{LOOPBACK}:{free_ports(1)[0]}"
            settings = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY}
            settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_SCANNER_SPEED": "slowest"}
            command = ["minio", "server", "--certs-dir", root / "certs", "--address", address, root / MINIO]
            child = stack.enter_context(started(command, cores=cores, env=settings))
            servers[MINIO] = S3(child, f"http://{address}", root / MINIO)
        for server in servers.values():
            warm_up(server)
        yield servers


def warm_up(server: S3) -> None:
    """SeaweedFS can stall or answer 500 while it grows a bucket's first volumes."""
    server.child.wait_until(lambda: server.call("PUT") is not None)
    server.child.wait_until(lambda: server.call("PUT", "warm", b"warm" * 1024) is not None)
    server.ask("DELETE", server.presign("DELETE", "warm"), status=204)


def against_peers(
    work: str, rates: Mapping[str, Sequence[float]], target: Target, form: str = PER_SECOND, *, writes: bool = False
) -> Iterator[Row]:
    """The target is held against the faster peer."""
    peers = sorted((name for name in (SEAWEED, MINIO) if name in rates), key=lambda name: -median(rates[name]))
    for peer in peers:
        label = f"{peer}, which does not sync" if writes and peer == SEAWEED else peer
        yield compared(work, rates[OURS], label, rates[peer], target if peer == peers[0] else None, form)
