"""`hayrick serve`."""

import logging
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hayrick import limits
from hayrick.cli.terminal import counted, say
from hayrick.objects.settings import Settings
from hayrick.policy import policy_changes
from hayrick.server.options import DEFAULT_CACHE_CONTROL, DEFAULT_FOLDER, Options, parse_domain
from hayrick.units import format_size, parse_duration, parse_size

if TYPE_CHECKING:
    from hayrick.server.serve import Started

_VOLUME_SIZE = format_size(limits.VOLUME_BYTES_DEFAULT).replace(" ", "")


def serve(
    folder: Annotated[Path, Parameter(name="DIR", env_var="HAYRICK_DIR")] = DEFAULT_FOLDER,
    /,
    *,
    listen: Annotated[str, Parameter(metavar="HOST:PORT")] = Options.listen,
    tls_cert: Annotated[str | None, Parameter(metavar="FILE")] = None,
    tls_key: Annotated[str | None, Parameter(metavar="FILE")] = None,
    domain: Annotated[str | None, Parameter(metavar="NAME")] = None,
    workers: int | None = None,
    volume_size: Annotated[str, Parameter(metavar="SIZE")] = _VOLUME_SIZE,
    cache_control: str = DEFAULT_CACHE_CONTROL,
    client_timeout: Annotated[str, Parameter(metavar="DURATION")] = f"{limits.CLIENT_TIMEOUT_S_DEFAULT}s",
    compact_at: Annotated[str | None, Parameter(metavar="SHARE")] = None,
    erase_within: Annotated[str | None, Parameter(metavar="DURATION")] = None,
    scrub_every: Annotated[str | None, Parameter(metavar="DURATION")] = None,
    task_rate: Annotated[str | None, Parameter(metavar="SIZE")] = None,
) -> None:
    """Serve a data folder over HTTP or HTTPS.

    The last four flags are stored in the folder, and stay in force until they are given again.

    Example: `hayrick serve /srv/hayrick --listen 0.0.0.0:8420`

    Args:
        folder: The data folder. It is created if need be.
        listen: The address to listen on. Port 0 takes any free port.
        tls_cert: The certificate for HTTPS, followed by its chain, in PEM form.
        tls_key: Its private key, in PEM form and without a password.
        domain: Lets S3 clients name a bucket in the host, as BUCKET.NAME.
        workers: How many processes serve. By default, one for each core.
        volume_size: The size at which a volume is full.
        cache_control: The Cache-Control header of blobs.
        client_timeout: How long a client may stall before it is dropped.
        compact_at: The share of garbage at which a volume is compacted, or never. At first, 25%.
        erase_within: How soon deleted bytes must have left the disk, like 7d. At first, never.
        scrub_every: How often every byte is verified, or never. At first, 30d.
        task_rate: How much a compaction or a scrub reads a second, or unlimited. At first, 64MiB.
    """
    from hayrick.server import serve as server

    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s", force=True)
    logging.getLogger("hayrick").setLevel(logging.INFO)
    folder = Path(os.path.expanduser(folder))
    changes = policy_changes(compact_at, erase_within, scrub_every, task_rate)
    settings = Settings(parse_size(volume_size), policy_changes=changes)
    options = Options(
        folder,
        listen,
        workers,
        cache_control,
        parse_duration(client_timeout),
        settings,
        domain=parse_domain(domain) if domain else None,
        tls_cert=_file(tls_cert),
        tls_key=_file(tls_key),
    )
    server.serve(options, lambda started: _greet(folder, started))


def _file(text: str | None) -> Path | None:
    return None if text is None else Path(os.path.expanduser(text))


def _greet(folder: Path, started: "Started") -> None:
    is_default = folder.absolute() == DEFAULT_FOLDER.absolute() and "HAYRICK_AT" not in os.environ
    at = [] if is_default else ["--at", str(folder.absolute())]

    def command(*words: str) -> str:
        return shlex.join([*_program(), *words, *at])

    say(f"Hayrick is serving {folder} at {started.url} with {counted(started.workers, 'worker')}. Ctrl-C stops it.")
    say(f"The credentials are in {started.credentials}")
    say()
    say("Try this in another terminal, from the same folder:")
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
