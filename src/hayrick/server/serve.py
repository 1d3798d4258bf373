"""Starts a server on a data folder."""

import os
import resource
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from hayrick.errors import disk_errors
from hayrick.host import Host
from hayrick.host.system import system
from hayrick.objects.box import Box
from hayrick.server.credentials import administrator, generate_key_pair
from hayrick.server.options import Options
from hayrick.server.presence import RunningServer, announce, sole_server
from hayrick.server.sockets import listen, url_of
from hayrick.server.supervisor import Supervisor
from hayrick.server.tls import load_tls
from hayrick.server.worker import work
from hayrick.store.folder import Folder

_PORT_PATIENCE_S = 3.0


class Started(NamedTuple):
    url: str
    workers: int
    credentials: str  # Where they are, in words.


def serve(options: Options, started: Callable[[Started], None]) -> None:
    """Serves until SIGTERM or SIGINT. `started` is called once connections are being taken."""
    tls = options.tls_cert and options.tls_key and load_tls(options.tls_cert, options.tls_key)
    context, certificate = tls or (None, None)
    host = Host()
    folder = Folder(host, options.folder)
    count = options.workers or system.core_count()
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with disk_errors(f"serve {options.folder}"):
        folder.prepare()
        with sole_server(host, folder) as was_unclean:
            with closing(Box(options.folder, options.settings, host)) as box:
                box.open_volumes()  # Recovers once here, instead of in every worker.
            keys, where = administrator(host.disk, options.folder)
            listeners = listen(*options.address(), count, _PORT_PATIENCE_S if was_unclean else 0)
            url, run_keys = url_of(listeners[0], options.scheme), generate_key_pair()
            announce(host, folder, RunningServer(url, os.getpid(), *run_keys, certificate))
            jobs = [partial(work, options, [keys, run_keys], url, context, listener) for listener in listeners]
            Supervisor(jobs).run(lambda: started(Started(url, count, where)))
