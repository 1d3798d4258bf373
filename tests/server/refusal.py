"""Runs a server that must not start."""

import subprocess

from tests.support.server import HAYRICK, clean_environment


def refusal(folder, *flags, listen="127.0.0.1:0", **environment):
    """What it said, with any wrapping of lines undone."""
    command = [*HAYRICK, "serve", folder, "--listen", listen, *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=clean_environment(**environment), timeout=30)
    assert done.returncode != 0 and "Traceback" not in done.stderr, done.stderr
    return " ".join(done.stderr.split())
