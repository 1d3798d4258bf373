"""Reads a copy back from its disk: what is damaged in it, and the digest by which it is compared with the others."""

from collections.abc import Generator

from crc32c import crc32c

from hayrick.limits import MiB
from hayrick.node.messages import Verdict
from hayrick.volume.aside import salvage
from hayrick.volume.audit import GONE, Audit, IndexMismatch, Live, Step
from hayrick.volume.superblock import has_both_copies
from hayrick.volume.trail import Trail
from hayrick.volume.volume import Volume

_DIGEST_READ_BYTES = 1 * MiB


def check(volume: Volume, digest_bytes: int) -> Generator[Step, None, Verdict]:
    """The digest is of the log's first `digest_bytes`."""
    volume.mark.set_suspect(False)  # Before the reading, so that a failure from now on counts anew.
    try:
        return (yield from _check(volume, digest_bytes))
    except IndexMismatch:
        volume.rebuild_index()
    try:
        verdict = yield from _check(volume, digest_bytes)
    except IndexMismatch:
        return Verdict(flaws=["reads differently each time"])
    verdict.had_wrong_index = True
    return verdict


def _check(volume: Volume, digest_bytes: int) -> Generator[Step, None, Verdict]:
    view, (position, _) = volume.snapshot()
    file, verdict, digested_to = view.log.file, Verdict(file_id=view.file_id), 0
    file.forget(position.length, 0)  # The page cache would vouch for bytes that the disk has lost.
    audit, trail = Audit(view, position.length, position.totals.next_key), Trail(file, position.length)
    if not has_both_copies(file, view.log.superblock):
        verdict.flaws.append("has lost one copy of its superblock")
    for found in audit.walk():
        if isinstance(found, Step):
            stop = min(found.offset, digest_bytes)
            for at in range(digested_to, stop, _DIGEST_READ_BYTES):
                verdict.digest = crc32c(salvage(file, at, min(at + _DIGEST_READ_BYTES, stop)), verdict.digest)
            digested_to = max(digested_to, stop)
            trail.advance(found.offset)
            yield found
        elif isinstance(found, Live):
            verdict.needles += 1
            if found.data is None:
                verdict.damaged.append((found.needle.key, found.needle.address, found.needle.time_ns))
        else:
            verdict.flaws.append(f"is damaged from offset {found.offset} to {found.end}")
    verdict.damaged += [(key, b"", 0) for key in audit.keys(GONE)]
    return verdict
