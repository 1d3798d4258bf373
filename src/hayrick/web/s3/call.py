"""An S3 request, once it is known where it points and who sent it."""

from urllib.parse import quote

from msgspec import Struct

from hayrick.accounts import Caller
from hayrick.checksums import Checksum
from hayrick.errors import Invalid
from hayrick.model import Bytes
from hayrick.web.auth.sigv4 import ChunkSigner
from hayrick.web.messages import Headers, Response


class Call(Struct, gc=False):
    bucket: str
    name: bytes
    query: dict[str, str]  # Only the operation's own parameters.
    headers: Headers  # With those that came in the query.
    caller: Caller
    signer: ChunkSigner | None = None
    body: Bytes = b""  # Verified. An operation that streams its body reads it from the request instead.
    bucket_url: str = ""

    @property
    def resource(self) -> str:
        return quote(f"/{self.bucket}/{self.name.decode()}" if self.name else f"/{self.bucket}")

    def url(self) -> str:
        return f"{self.bucket_url}/{quote(self.name)}"

    def text(self, header: bytes) -> str | None:
        return None if (value := self.headers.get(header)) is None else value.decode(errors="replace")


def done(head: bytes = b"") -> Response:
    return Response(200, head + b"content-length: 0\r\n")


def quoted(etag: str) -> bytes:
    return b'"%b"' % etag.encode()


def check_version(version: str | None) -> None:
    if version not in (None, "null"):
        raise Invalid("Versioning is off, so the only version is null.")


def checksum_type(checksum: Checksum) -> str:
    return "COMPOSITE" if checksum.parts else "FULL_OBJECT"


def checksum_line(checksum: Checksum | None) -> bytes:
    return f"x-amz-checksum-{checksum.algorithm}: {checksum}\r\n".encode() if checksum else b""


def checksum_lines(checksum: Checksum | None) -> bytes:
    return checksum_line(checksum) + f"x-amz-checksum-type: {checksum_type(checksum)}\r\n".encode() if checksum else b""


def checksum_element(checksum: Checksum | None) -> list[tuple[str, str]]:
    return [(f"Checksum{checksum.algorithm.upper()}", str(checksum))] if checksum else []


def checksum_elements(checksum: Checksum | None) -> list[tuple[str, str]]:
    return [*checksum_element(checksum), ("ChecksumType", checksum_type(checksum))] if checksum else []
