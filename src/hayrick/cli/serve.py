"""`hayrick serve`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hayrick import limits
from hayrick.addresses import DEFAULT_FOLDER
from hayrick.cli.arguments import Duration, File, Name, Size, Url
from hayrick.cli.delivery import NO_FLAGS, DeliveryFlags
from hayrick.cli.terminal import announce, say
from hayrick.client.http.endpoint import server_url
from hayrick.delivery import delivery_changes
from hayrick.logs import LogFormat, is_json, log_as_a_server
from hayrick.model import SECOND_NS, duration_ns
from hayrick.objects.settings import Settings
from hayrick.policy import policy_changes
from hayrick.server.addresses import parse_gateway_url
from hayrick.server.options import (
    DEFAULT_CACHE_CONTROL,
    Options,
    parse_domain,
    parse_window,
    parse_zone,
)
from hayrick.units import counted, parse_duration, parse_size

if TYPE_CHECKING:
    from hayrick.server.serve import Started

_CLUSTER, _MONITORING = "Cluster", "Monitoring"


def serve(
    folder: Annotated[Path, Parameter(name="DIR", env_var="HAYRICK_DIR")] = DEFAULT_FOLDER,
    /,
    *,
    listen: Annotated[str, Parameter(metavar="HOST:PORT")] = Options.listen,
    tls_cert: File = None,
    tls_key: File = None,
    domain: Name = None,
    workers: int | None = None,
    volume_size: Size = None,
    cache_control: str = DEFAULT_CACHE_CONTROL,
    client_timeout: Annotated[str, Parameter(metavar="DURATION")] = f"{limits.CLIENT_TIMEOUT_S_DEFAULT}s",
    compact_at: Annotated[str | None, Parameter(metavar="SHARE")] = None,
    erase_within: Duration = None,
    scrub_every: Duration = None,
    task_rate: Size = None,
    lease_soft: Duration = None,
    lease_hard: Duration = None,
    mirror_of: Url = None,
    log_format: Annotated[LogFormat, Parameter(group=_MONITORING)] = "text",
    access_log: Annotated[bool, Parameter(group=_MONITORING)] = False,
    no_request_metrics: Annotated[bool, Parameter(group=_MONITORING)] = False,
    decoders: Annotated[int | None, Parameter(group="Photos")] = None,
    delivery: DeliveryFlags = NO_FLAGS,
    catalog: Annotated[str | None, Parameter(metavar="URL", group=_CLUSTER)] = None,
    no_store: Annotated[bool, Parameter(group=_CLUSTER)] = False,
    copies: Annotated[int | None, Parameter(group=_CLUSTER)] = None,
    min_copies: Annotated[int | None, Parameter(group=_CLUSTER)] = None,
    dead_after: Annotated[str | None, Parameter(metavar="DURATION", group=_CLUSTER)] = None,
    balance_window: Annotated[str | None, Parameter(metavar="HH:MM-HH:MM", group=_CLUSTER)] = None,
    store_listen: Annotated[str | None, Parameter(metavar="HOST:PORT", group=_CLUSTER)] = None,
    advertise: Annotated[str | None, Parameter(metavar="URL", group=_CLUSTER)] = None,
    advertise_gateway: Annotated[str | None, Parameter(metavar="URL", group=_CLUSTER)] = None,
    zone: Annotated[str | None, Parameter(metavar="NAME", group=_CLUSTER)] = None,
    tls_ca: Annotated[str | None, Parameter(metavar="FILE", group=_CLUSTER)] = None,
) -> None:
    """Serve a data folder, or a cluster, over HTTP or HTTPS.

    The flags that say "at first" are kept in the catalog, and stay in force until they are given again.

    Example: `hayrick serve /srv/hayrick --listen 0.0.0.0:8420`

    Args:
        folder: The data folder. It is created if need be.
        listen: The address to listen on. Port 0 takes any free port.
        tls_cert: The certificate for HTTPS, followed by its chain, in PEM form.
        tls_key: Its private key, in PEM form and without a password.
        domain: Lets S3 clients name a bucket in the host, as BUCKET.NAME.
        workers: How many processes serve. By default, one for each core.
        volume_size: The size at which a volume is full. By default 4GiB, or what a cluster was last given.
        cache_control: The Cache-Control header of blobs.
        client_timeout: How long a client may stall before it is dropped.
        compact_at: The share of garbage at which a volume is compacted, or never. At first, 25%.
        erase_within: How soon deleted bytes must have left the disk, like 7d. At first, never.
        scrub_every: How often every byte is verified, or never. At first, 30d.
        task_rate: How much a compaction or a scrub reads a second, or unlimited. At first, 64MiB.
        lease_soft: How long a file's writer may be silent before another may take over. At first, 60s.
        lease_hard: How long it may be silent before the server closes the file. At first, 20m.
        mirror_of: Be a read-only copy of the store at that URL, until promoted. It takes that store's keys.
        log_format: With json, each line that the server prints is a JSON object.
        access_log: Log a line for each request.
        no_request_metrics: Do not count requests. The other metrics stay, and the console's charts are empty.
        decoders: How many photos each worker decodes at a time. By default, the workers share the cores.
        catalog: A postgresql:// URL. If the folder has a catalog of its own, that is moved there.
        no_store: Be only a gateway, and keep no volumes in the folder.
        copies: How many stores keep each volume. At first, 1.
        min_copies: With fewer copies, writes and deletes are refused. By default 2, or 1 with --copies 1.
        dead_after: How long a store may be away before its copies are made anew. At first, 10m.
        balance_window: When the leader balances by itself, in its local time. At first, never.
        store_listen: Where the folder's own store listens; https:// turns on TLS. By default, any free port.
        advertise: The URL at which the others reach that store, if that is not where it listens.
        advertise_gateway: The URL at which clients reach this very gateway, if that is not where it listens.
        zone: The zone of the gateway and that store, such as their rack.
        tls_ca: The authority of the stores' certificates. By default, the system's.
    """
    from hayrick.server import serve as server

    log_as_a_server(log_format)
    folder = Path(os.path.expanduser(folder))
    changes = policy_changes(compact_at, erase_within, scrub_every, task_rate, lease_soft, lease_hard)
    given = {"copies": copies, "min_copies": min_copies, "dead_after_ns": _dead_after_ns(dead_after)}
    cluster_changes: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    if balance_window is not None:
        cluster_changes["balance_window"] = parse_window(balance_window)
    volume_bytes = None if volume_size is None else parse_size(volume_size)
    source = server_url(mirror_of) if mirror_of else ""
    settings = Settings(
        volume_bytes,
        policy_changes=changes,
        cluster_changes=cluster_changes,
        delivery_changes=delivery_changes(delivery.given()),
        mirror_of=source,
        decoders=decoders,
    )
    options = Options(
        folder,
        listen,
        workers,
        cache_control,
        parse_duration(client_timeout),
        settings,
        domain=parse_domain(domain) if domain else None,
        tls_cert=optional_file(tls_cert),
        tls_key=optional_file(tls_key),
        tls_ca=optional_file(tls_ca),
        catalog=(catalog or "").strip() or None,
        no_store=no_store,
        store_listen=store_listen,
        advertise=advertise,
        advertise_gateway=parse_gateway_url(advertise_gateway) if advertise_gateway else None,
        zone=parse_zone(zone or ""),
        access_log=access_log,
        counts_requests=not no_request_metrics,
    )
    server.serve(options, lambda started: _greet(folder, started))


def _dead_after_ns(text: str | None) -> int | None:
    """A store that is never taken for dead is one that is waited for a century."""
    return None if text is None else duration_ns(text) or limits.DURATION_S_MAX * SECOND_NS


def optional_file(text: str | None) -> Path | None:
    return None if text is None else Path(os.path.expanduser(text))


def _greet(folder: Path, started: "Started") -> None:
    is_default = folder.absolute() == DEFAULT_FOLDER.absolute() and "HAYRICK_AT" not in os.environ
    at = [] if is_default else ["--at", str(folder.absolute())]

    def command(*words: str) -> str:
        return shlex.join([*_program(), *words, *at])

    workers = counted(started.workers, "worker")
    announce(f"Hayrick is serving {folder} at {started.url} with {workers}. Ctrl-C stops it.")
    announce(f"The console is at {started.url}/ui and the credentials are in {started.credentials}")
    if started.secret:
        announce(f"It is a gateway of a cluster. Stores need the secret, which is in {started.secret}")
    if started.mirror_of:
        announce(f"It is a read-only mirror of {started.mirror_of}")
    if is_json():
        return
    say()
    say("Try this in another terminal, from the same folder:")
    if started.mirror_of:
        say(f"  {command('mirror', 'status')}")
    else:
        say(f"  echo hello | {command('put', '-', 'demo/hello.txt')}")
        say(f"  {command('get', 'demo/hello.txt')}")
    say(f"  {command('status')}")
    sys.stdout.flush()


def _program() -> list[str]:
    """The words that started this process."""
    script = sys.argv[0]
    if script.endswith("__main__.py"):
        return [sys.executable, "-m", "hayrick"]
    name = os.path.basename(script)
    on_path = shutil.which(name) == script and sys.prefix == sys.base_prefix  # A new terminal has no venv active.
    return [name if on_path else script]
