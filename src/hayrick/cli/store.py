"""`hayrick store`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hayrick.addresses import DEFAULT_PORT, make_url, parse_address
from hayrick.cli.arguments import File, Url, argument
from hayrick.cli.serve import optional_file
from hayrick.cli.terminal import announce
from hayrick.errors import Invalid
from hayrick.logs import LogFormat, log_as_a_server
from hayrick.server.addresses import advertised, listen_address
from hayrick.server.options import parse_zone
from hayrick.units import counted

_DEFAULT_PORT = DEFAULT_PORT + 1


def store(
    *folders: Annotated[Path, argument("DIR")],
    join: Annotated[str, Parameter(metavar="URL[,URL...]")],
    listen: Annotated[str, Parameter(metavar="HOST:PORT")] = f"127.0.0.1:{_DEFAULT_PORT}",
    advertise: Url = None,
    zone: Annotated[str, Parameter(metavar="NAME", show_default=False)] = "",
    tls_cert: File = None,
    tls_key: File = None,
    tls_ca: File = None,
    log_format: LogFormat = "text",
) -> None:
    """Give this machine's disks to a cluster.

    It needs the cluster's HAYRICK_CLUSTER_SECRET in the environment.

    Example: `hayrick store /mnt/a /mnt/b --join http://10.0.0.1:8420 --listen 10.0.0.2:8421 --zone rack2`

    Args:
        folders: One folder on each disk. They are created if need be.
        join: The gateways. Any one of them will do.
        listen: The address to listen on. Port 0 takes any free port.
        advertise: The URL at which the others reach this store, if that is not where it listens.
        zone: What fails together, such as a rack. A volume's copies go to different zones.
        tls_cert: The certificate for TLS, followed by its chain, in PEM form.
        tls_key: Its private key, in PEM form and without a password.
        tls_ca: The authority of the other machines' certificates. By default, the system's.
        log_format: With json, each line that the store prints is a JSON object.
    """
    from hayrick.metrics.rows import count_as_a_lone_store
    from hayrick.node.links import Links
    from hayrick.server.credentials import given_cluster_secret
    from hayrick.server.registering import register_at
    from hayrick.server.sockets import listen as listen_on
    from hayrick.server.sockets import use_all_descriptors
    from hayrick.server.store import StoreProcess
    from hayrick.server.tls import load_optional_tls

    log_as_a_server(log_format)
    addresses = [
        parse_address(each, "http", DEFAULT_PORT, "a gateway's URL") for each in join.replace(",", " ").split()
    ]
    if not (folders and addresses):
        raise Invalid("A store needs a folder and a gateway: hayrick store DIR --join URL.")
    gateways, zone = [make_url(*address) for address in addresses], parse_zone(zone)
    tls = load_optional_tls(optional_file(tls_cert), optional_file(tls_key))
    links = Links(given_cluster_secret(required=True) or "", optional_file(tls_ca))
    links.tls()
    use_all_descriptors()
    scheme = "https" if tls else "http"
    (listening,) = listen_on(*listen_address(listen, scheme, _DEFAULT_PORT), 1, 0)
    url = advertised(advertise, scheme, listening)

    def joined(disk_count: int) -> None:
        disks = counted(disk_count, "disk")
        announce(f"Hayrick is storing on {disks} at {url} for {', '.join(gateways)}. Ctrl-C stops it.")

    roots = [Path(os.path.expanduser(folder)) for folder in folders]
    count_as_a_lone_store()
    process = StoreProcess(url, links, partial(register_at, gateways, links))
    process.run(roots, zone, listening, tls.context if tls else None, joined)
