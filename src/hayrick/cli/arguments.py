"""The arguments and flags that commands share."""

from typing import Annotated

from cyclopts import Parameter


def argument(name: str) -> Parameter:
    """One that is given by position. Unlike a flag, it has no environment variable."""
    return Parameter(name=name, show_env_var=False)


def path_or_dash(name: str) -> Parameter:
    return Parameter(name=name, show_env_var=False, allow_leading_hyphen=True, validator=_refuse_flags)


def _refuse_flags(_: object, value: str) -> None:
    """Letting `-` through also lets a mistyped flag through, which would pass for a file's name."""
    if value.startswith("-") and value != "-":
        raise ValueError(f"There is no such flag. For a file of that name, write ./{value}")


BucketName = Annotated[str, argument("BUCKET")]
UserName = Annotated[str, argument("USER")]

Count = Annotated[str | None, Parameter(metavar="COUNT")]
Duration = Annotated[str | None, Parameter(metavar="DURATION")]
File = Annotated[str | None, Parameter(metavar="FILE")]
Name = Annotated[str | None, Parameter(metavar="NAME")]
Size = Annotated[str | None, Parameter(metavar="SIZE")]
Url = Annotated[str | None, Parameter(metavar="URL")]
