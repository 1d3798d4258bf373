"""The `hayrick` command."""

import sys

from cyclopts import App, config

from hayrick.cli.serve import serve
from hayrick.errors import Error

app = App(name="hayrick", config=config.Env("HAYRICK_", command=False))
app.command(serve)


def main() -> None:
    try:
        app()
    except Error as error:
        sys.exit(f"hayrick: {error}")
