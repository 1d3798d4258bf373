"""Arguments that are given by position. Unlike flags, they have no environment variable."""

from cyclopts import Parameter


def argument(name: str) -> Parameter:
    return Parameter(name=name, show_env_var=False)
