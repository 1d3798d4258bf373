"""Who may do what needs credentials."""

from base64 import b64encode
from collections.abc import Iterable
from hmac import compare_digest

from hayrick.web.messages import Headers


class Authority:
    def __init__(self, key_pairs: Iterable[tuple[str, str]]) -> None:
        self._tokens = [b64encode(f"{access}:{secret}".encode()) for access, secret in key_pairs]

    def allows(self, headers: Headers) -> bool:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"basic":
            for known in self._tokens:
                if compare_digest(token.strip(), known):
                    return True
        return False
