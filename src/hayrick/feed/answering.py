"""The feed of the store that this process has open."""

from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any, BinaryIO, cast

from hayrick.catalog.catalog import Catalog
from hayrick.catalog.image_folder import chunks_of
from hayrick.directory.directory import Directory
from hayrick.errors import Conflict, Corrupt, Invalid, Unavailable
from hayrick.feed import questions
from hayrick.feed.questions import Answer, Needles, Question, Standing
from hayrick.feed.receiving import Reception
from hayrick.host import Host
from hayrick.store.folder import Folder
from hayrick.topology import Mode
from hayrick.volume.changes import Graft
from hayrick.volume.tailing import STRETCH_BYTES


class LocalFeed:
    def __init__(self, host: Host, folder: Folder, catalog: Catalog, directory: Directory) -> None:
        self._host = host
        self._folder = folder
        self._catalog = catalog
        self._directory = directory

    def image(self) -> Generator[bytes, None, None]:
        self._reconciled_mode()
        return self._catalog.image()

    def receive(self) -> Reception:
        self._reconciled_mode()
        return Reception(self._host, self._folder, self._catalog, self._directory)

    def hand_back(self, image: BinaryIO) -> None:
        with closing(self.receive()) as reception:
            for chunk in chunks_of(image):
                reception.write(chunk)
            reception.finish()

    def ask(self, question: Question[Answer]) -> Answer:
        answer = self._answer(question, before := self._reconciled_mode())
        lineage = question.lineage if isinstance(question, questions.InLineage) else before.lineage
        if self._reconciled_mode().lineage != lineage:
            raise Unavailable("The store was restored, rebuilt or rolled back meanwhile.", "AnotherLineage")
        return cast(Answer, answer)

    def _answer(self, question: Question[Any], mode: Mode) -> object:
        catalog = self._catalog
        match question:
            case questions.AskCover():
                return catalog.cover()
            case questions.AskStanding(edit):
                if mode.mirror_of:
                    raise Conflict(f"That is a mirror itself. Follow its source, {mode.mirror_of}.")
                has_the_edit = not (edit and edit[0]) or catalog.may_have_edit(*edit)
                return Standing(catalog.cover(), self._directory.extents(), has_the_edit, mode.delivery.photo_sizes)
            case questions.AskEdits(_, after, last):
                if not 0 <= after.number <= last:
                    raise Invalid("The edits that were asked for end before they begin.")
                return catalog.records_after(after, last)
            case questions.AskStretch(_, volume_id, reach):
                with self._directory.firmly(volume_id):
                    return self._directory.stretch(volume_id, reach)
            case questions.AskNeedles(_, volume_id, keys):
                with self._directory.firmly(volume_id):
                    return self._needles(volume_id, keys)
            case questions.AskTrim(lineage):
                # A store that has yet to report may know of an edit that shows this catalog to be an old copy.
                return 0 if mode.waits_for or lineage != mode.lineage else catalog.trim_some_edits()
        raise AssertionError(question)

    def _needles(self, volume_id: int, keys: list[int]) -> Needles:
        grafts: list[Graft] = []
        dead: list[int] = []
        size = count = listed = 0
        while count < len(keys) and size < STRETCH_BYTES:
            if count == listed:  # In growing pages, since the first few may fill the answer.
                fronts = self._directory.fronts_among(volume_id, keys[count : (listed := 2 * count + 4)])
            if (key := keys[count]) not in fronts:
                dead.append(key)
            elif needle := fronts[key]:
                with suppress(Corrupt):
                    grafts.append(Graft.of(needle, needle.data()))
                    size += needle.length
            count += 1
        return Needles(count, grafts, dead)

    def _reconciled_mode(self) -> Mode:
        if (mode := self._catalog.cluster.mode()).is_unreconciled:
            raise mode.refusal_in_safe_mode()
        return mode
