"""Decodes S3's aws-chunked bodies. Each chunk is `HEX-SIZE[;chunk-signature=HEX] CRLF DATA CRLF`; trailers follow."""

import hashlib
import re

from hayrick.errors import Invalid
from hayrick.model import Bytes
from hayrick.web.auth.sigv4 import ChunkSigner
from hayrick.web.messages import Headers

_SIZE_LINE = re.compile(rb"([0-9a-fA-F]{1,16})(?:;chunk-signature=([0-9a-f]{64}))?\r\n")
_TRAILER_SIGNATURE = b"x-amz-trailer-signature"
_FRAMING_BYTES_MAX = 1024  # Of one size line, and of all the trailers.


class AwsChunked:
    """Gives data out before its signature is checked, so nothing may be committed until `finish` has returned."""

    def __init__(self, signer: ChunkSigner | None) -> None:
        self._signer = signer
        self._framing = b""  # Held back, since it is not complete.
        self._before_size = b""  # What ends the chunk before.
        self._left = 0
        self._sha256 = hashlib.sha256()
        self._signature = b""
        self._has_ended = False

    def feed(self, received: bytes) -> list[Bytes]:
        data: list[Bytes] = []
        received, self._framing, at = self._framing + received, b"", 0
        while at < len(received):
            if self._left:
                data.append(piece := memoryview(received)[at : at + self._left])
                at, self._left = at + len(piece), self._left - len(piece)
                if self._signer:
                    self._sha256.update(piece)
                    self._check_if_whole(self._signer)
            elif self._has_ended or (end := received.find(b"\n", at + len(self._before_size)) + 1) == 0:
                self._framing, at = received[at:], len(received)
                if len(self._framing) > _FRAMING_BYTES_MAX:
                    raise _malformed()
            else:
                self._begin_chunk(received[at:end])
                at = end
        return data

    def finish(self) -> Headers:
        """Gives the trailers."""
        if not self._has_ended or not self._framing.endswith(b"\n"):
            raise Invalid("The body ended before its last aws-chunked frame.", "IncompleteBody")
        fields = (line.partition(b":") for line in self._framing.splitlines() if line)
        trailers = {name.strip().lower(): value.strip() for name, _, value in fields}
        if self._signer and trailers:
            signature = trailers.pop(_TRAILER_SIGNATURE, b"")
            self._signer.check_trailer(b"".join(b"%b:%b\n" % each for each in sorted(trailers.items())), signature)
        return trailers

    def _begin_chunk(self, framing: bytes) -> None:
        line = _SIZE_LINE.fullmatch(framing, len(self._before_size))
        if not (line and framing.startswith(self._before_size)):
            raise _malformed()
        self._left, self._signature, self._before_size = int(line[1], 16), line[2] or b"", b"\r\n"
        self._has_ended = not self._left
        if self._signer:
            self._sha256 = hashlib.sha256()
            self._check_if_whole(self._signer)

    def _check_if_whole(self, signer: ChunkSigner) -> None:
        if not self._left:
            signer.check_chunk(self._sha256.digest(), self._signature)


def _malformed() -> Invalid:
    return Invalid("The body is not in the aws-chunked form that its headers announce.", "InvalidRequest")
