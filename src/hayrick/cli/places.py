"""How a command line names things in a store."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

from hayrick import Bucket, Entry
from hayrick.errors import NotFound
from hayrick.model import check_bucket_name, encode_text


class Place(NamedTuple):
    """`BUCKET`, or `BUCKET/NAME`, where the name may be a prefix."""

    bucket: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        bucket, _, name = text.partition("/")
        encode_text(name)
        return cls(check_bucket_name(bucket), name)

    def __str__(self) -> str:
        return f"{self.bucket}/{self.name}" if self.name else self.bucket

    @property
    def folder(self) -> str:
        """The name as a folder's prefix, so that `2026` does not take in `20260/x`."""
        return self.name if not self.name or self.name.endswith("/") else f"{self.name}/"

    def contents(self, bucket: Bucket, delimiter: str = "") -> Iterator[Entry]:
        """The object of this name, if there is one, and what is in the folder of this name."""
        itself = [] if self.name == self.folder else bucket.find_many([self.name])
        return chain(filter(None, itself), bucket.list(self.folder, delimiter=delimiter))

    def empty(self) -> NotFound:
        return NotFound(f"There is nothing under {self}.")


def is_blob_id(text: str) -> bool:
    return "/" not in text
