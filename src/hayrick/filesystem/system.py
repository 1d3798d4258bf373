"""The filesystem: which store it opens, and the calls that read and change files."""

import errno
import inspect
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.compression import compr
from fsspec.config import apply_config
from fsspec.core import get_compression
from fsspec.utils import isfilelike

import hayrick
from hayrick.addresses import DEFAULT_FOLDER
from hayrick.client.paths import is_url, local_path
from hayrick.filesystem import bulk
from hayrick.filesystem.failures import failure, os_errors
from hayrick.filesystem.files import Reader, Writer
from hayrick.filesystem.pairs import check_targets_differ, in_safe_order
from hayrick.filesystem.plan import Plan
from hayrick.filesystem.tree import Tree, folder_prefix, split
from hayrick.filesystem.view import View, as_list
from hayrick.transfer.batches import CHUNK_BYTES
from hayrick.wire import ACCESS_KEY_VARIABLE, SECRET_KEY_VARIABLE

_AT_VARIABLE = "HAYRICK_AT"
_OPEN_OPTIONS = inspect.signature(hayrick.open).parameters.keys()
_FSSPEC_OPTIONS = {"use_listings_cache", "listings_expiry_time", "max_paths", "asynchronous"}
_MODES = {"overwrite": "wb", "create": "xb"}


