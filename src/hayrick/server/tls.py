"""The server's certificate and key. They are read once, in the parent, so that a bad file stops the start."""

import re
import ssl
from pathlib import Path
from typing import NamedTuple, NoReturn

from hayrick.errors import Invalid
from hayrick.limits import MiB

_FILE_BYTES_MAX = 1 * MiB
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


class Tls(NamedTuple):
    context: ssl.SSLContext
    certificate: str  # The server's own, as PEM: without its chain, and without a key that shares its file.


def check_paired(certificate_file: Path | None, key_file: Path | None) -> None:
    if (certificate_file is None) != (key_file is None):
        raise Invalid("Give both --tls-cert and --tls-key, or neither. They may name the same file.")


def load_optional_tls(certificate_file: Path | None, key_file: Path | None) -> Tls | None:
    check_paired(certificate_file, key_file)
    return load_tls(certificate_file, key_file) if certificate_file and key_file else None


def load_tls(certificate_file: Path, key_file: Path) -> Tls:
    def refuse_password() -> NoReturn:  # Or OpenSSL would wait for one on the terminal.
        raise Invalid(f"The TLS key {key_file} has a password. Write a copy without one, with `openssl pkey`.")

    certificate = _CERTIFICATE.search(_read(certificate_file, "certificate"))
    if not certificate:
        raise Invalid(f"{certificate_file} holds no certificate in PEM form, which --tls-cert needs.")
    if b"PRIVATE KEY-----" not in _read(key_file, "key"):
        raise Invalid(f"{key_file} holds no private key in PEM form, which --tls-key needs.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_cert_chain(certificate_file, key_file, refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise Invalid(
                f"The TLS key {key_file} does not match the first certificate in {certificate_file}."
            ) from None
        reason = (error.reason or "one of them is damaged").lower().replace("_", " ")
        raise Invalid(f"Cannot use the TLS certificate {certificate_file} and key {key_file}: {reason}.") from None
    return Tls(context, certificate[0].decode())


def _read(path: Path, what: str) -> bytes:
    try:
        if path.exists() and not path.is_file():  # OpenSSL reads it again, which a pipe does not allow.
            raise Invalid(f"Cannot read the TLS {what} {path}: it is not a regular file.")
        with path.open("rb") as file:
            return file.read(_FILE_BYTES_MAX)
    except OSError as error:
        raise Invalid(f"Cannot read the TLS {what} {path}: {error.strerror}.") from None
