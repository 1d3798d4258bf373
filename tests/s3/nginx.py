"""A real nginx before a server, set up with the lines that docs/s3.md gives."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.s3.programs import program
from tests.support.server import LOOPBACK_NAMES, certify, wait_until

PAGE = Path(__file__).parents[2] / "docs" / "s3.md"

# One process, which keeps the user that it has and so can use pytest's private folder.
FRAME = """
daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server { %s }
}
"""


class Proxy(NamedTuple):
    """Stands in for the server wherever a client is made."""

    url: str
    port: int
    ca_file: Path | None


def documented_lines():
    return re.search(r"```nginx\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]


@contextmanager
def nginx(server, folder, lines, tls=False):
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ca_file, listen = None, f"listen 127.0.0.1:{port};"
    if tls:
        ca_file, certificate, key = certify(folder, *LOOPBACK_NAMES)
        listen = f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
    assert "http://127.0.0.1:8420" in lines
    (folder / "nginx.conf").write_text(FRAME % f"{listen}\n{lines.replace('http://127.0.0.1:8420', server.url)}\n")

    def is_listening():
        assert process.poll() is None, (folder / "error.log").read_text()
        return (folder / "nginx.pid").exists()

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_listening, "nginx listens")
            yield Proxy(f"{'https' if tls else 'http'}://127.0.0.1:{port}", port, ca_file)
        finally:
            process.kill()
