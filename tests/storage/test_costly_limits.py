"""The rows of docs/limits.md that are costly to reach. Each is tried with its constant made small."""

from importlib import import_module

import pytest

from hayrick.accounts import ADMINISTRATOR, Caller, User
from hayrick.errors import Invalid, TooLarge
from hayrick.limits import GiB, MiB
from hayrick.objects.heads import Target
from hayrick.objects.local_box import LocalBox
from hayrick.objects.reading import FRONT
from hayrick.web.s3.copying import _copy
from tests.storage.ledger import BUCKET, get_object, put_object
from tests.support.pictures import dimensions, jpeg


def shrink(monkeypatch: pytest.MonkeyPatch, module: str, name: str, stated: int, small: int) -> None:
    assert getattr(import_module(module), name) == stated
    monkeypatch.setattr(f"{module}.{name}", small)


def test_a_users_tokens(box: LocalBox, monkeypatch: pytest.MonkeyPatch) -> None:
    shrink(monkeypatch, "hayrick.catalog.apply_settings", "TOKENS_PER_USER_MAX", 100_000, 3)
    first, second, _ = (box.tokens.issue(ADMINISTRATOR, "") for _ in range(3))
    for _ in range(30):
        with pytest.raises(Invalid, match="3 tokens"):
            box.tokens.issue(ADMINISTRATOR, "")
    box.tokens.renew(first, ADMINISTRATOR)
    assert box.tokens.find(box.tokens.issue(Caller(User("ann"), "ANN"), ""))
    box.tokens.cancel(second, ADMINISTRATOR)
    assert box.tokens.find(box.tokens.issue(ADMINISTRATOR, ""))


def test_a_named_photo(box: LocalBox, monkeypatch: pytest.MonkeyPatch) -> None:
    def thumbnail_of(size: int) -> bytes:
        put_object(box, "cat", jpeg(300, 200).ljust(size, b"\0"))
        return bytes(box.sizes.get(ADMINISTRATOR, BUCKET, b"cat", "thumbnail").data)

    shrink(monkeypatch, "hayrick.objects.named_sizes", "NAMED_PHOTO_BYTES_MAX", 256 * MiB, 16_384)
    assert dimensions(thumbnail_of(16_384)) == (128, 85)
    for size in 16_385, 200_000:
        with pytest.raises(TooLarge, match="16 KiB"):
            thumbnail_of(size)


def test_a_copy(box: LocalBox, monkeypatch: pytest.MonkeyPatch) -> None:
    def copy(size: int) -> None:
        put_object(box, "source", bytes(size))
        source = box.names.open_as(ADMINISTRATOR, BUCKET, b"source", FRONT)
        upload = box.names.begin_upload(Target(BUCKET, b"copy"))
        _copy(source, range(size), None, upload, upload.finish)

    shrink(monkeypatch, "hayrick.web.s3.copying", "COPY_BYTES_MAX", 5 * GiB, 1024)
    copy(1024)
    for size in 1025, 200_000:
        with pytest.raises(Invalid, match="one copy is 1 KiB"):
            copy(size)
    assert get_object(box, "copy") == bytes(1024)
