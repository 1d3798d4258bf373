"""What one process serves from: the rules of this layer, put together over a catalog and a directory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from hayrick import limits
from hayrick.catalog.catalog import Catalog
from hayrick.directory.directory import Directory
from hayrick.errors import Unavailable
from hayrick.feed.answering import LocalFeed
from hayrick.host import Host
from hayrick.host.system import system
from hayrick.objects.access import Access
from hayrick.objects.audit import Audit
from hayrick.objects.blobs import Blobs
from hayrick.objects.buckets import Buckets
from hayrick.objects.cache import Cache
from hayrick.objects.collector import Collector
from hayrick.objects.committer import Committer
from hayrick.objects.darkroom import Darkroom
from hayrick.objects.files import Files
from hayrick.objects.intents import Intents
from hayrick.objects.leases import Leases
from hayrick.objects.lifecycle import Lifecycles
from hayrick.objects.moves import Moves
from hayrick.objects.multiparts import Multiparts
from hayrick.objects.named_sizes import NamedSizes
from hayrick.objects.names import Names
from hayrick.objects.photos import Photos
from hayrick.objects.tokens import Tokens
from hayrick.objects.upkeep import Chore
from hayrick.objects.uploads import Uploads
from hayrick.reports import Task, TaskKind
from hayrick.services import Service, Services
from hayrick.store.folder import Folder
from hayrick.upgrading import UpgradeStatus


class Box(ABC):
    """Safe across threads. It does not survive a fork: the child opens its own."""

    announcements: tuple[tuple[str, str], ...] = ()  # Headers for every answer.

    def __init__(
        self, host: Host, folder: Folder, catalog: Catalog, directory: Directory, intents: Intents, decoders: int | None
    ) -> None:
        self.host = host
        self.catalog = catalog
        self.directory = directory
        self.committer = committer = Committer(directory, intents)
        uploads = Uploads(host, committer)
        self.cache = cache = Cache(directory, host.now_ns)
        self.darkroom = darkroom = Darkroom(decoders or system.core_count())
        self.blobs = Blobs(directory, catalog, committer, cache, host.now_ns)
        self.photos = Photos(host, directory, self.blobs, darkroom)
        self.collector = Collector(host, directory, catalog, committer, intents)
        self.access = access = Access(host, catalog)
        self.buckets = Buckets(host, catalog, committer, self.collector)
        self.leases = leases = Leases(host, directory, catalog, access, committer)
        self.names = Names(host, directory, catalog, access, committer, uploads, leases)
        self.sizes = NamedSizes(host, directory, self.names, committer, darkroom)
        self.files = Files(host, directory, catalog, access, uploads, leases, self.names)
        self.moves = Moves(host, directory, catalog, access, uploads, leases, self.collector)
        self.feed = LocalFeed(host, folder, catalog, directory)
        self.tokens = Tokens(host, catalog, committer)
        self.multiparts = Multiparts(host, directory, catalog, access, committer, uploads)
        self.lifecycles = Lifecycles(host, catalog, access, committer, self.multiparts)
        self._chores = [
            Chore(access.forget, every_s=2),
            Chore(cache.follow_settings, every_s=0),
            Chore(cache.probe, every_s=1),
            Chore(darkroom.stop_idle, every_s=5),
            Chore(uploads.buffers.free_idle, every_s=10),
            Chore(uploads.keep_alive, every_s=limits.UPLOAD_SILENCE_S_MAX / 6),
        ]
        self._duties = [
            Chore(self._unless_a_mirror(leases.recover_abandoned), every_s=0.5),
            Chore(self._unless_a_mirror(self.collector.run_once), every_s=1),
            Chore(self._unless_a_mirror(self.lifecycles.step), every_s=0),
        ]

    def request(self, kind: TaskKind, bytes_per_s: int | None = None) -> list[Task]:
        """Queues a compaction or a scrub of the whole store, for whichever process runs the tasks."""
        self.directory.check_not_in_safe_mode()
        self._unless_a_mirror(self.collector.run_once)()  # So that what is expired or released counts as garbage.
        return self._queue_tasks(kind, bytes_per_s)

    def check_names_are_known(self) -> None:
        if (mode := self.directory.mode()).is_unreconciled:
            raise Unavailable("The catalog is being rebuilt from the volumes; `hayrick status` shows how far it is.")
        if mode.is_filling:
            raise Unavailable("This mirror is making its first copy; `hayrick mirror status` shows how far it is.")

    def services(self, origin: str, *, only_gateways: bool) -> Services:
        """`origin` is the URL by which the asker came. It waits for no catalog and no store."""
        is_a_mirror, found = bool(self.directory.mode().mirror_of), self._gateways(origin)

        def with_role(services: list[Service]) -> list[Service]:
            return [replace(each, roles=[*each.roles, "mirror"]) for each in services] if is_a_mirror else services

        found = replace(found, gateways=with_role(found.gateways))
        if only_gateways:
            return found
        caches = [_cache_service(node) for node in self.cache.states()]
        return replace(found, stores=with_role(self._stores(origin)), caches=caches)

    def _unless_a_mirror(self, duty: Callable[[], object]) -> Callable[[], object]:
        """A mirror's names change only as its source's do."""
        directory = self.directory
        return lambda: directory.mode().mirror_of or duty()

    @abstractmethod
    def may_follow(self) -> bool:
        """Whether it is this process's turn to do a mirror's work."""

    @abstractmethod
    def make_volume(self, volume_id: int) -> None:
        """For the process that follows."""

    @abstractmethod
    def outlast_old_mode(self) -> None:
        """Returns once every process obeys the last change."""

    @abstractmethod
    def start_upgrade(self, audit: Audit) -> UpgradeStatus | None: ...

    @abstractmethod
    def finalize_upgrade(self, audit: Audit) -> None: ...

    @abstractmethod
    def _queue_tasks(self, kind: TaskKind, bytes_per_s: int | None) -> list[Task]: ...

    @abstractmethod
    def _gateways(self, origin: str) -> Services: ...

    @abstractmethod
    def _stores(self, origin: str) -> list[Service]: ...

    @abstractmethod
    def start(self) -> None:
        """Starts the background work."""

    @abstractmethod
    def health(self) -> str:
        """Raises unless it serves."""

    @abstractmethod
    def status(self, url: str | None = None) -> dict[str, Any]: ...

    def close(self) -> None:
        self.darkroom.close()
        self.cache.close()


def _cache_service(node: dict[str, object]) -> Service:
    address = str(node["address"])
    return Service(address, f"memcached://{address}", "live" if node["state"] == "live" else "dead", [], "")
