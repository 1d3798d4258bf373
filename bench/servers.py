"""Runs each contender on free loopback ports, with keys made for this run."""

import json
import secrets
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

import hayrick
from bench.processes import LOOPBACK, Child, free_ports, started
from bench.run import Failed, require
from hayrick.client.store import Store

ACCESS_KEY, SECRET_KEY = "bench", secrets.token_hex(16)
BUCKET = "bench"
HAYRICK = [sys.executable, "-m", "hayrick"]
HAYRICK_KEYS = {"HAYRICK_ACCESS_KEY": ACCESS_KEY, "HAYRICK_SECRET_KEY": SECRET_KEY}
BLOBS = "/v1/blobs"
_BODY_TYPE = {"Content-Type": "application/octet-stream"}


class Server:
    def __init__(self, child: Child, port: int, headers: dict[str, str] | None = None) -> None:
        self.child = child
        self.url = f"http://{LOOPBACK}:{port}"
        self.headers = headers or {}
        self._pool = urllib3.HTTPConnectionPool(LOOPBACK, port, timeout=120, retries=False, maxsize=16)

    def ask(self, method: str, path: str, body: bytes | None = None, *, status: int = 200) -> bytes:
        return self.answer(method, path, body, status=status).data

    def answer(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        status: int = 200,
        headers: dict[str, str] | None = None,
    ) -> urllib3.BaseHTTPResponse:
        headers = self.headers | (_BODY_TYPE if body else {}) | (headers or {})
        try:
            answer = self._pool.request(method, path, body=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise Failed(f"{method} {self.url}{path}: {error}") from error
        require(answer.status == status, f"{method} {self.url}{path} answered {answer.status}: {answer.data[:200]!r}")
        return answer


class Hayrick(Server):
    def connect(self) -> Store:
        return hayrick.open(self.url, access_key=ACCESS_KEY, secret_key=SECRET_KEY)


class Seaweed(Server):
    """Requests go to the volume server, so SeaweedFS is spared its lookups in the master."""

    def __init__(self, child: Child, folder: Path, port: int, master_port: int, s3_port: int) -> None:
        super().__init__(child, port)
        self.folder = folder
        self.master = Server(child, master_port)
        self.s3_url = f"http://{LOOPBACK}:{s3_port}"

    def new_paths(self, count: int, collection: str = "") -> list[str]:
        grant = json.loads(self.master.ask("GET", f"/dir/assign?count={count}&collection={collection}"))
        require(grant.get("count") == count, f"SeaweedFS did not grant {count} ids: {grant}")
        return [f"/{grant['fid']}", *(f"/{grant['fid']}_{number}" for number in range(1, count))]

    def writable_volumes(self) -> set[int]:
        layouts = json.loads(self.master.ask("GET", "/dir/status"))["Topology"]["Layouts"]
        return {volume_id for layout in layouts or [] for volume_id in layout["writables"] or []}


@contextmanager
def run_hayrick(folder: Path, workers: int, cores: set[int] | None = None) -> Iterator[Hayrick]:
    [port] = free_ports(1)
    command = [*HAYRICK, "serve", str(folder), "--listen", f"{LOOPBACK}:{port}", "--workers", str(workers)]
    basic = b64encode(f"{ACCESS_KEY}:{SECRET_KEY}".encode()).decode()
    with started(command, cores=cores, env=HAYRICK_KEYS) as child:
        server = Hayrick(child, port, {"Authorization": f"Basic {basic}"})
        child.wait_until(lambda: server.ask("GET", "/v1/health") is not None)
        yield server


@contextmanager
def run_seaweed(folder: Path, cores: set[int] | None = None, *, with_s3: bool = False) -> Iterator[Seaweed]:
    folder.mkdir()
    names = [f"{part}.{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", f"-logdir={folder}", "server", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", f"-dir={folder}"]
    command += ["-master.telemetry=false", "-volume.max=4000", "-master.volumeSizeLimitMB=1024"]
    command += ["-master.maxParallelVacuumPerServer=100"]  # Or a vacuum idles 10 s for each further volume.
    command += [f"-{name}={port}" for name, port in ports.items()]
    if with_s3:
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "bench", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command += ["-s3", f"-s3.ip.bind={LOOPBACK}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    try:
        with started(command, cores=cores, cwd=folder) as child:
            server = Seaweed(child, folder, ports["volume.port"], ports["master.port"], ports["s3.port"])
            # A new master grants once, and then answers 503 until it has warmed up.
            child.wait_until(lambda: server.new_paths(1) and server.new_paths(1))
            yield server
    finally:
        for port in ports.values():  # It puts a socket for each service here, wherever its data is.
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink(missing_ok=True)


@contextmanager
def run_nginx(folder: Path, root: Path, cores: set[int] | None = None) -> Iterator[Server]:
    folder.mkdir()
    [port] = free_ports(1)
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    # Without a master process it stays the user who can read `root`.
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000000; {temporary}
            server {{ listen {LOOPBACK}:{port}; root "{root}"; location = /ready {{ return 200 ready; }} }}
        }}
    """)
    with started(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], cores=cores) as child:
        server = Server(child, port)
        child.wait_until(lambda: server.ask("GET", "/ready"))
        yield server
