"""Picks this platform's system calls."""

import sys

if sys.platform == "darwin":
    from hayrick.host import darwin as system
else:
    from hayrick.host import linux as system

__all__ = ["system"]
