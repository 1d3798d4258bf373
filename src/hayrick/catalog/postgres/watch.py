"""Finds out, over a second connection, why an answer is late.

A timeout alone cannot tell a frozen server, which must be given up within seconds, from a long statement.
"""

import asyncio
import time
from contextlib import suppress

import asyncpg

from hayrick.catalog.postgres.server import ANSWER_S_MAX, DRIVER_ERRORS, STALL_S_MAX, Crowded, Server
from hayrick.errors import Error

_EVERY_S = 0.25
_IDLE_SIGHTINGS_MAX = 6  # One proves nothing: the statement or its answer may be on the way.
_IS_WORKING = "SELECT wait_event_type IS DISTINCT FROM 'Client' FROM pg_stat_activity WHERE pid = $1"
# The server's own timeout for idle transactions misses a client that froze halfway through sending or receiving.
_END_STALLED_BLOCKERS = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ANY (pg_blocking_pids($1)) AND application_name = 'hayrick' AND wait_event_type = 'Client'
        AND state_change < now() - interval '{STALL_S_MAX} s'"""


class Silent(Exception):
    """The server answers nobody."""


class Overdue(Exception):
    """The server is up, but the statement has had its time."""


async def watch(server: Server, backend_pid: int, wait_s_max: float) -> Exception:
    """Returns, with the reason, when waiting any longer is pointless."""
    deadline = time.monotonic() + wait_s_max
    while time.monotonic() < deadline:
        try:
            if await _is_cut_off(server, backend_pid, deadline):
                return ConnectionError("the connection has gone dead")
        except Crowded:
            await asyncio.sleep(ANSWER_S_MAX)
        except (*DRIVER_ERRORS, Error):
            return Silent("it does not answer")
    return Overdue(f"a statement took more than {wait_s_max:g} s")


async def _is_cut_off(server: Server, backend_pid: int, deadline: float) -> bool:
    connection = await server.connect()
    try:
        idle_sightings = 0
        while idle_sightings < _IDLE_SIGHTINGS_MAX and time.monotonic() < deadline:
            async with asyncio.timeout(ANSWER_S_MAX):
                idle_sightings = 0 if await connection.fetchval(_IS_WORKING, backend_pid) else idle_sightings + 1
                with suppress(asyncpg.InsufficientPrivilegeError):
                    await connection.execute(_END_STALLED_BLOCKERS, backend_pid)
            await asyncio.sleep(_EVERY_S)
        return idle_sightings == _IDLE_SIGHTINGS_MAX
    finally:
        connection.terminate()
