"""Uploads in parts. Completing one writes a head that lists the parts' pieces, and copies no data."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from hayrick import checksums, limits
from hayrick.accounts import Caller
from hayrick.catalog import edits
from hayrick.catalog.catalog import Catalog
from hayrick.catalog.records import Completion, Multipart, Part, no_such_multipart
from hayrick.checksums import Algorithm, Checksum
from hayrick.directory.directory import Directory
from hayrick.errors import Corrupt, Invalid, NotFound, TooLarge
from hayrick.host import Host
from hayrick.objects.access import Access
from hayrick.objects.audit import audited
from hayrick.objects.committer import Claim, Committer
from hayrick.objects.heads import Target, head
from hayrick.objects.meta import PartMeta, encode_meta, unpack_manifest
from hayrick.objects.uploads import PartUpload, Uploads
from hayrick.units import format_size
from hayrick.volume.changes import Receipt


class ChosenPart(NamedTuple):
    """A part as the client who completes the upload remembers it."""

    number: int
    etag: str
    checksum: Checksum | None = None


class Plan(NamedTuple):
    multipart: Multipart
    parts: list[Part]
    size: int
    completion: Completion


class Multiparts:
    def __init__(
        self, host: Host, directory: Directory, catalog: Catalog, access: Access, committer: Committer, uploads: Uploads
    ) -> None:
        self._host = host
        self._directory = directory
        self._catalog = catalog
        self._access = access
        self._committer = committer
        self._uploads = uploads

    def begin(
        self, target: Target, by: Caller, algorithm: Algorithm | None = None, *, composite: bool = False
    ) -> Multipart:
        now_ns = self._host.now_ns()
        multipart_id = now_ns.to_bytes(8) + self._host.random_bytes(16)
        beside = target.attributes, target.modified_ns, target.acl, target.tags, algorithm, composite
        multipart = Multipart(multipart_id, target.bucket, target.name, now_ns, by.user.name, *beside)
        self._committer.check_writable()
        self._catalog.commit_one(edits.BeginMultipart(multipart))
        return multipart

    def unfinished(self, bucket: str, name: bytes, multipart_id: bytes) -> Multipart:
        multipart, completion = self._catalog.multiparts.find(bucket, name, multipart_id)
        if completion:
            raise no_such_multipart()
        return multipart

    def begin_part(self, multipart: Multipart, number: int) -> PartUpload:
        if not 1 <= number <= limits.PARTS_MAX:
            raise Invalid(f"A part's number must be between 1 and {limits.PARTS_MAX}.")
        allowances = self._catalog.allowances(multipart.bucket)
        next_parts = self._catalog.multiparts.parts(multipart.id, number - 1, 1) if allowances else []
        old_size = sum(part.size for part in next_parts if part.number == number)

        def check_size(size: int) -> None:
            if size > limits.PART_BYTES_MAX:
                raise TooLarge(f"The limit for a part is {format_size(limits.PART_BYTES_MAX)}.")
            for allowance in allowances:
                allowance.check(size - old_size, 0)

        return PartUpload(self._uploads, check_size, multipart, number)

    def plan(self, bucket: str, name: bytes, multipart_id: bytes, chosen: Sequence[ChosenPart]) -> Plan | Completion:
        """What completing would make, or what it made if this is a repeat."""
        if any(one.number >= other.number for one, other in pairwise(chosen)):
            raise Invalid("The parts must be listed once each, in ascending order.", "InvalidPartOrder")
        stored = {part.number: part for part in self._catalog.multiparts.parts(multipart_id)}
        multipart, completion = self._catalog.multiparts.find(bucket, name, multipart_id)  # After, in case of a rival.
        if completion:
            if completion.etag != _etag_of(chosen):
                raise no_such_multipart()
            return completion
        parts = [_matching(stored.get(choice.number), choice) for choice in chosen]
        if small := next((part for part in parts[:-1] if part.size < limits.PART_BYTES_MIN), None):
            least = format_size(limits.PART_BYTES_MIN)
            raise Invalid(f"Part {small.number} is under {least}, as only the last may be.", "EntityTooSmall")
        completion = Completion(_etag_of(chosen), _checksum_of(multipart, parts))
        return Plan(multipart, parts, sum(part.size for part in parts), completion)

    def complete(self, plan: Plan, only_head: bytes | None = None) -> Completion:
        multipart, pieces = plan.multipart, self._uploads.begin()
        beside = multipart.attributes, multipart.modified_ns, only_head, multipart.acl, multipart.tags
        target = Target(multipart.bucket, multipart.name, *beside, plan.completion.checksum)
        target.bucket_ttl_ns = self._access.settings(multipart.bucket).ttl_ns
        try:
            for part in plan.parts:
                for address, size in self._entries_of(multipart, part):
                    pieces.add(address, size)
            parts = encode_meta([PartMeta(part.number, part.size, part.checksum) for part in plan.parts])
            claim = head(target, pieces.manifest(), plan.size, plan.completion.etag, pieces.id, parts)

            def edit_for(receipt: Receipt) -> edits.Edit:
                put = claim.edit_for(receipt)
                assert isinstance(put, edits.PutName)
                uploads = [part.upload for part in plan.parts]
                return edits.CompleteMultipart(multipart.id, uploads, put, plan.completion, bool(pieces.count))

            self._committer.commit_one(Claim(claim.draft, edit_for))
        except BaseException as error:
            pieces.abort()
            if not (isinstance(error, NotFound) and self._is_completed(plan)):  # A repeat of this request won.
                raise
        return plan.completion

    def abort(self, multipart: Multipart, by: Caller) -> None:
        target = f"{multipart.bucket}/{multipart.name.decode()}"
        edit = edits.AbortMultipart(multipart.id)
        self._committer.commit_one(audited(edit, by, self._host.now_ns(), "abort-upload", target))

    def _entries_of(self, multipart: Multipart, part: Part) -> list[tuple[bytes, int]]:
        """Asks the indexes for each piece, so that one known to be lost cannot replace a sound object."""
        if manifest := self._catalog.multiparts.manifest(multipart.id, part):
            entries = unpack_manifest(manifest)
            with suppress(Corrupt, NotFound):
                self._directory.pin([address for address, _ in entries])
                return entries
        self.unfinished(multipart.bucket, multipart.name, multipart.id)
        raise Invalid(f"Part {part.number} was replaced during the completion, or is damaged.", "InvalidPart")

    def _is_completed(self, plan: Plan) -> bool:
        multipart = plan.multipart
        return self._catalog.multiparts.find(multipart.bucket, multipart.name, multipart.id)[1] == plan.completion


def _matching(part: Part | None, choice: ChosenPart) -> Part:
    if part is None or part.md5.hex() != choice.etag or choice.checksum not in (None, part.checksum):
        message = f"Part {choice.number} was not uploaded, or its ETag or checksum is another."
        raise Invalid(message, "InvalidPart")
    return part


def _etag_of(chosen: Sequence[ChosenPart]) -> str:
    try:
        digests = b"".join(bytes.fromhex(choice.etag) for choice in chosen)
    except ValueError:
        return ""
    return f"{hashlib.md5(digests, usedforsecurity=False).hexdigest()}-{len(chosen)}"


def _checksum_of(multipart: Multipart, parts: list[Part]) -> Checksum | None:
    algorithm = multipart.algorithm
    if algorithm is None:  # None was asked for, but parts that agree on a CRC give the whole's for nothing.
        algorithms = {part.checksum.algorithm if part.checksum else None for part in parts}
        if len(algorithms) > 1 or (algorithm := algorithms.pop()) is None or not checksums.can_join(algorithm):
            return None
    digests = [(part.checksum.digest, part.size) for part in parts if part.checksum]
    if not multipart.is_composite:
        return checksums.joined(algorithm, digests)
    if parts[-1].number != len(parts):
        raise Invalid("With a composite checksum, the parts must be numbered from 1 without gaps.", "InvalidPartOrder")
    return checksums.composite(algorithm, [digest for digest, _ in digests])