class _Resolving(type(View)):  # type: ignore[misc]
    """fsspec caches and pickles an instance by its arguments, so `at` must be settled before fsspec sees them."""

    def __call__(cls, at: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        options = apply_config(cls, options if at is None else options | {"at": at})
        if (at := options.get("at")) is None:
            at = os.environ.get(_AT_VARIABLE) or DEFAULT_FOLDER
        options["at"] = at if is_url(at) else str(local_path(at, "a data folder or a server's URL").absolute())
        return super().__call__(**options)

    @property
    def _default_keys(cls) -> list[str | None]:
        return [os.environ.get(name) for name in (ACCESS_KEY_VARIABLE, SECRET_KEY_VARIABLE)]


class HayrickFileSystem(View, metaclass=_Resolving):
    """A data folder or a server as a filesystem, with paths like `BUCKET/NAME`.

    `at` is by default HAYRICK_AT, or else ./hayrick-data. The other options are those of `hayrick.open`. Failures are
    OSErrors, with Hayrick's own error as their `__cause__`.
    """

    _extra_tokenize_attributes = ("_default_keys",)

    def __init__(self, at: Any = None, **options: Any) -> None:
        if unknown := options.keys() - _OPEN_OPTIONS - _FSSPEC_OPTIONS:
            raise TypeError(f"There is no option {min(unknown)!r}. The options are {', '.join(_OPEN_OPTIONS)}.")
        super().__init__()
        self.at: str = at
        self._tree = Tree(at, {name: value for name, value in options.items() if name in _OPEN_OPTIONS})
        if is_url(at):
            self._tree.store()  # It only checks the URL, and takes the keys.

    def __repr__(self) -> str:
        return f"<HayrickFileSystem at {self.at!r}>"

    def to_dict(self, *, include_password: bool = True) -> dict[str, Any]:
        fields: dict[str, Any] = super().to_dict(include_password=include_password)
        return {name: value for name, value in fields.items() if include_password or name != "secret_key"}

    def close(self) -> None:
        """Lets go of the folder or the connections. A later call opens them again."""
        self._tree.close()

    def mkdir(self, path: str, create_parents: bool = True, **_: Any) -> None:
        """Only a bucket is made, since any other folder exists through the names in it."""
        path = self._strip_protocol(path)
        if "/" not in path and self.isdir(path):
            raise failure(errno.EEXIST, path)
        self._tree.check_bucket(path, create=create_parents or "/" not in path)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        path = self._strip_protocol(path)
        if not exist_ok and self.exists(path):
            raise failure(errno.EEXIST, path)
        if path:
            self._tree.check_bucket(path, create=True)

    def rmdir(self, path: str) -> None:
        path = self._strip_protocol(path)
        if "/" not in path:
            self._tree.delete_bucket(path)
        elif not self.isdir(path):
            raise failure(errno.ENOTDIR, path) if self.isfile(path) else self._tree.missing(path)
        else:
            with os_errors(path):
                if any(name != folder_prefix(path) for name in self._tree.names(path)):
                    raise failure(errno.ENOTEMPTY, path)
            bulk.delete(self._tree, [f"{path}/"])

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if "r" in mode or "b" not in mode:  # For text, fsspec comes back here for the bytes.
            return super().open(path, mode, block_size, cache_options, compression, **kwargs)
        compression = get_compression(self._strip_protocol(path), compression)
        file = super().open(path, mode, block_size, cache_options, **kwargs)
        if compression:
            file._compress_with(compr[compression])
        return file

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        cache_options: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Reader | Writer:
        if mode == "rb":
            with self._reading(path) as (bucket, name):
                caching: dict[str, Any] = {"cache_type": kwargs.get("cache_type"), "cache_options": cache_options}
                return Reader(self, path, bucket.open(name), block_size=block_size, **caching)
        if mode not in ("wb", "xb", "ab"):
            raise io.UnsupportedOperation(
                f"{mode!r} is not a mode. A file is never changed in place: use r, w, x or a."
            )
        if mode == "ab" and not autocommit:
            raise io.UnsupportedOperation("An append cannot be taken back, so it cannot be part of a transaction.")
        bucket, name = self._tree.place(path)
        with os_errors(path):
            try:
                file = bucket.open(name, mode, **bulk.write_options(path, kwargs))
            except hayrick.LeaseHeld as error:
                if mode == "xb":  # The other writer has won the race for the name.
                    raise failure(errno.EEXIST, path, error) from error
                raise
        return Writer(self, path, file, autocommit=autocommit)

    def touch(self, path: str, truncate: bool = True, **kwargs: Any) -> None:
        if truncate:
            self.pipe_file(path, b"", **kwargs)
        else:
            self.open(path, "ab", **kwargs).close()

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        with self._reading(self._strip_protocol(path)) as (bucket, name):
            if min(start or 0, end or 0) >= 0:
                return b"".join(bucket.stream(name, start or 0, end))
            with bucket.open(name) as file:  # So that the size and the bytes are those of one version.
                first, stop, _step = slice(start, end).indices(file.seek(0, os.SEEK_END))
                file.seek(first)
                return file.read(max(0, stop - first))

    def cat(self, path: Any, recursive: bool = False, on_error: str = "raise", **kwargs: Any) -> Any:
        plan = Plan.over(self._tree)
        paths = plan.expand_path(path, recursive, kwargs.get("maxdepth"))
        if not isinstance(path, list | tuple | set) and paths == [self._strip_protocol(path)]:
            return self.cat_file(paths[0], **kwargs)
        paths = [each for each in paths if each in plan.files or each not in plan.folders]
        start, end = kwargs.get("start"), kwargs.get("end")
        if start is None and end is None:
            fetched = bulk.fetch(self._tree, paths)
            outcomes = {each: fetched[each] if each in fetched else failure(errno.ENOENT, each) for each in paths}
        else:
            outcomes = dict(zip(paths, self.cat_ranges(paths, start, end), strict=True))
        failures = {each: outcome for each, outcome in outcomes.items() if isinstance(outcome, Exception)}
        for error in failures.values():
            is_missing = isinstance(error, FileNotFoundError | IsADirectoryError)
            is_an_outage = isinstance(error.__cause__, hayrick.Unavailable)  # A mapping omits whatever is returned.
            if on_error == "raise" or is_an_outage or not (is_missing or on_error == "return"):
                raise error
        return {each: outcome for each, outcome in outcomes.items() if on_error == "return" or each not in failures}

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **kwargs: Any) -> None:
        path = self._strip_protocol(path)
        if self._needs_a_writer(mode):
            with self.open(path, _MODES[mode], **kwargs) as file:
                file.write(value)
        else:
            bucket, name = self._tree.place(path)
            with os_errors(path):
                bucket.put(name, value, **bulk.write_options(path, kwargs))

    def pipe(self, path: Any, value: bytes | None = None, **kwargs: Any) -> None:
        if not isinstance(path, Mapping):
            self.pipe_file(path, value, **kwargs)  # type: ignore[arg-type]
        elif self._needs_a_writer(kwargs.get("mode", "overwrite")):
            super().pipe(dict(path), **kwargs)
        else:
            values = {self._strip_protocol(each): data for each, data in path.items()}
            paths = sorted(values, key=lambda each: split(each)[0])
            bulk.store(self._tree, ((each, values[each], bulk.write_options(each, kwargs)) for each in paths))

    def get_file(
        self, rpath: str, lpath: Any = None, callback: Callback = DEFAULT_CALLBACK, outfile: Any = None, **_: Any
    ) -> None:
        if outfile is not None or isfilelike(lpath):
            super().get_file(rpath, lpath, callback, outfile)
        elif (info := self.info(rpath))["type"] == "directory":
            os.makedirs(lpath, exist_ok=True)
        else:
            callback.set_size(info["size"])
            with self._reading(info["name"]) as (bucket, name):
                bulk.save_locally(lpath, _counted(bucket.stream(name), callback))

    def get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **_: Any,
    ) -> None:
        plan = Plan.over(self._tree)
        plan.note_get(_as_text(rpath), _as_text(lpath), recursive, maxdepth)
        files, folders = plan.files_and_folders()
        check_targets_differ(files, os.path.normpath)
        for _source, local in folders:
            os.makedirs(local, exist_ok=True)
        callback.set_size(len(files))
        bulk.download(self._tree, ((plan.files[path], local) for path, local in files), callback.relative_update)

    def put_file(
        self, lpath: str, rpath: str, callback: Callback = DEFAULT_CALLBACK, mode: str = "overwrite", **kwargs: Any
    ) -> None:
        self.makedirs(rpath, exist_ok=True)
        if not os.path.isdir(lpath):
            self._needs_a_writer(mode)
            callback.set_size(os.path.getsize(lpath))
            with open(lpath, "rb") as local, self.open(rpath, _MODES[mode], **kwargs) as file:
                file.writelines(_counted(iter(partial(local.read, CHUNK_BYTES), b""), callback))

    def put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        plan, needs_a_writer = Plan.over(self._tree), self._needs_a_writer(kwargs.get("mode", "overwrite"))
        plan.note_put(_as_text(lpath), _as_text(rpath), recursive, maxdepth)
        pairs = [(local, self._strip_protocol(path)) for local, path in plan.pairs]
        files = [
            (local, path if "/" in path else f"{path}/{os.path.basename(local)}")  # A new bucket is a folder too.
            for local, path in pairs
            if not os.path.isdir(local)
        ]
        check_targets_differ(files)
        for bucket in {split(path)[0] for _, path in pairs}:
            self._tree.check_bucket(bucket, create=True)
        callback.set_size(len(files))
        if needs_a_writer:
            for local, path in callback.wrap(files):
                self.put_file(local, path, **kwargs)
        else:
            bulk.upload(self._tree, files, kwargs, callback.relative_update)

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        bulk.copy(self._tree, [(self._strip_protocol(path1), self._strip_protocol(path2))], skips_missing=False)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **_: Any,
    ) -> None:
        plan = Plan.over(self._tree)
        plan.note_copy(_as_text(path1), _as_text(path2), recursive, maxdepth)
        skips_missing = on_error == "ignore" or (recursive and on_error is None)
        files, _folders = plan.files_and_folders(skips_missing=skips_missing)
        pairs = in_safe_order((source, self._strip_protocol(target)) for source, target in files)
        bulk.copy(self._tree, pairs, skips_missing=skips_missing)

    def mv(self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **_: Any) -> None:
        """Each file moves atomically. So does a whole folder, if its new name is free."""
        path1, path2 = _as_text(path1), _as_text(path2)
        if self._strip_protocol(path1) == self._strip_protocol(path2):
            return
        plan = Plan.over(self._tree)
        plan.note_move(path1, path2, recursive, maxdepth)
        files, folders = ({old: self._strip_protocol(new) for old, new in each} for each in plan.files_and_folders())
        if any(new.startswith(f"{old}/") for old, new in folders.items()):
            raise failure(errno.EINVAL, str(path1), "A folder cannot be moved into itself")
        bulk.move(self._tree, files, folders, takes_whole_folders=isinstance(path1, str) and maxdepth is None)

    def rm_file(self, path: str) -> None:
        if not self.isfile(path := self._strip_protocol(path)):
            raise self._tree.no_file(path)
        bulk.delete(self._tree, [path])

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        """All that exists is deleted before a missing path is reported."""
        plan, is_whole = Plan.over(self._tree), recursive and maxdepth is None
        paths = plan.expand_path(path, recursive and not is_whole, maxdepth)
        if "" in paths:
            raise failure(errno.EPERM, "/", "The root cannot be deleted. Name the buckets")
        plan.look_up(paths)
        given = as_list(_as_text(path))
        spared = plan.matches([each for each in given if each.endswith("/")])  # A slash asks for folders only.
        if spared:
            spared -= plan.matches([each for each in given if not each.endswith("/")])
        named = set(self._strip_protocol(given))
        files = [each for each in paths if each in plan.files and each not in spared]
        folders = [each for each in paths if is_whole and plan.has_folder(each)]
        # `BUCKET/**` matches the bucket too.
        buckets = plan.matches([each for each in named if "/" not in each]) if folders else set()
        bulk.delete(self._tree, files)
        for folder in reversed(folders):  # A bucket goes last, since nothing in it can be named afterwards.
            bulk.delete_folder(self._tree, folder)
            if "/" not in folder and folder in buckets:
                self._tree.delete_bucket(folder)
        if unmatched := min(named.intersection(paths).difference(files, plan.folders), default=None):
            raise failure(errno.ENOTDIR, unmatched) if unmatched in plan.files else self._tree.no_file(unmatched)

    @contextmanager
    def _reading(self, path: str) -> Iterator[tuple[hayrick.Bucket, str]]:
        place = self._tree.place(path)
        with os_errors(path):
            try:
                yield place
            except hayrick.NotFound as error:
                if self._tree.has_folder(path):
                    raise failure(errno.EISDIR, path) from error
                raise

    def _needs_a_writer(self, mode: str) -> bool:
        """A plain put can neither insist on a new name nor wait for a transaction's end."""
        if mode not in _MODES:
            raise ValueError(f"The mode is 'overwrite' or 'create', not {mode!r}.")
        return mode == "create" or self._intrans


def _as_text(paths: Any) -> Any:
    """fsspec's rules for slashes and folders hold only for a str, or for a list."""
    return [os.fspath(each) for each in paths] if isinstance(paths, list | tuple | set) else os.fspath(paths)


def _counted(chunks: Iterator[bytes], callback: Callback) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        callback.relative_update(len(chunk))
