"""The roll of gateways on PostgreSQL. Its writes wait neither for the catalog's writers, nor a disk, nor a standby."""

from hayrick.catalog.reader import Reader
from hayrick.catalog.roll import Member

_SILENCE_S_MAX = 86_400
_REPLACED_S = 10  # For one whose address the signer has now: with a new folder, a gateway has a new name.
_SILENCE_S = "extract(epoch FROM now() - signed_at)::FLOAT8"
_WITHOUT_WAITING = "RETURNING set_config('synchronous_commit', 'off', true)"
_SIGN = f"""INSERT INTO gateways VALUES (?1, ?2, ?3, ?4, now())
    ON CONFLICT (name) DO UPDATE SET url = ?2, machine = ?3, zone = ?4, signed_at = now() {_WITHOUT_WAITING}"""
_STRIKE_OFF = f"""DELETE FROM gateways
    WHERE {_SILENCE_S} > CASE WHEN url = ? AND machine = ? THEN {_REPLACED_S} ELSE {_SILENCE_S_MAX} END
    {_WITHOUT_WAITING}"""


class PostgresRoll:
    def __init__(self, reader: Reader) -> None:
        self._rows = reader.rows

    def sign(self, member: Member) -> None:
        self._rows(_SIGN, *member)
        self._rows(_STRIKE_OFF, member.url, member.machine)

    def leave(self, name: str) -> None:
        self._rows(f"DELETE FROM gateways WHERE name = ? {_WITHOUT_WAITING}", name)

    def silences_s(self) -> dict[Member, float]:
        rows = self._rows(f"SELECT name, url, machine, zone, {_SILENCE_S} FROM gateways")
        return {Member(*fields): silence_s for *fields, silence_s in rows}
