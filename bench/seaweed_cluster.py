"""SeaweedFS as a cluster on this machine: a master, a volume server for each copy, and for S3 a filer."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bench.cluster import COPIES
from bench.processes import LOOPBACK, Child
from bench.run import Failed, require
from bench.servers import Seaweed, Server, run_weed, weed_ports, weed_s3_flags

_REPLICATION = f"00{COPIES - 1}"  # Further copies on other servers of the same rack.
_INDEX_ENTRY_BYTES = 16
_GRPC_PORT_OFFSET = 10_000
_READY_PATHS = {"master": "/dir/status", "volume": "/healthz", "filer": "/healthz"}


class SeaweedCluster(NamedTuple):
    server: Seaweed  # The first volume server. Like the others, it has every volume.
    volume_folders: list[Path]

    def check_copies(self, blobs_min: int) -> None:
        """That each volume server's indexes list so many blobs."""
        for folder in self.volume_folders:
            blobs = sum(index.stat().st_size for index in folder.glob("*.idx")) // _INDEX_ENTRY_BYTES
            require(blobs >= blobs_min, f"{folder} holds {blobs:,} blobs of {blobs_min:,} or more acknowledged")


@contextmanager
def run_seaweed_cluster(root: Path, *, with_s3: bool = False) -> Iterator[SeaweedCluster]:
    with ExitStack() as stack:

        def start(role: str, folder: Path, ports: dict[str, int], *flags: str) -> Child:
            folder.mkdir(parents=True, exist_ok=True)
            child = stack.enter_context(run_weed(role, folder, ports, flags))
            child.wait_until(lambda: Server(child, ports["port"]).answer("GET", _READY_PATHS[role]))
            return child

        master = weed_ports("")
        flags = ["-mdir=.", "-peers=none", "-telemetry=false", "-volumeSizeLimitMB=1024"]
        start("master", root / "master", master, *flags, f"-defaultReplication={_REPLICATION}")
        join = f"-master={LOOPBACK}:{master['port']}.{master['port.grpc']}"

        folders = [root / f"volumes{number}" for number in range(COPIES)]
        volume_servers = []
        for folder in folders:
            ports = weed_ports("")
            volume_servers.append((start("volume", folder, ports, join, f"-dir={folder}", "-max=4000"), ports["port"]))

        filer, (child, port) = _filer_ports(), volume_servers[0]
        server = Seaweed(child, folders[0], port, master["port"], filer["s3.port"])
        server.wait_until_granting()
        if with_s3:
            (root / "filer").mkdir()
            start("filer", root / "filer", filer, join, *weed_s3_flags(root / "filer"))
        yield SeaweedCluster(server, folders)


def _filer_ports() -> dict[str, int]:
    """Its S3 server only starts if the filer's gRPC port is at the usual distance from its HTTP port."""
    for _ in range(100):
        ports = weed_ports("", "s3.")
        ports["port"] = ports["port.grpc"] - _GRPC_PORT_OFFSET
        with suppress(OSError), socket.create_server((LOOPBACK, ports["port"])):
            return ports
    raise Failed("no pair of free ports was found for the filer")
