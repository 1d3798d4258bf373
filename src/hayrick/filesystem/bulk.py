"""Work on many files, in batches."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from hayrick import Conflict, Error, NewObject, TooLarge
from hayrick.filesystem.failures import as_os_error, os_errors
from hayrick.filesystem.pairs import in_safe_order
from hayrick.filesystem.tree import Info, Tree, by_bucket, folder_prefix, is_a_name, split
from hayrick.model import Bytes
from hayrick.transfer.batches import SMALL_BYTES_MAX, in_batches, outcomes_of
from hayrick.transfer.content_types import content_type_of
from hayrick.transfer.whole_file import save

Item = tuple[str, Bytes, dict[str, Any]]  # A path, its bytes, and the options of `Bucket.put`.


def write_options(path: str, given: dict[str, Any]) -> dict[str, Any]:
    """Of all that fsspec's callers pass on to any filesystem, those that Hayrick takes."""
    options = {name: given.get(name) for name in ("content_type", "metadata", "ttl")}
    return options | {"content_type": options["content_type"] or content_type_of(path)}


def fetch(tree: Tree, paths: Iterable[str]) -> dict[str, bytes | OSError]:
    """An error that is no one file's own is raised, so that an outage cannot pass for missing files."""
    outcomes: dict[str, bytes | OSError] = {}
    for bucket, names in by_bucket(paths).items():
        if names := list(filter(is_a_name, names)):
            with suppress(FileNotFoundError), os_errors(bucket):
                for name, outcome in zip(names, outcomes_of(tree.bucket(bucket).get_many, names), strict=True):
                    path = f"{bucket}/{name}"
                    if outcome is not None:
                        outcomes[path] = as_os_error(outcome, path) if isinstance(outcome, Error) else outcome
    return outcomes


def store(tree: Tree, items: Iterable[Item]) -> None:
    """It draws on `items` a batch at a time."""
    for bucket, some in groupby(items, lambda item: split(item[0])[0]):
        with os_errors(bucket):
            objects = (NewObject(tree.place(path)[1], data, **options) for path, data, options in some)
            tree.bucket(bucket).put_many(objects)


def download(tree: Tree, pairs: Iterable[tuple[Info, str]], on_done: Callable[[int], None]) -> None:
    for batch in in_batches(pairs, lambda pair: min(pair[0]["size"], SMALL_BYTES_MAX)):
        bodies = fetch(tree, (info["name"] for info, _ in batch if info["size"] <= SMALL_BYTES_MAX))
        for info, local in batch:
            bucket, name = tree.place(info["name"])
            with os_errors(info["name"]):  # What the batch did not bring is large, or says now why it failed.
                body = bodies.get(info["name"])
                save_locally(local, [body] if isinstance(body, bytes) else bucket.stream(name))
        on_done(len(batch))


def save_locally(local: str, chunks: Iterable[bytes]) -> None:
    Path(local).parent.mkdir(parents=True, exist_ok=True)
    save(Path(local), chunks)


def upload(tree: Tree, pairs: Iterable[tuple[str, str]], given: dict[str, Any], on_done: Callable[[int], None]) -> None:
    def items(batch: list[tuple[str, str, int]]) -> Iterator[Item]:
        for local, path, size in batch:
            with open(local, "rb") as file:
                if size <= SMALL_BYTES_MAX:
                    yield path, file.read(), write_options(path, given)
                else:
                    bucket, name = tree.place(path)
                    bucket.put(name, file, **write_options(path, given))

    for batch in in_batches(((local, path, os.path.getsize(local)) for local, path in pairs), lambda each: each[2]):
        with os_errors(batch[-1][1]):
            store(tree, items(batch))
        on_done(len(batch))


def copy(tree: Tree, pairs: Iterable[tuple[str, str]], *, skips_missing: bool) -> None:
    """Each file is read by itself, since a batch would not bring its type and metadata."""

    def items() -> Iterator[Item]:
        for source, target in pairs:
            (bucket, name), (new_bucket, new_name) = tree.place(source), tree.place(target)
            try:
                with os_errors(source):
                    info = bucket.stat(name)
                    options: dict[str, Any] = {"content_type": info.content_type, "metadata": info.metadata}
                    data = bucket.get(name) if info.size <= SMALL_BYTES_MAX else None
            except FileNotFoundError:
                if not skips_missing:
                    raise tree.no_file(source) from None
                continue
            if data is None:
                with os_errors(target):
                    new_bucket.put(new_name, bucket.stream(name), **options)
            else:
                yield target, data, options

    store(tree, items())


def move(tree: Tree, files: dict[str, str], folders: dict[str, str], *, takes_whole_folders: bool) -> None:
    """Shallow folders go first, since in a move upwards a deeper one may be bound for their place."""
    ordered = in_safe_order(files.items())
    untried, moved = set(folders), set[str]()

    def waiting(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        for old, new in pairs:
            if old != new and moved.isdisjoint(_and_above(old)):
                yield old, new

    for old, new in waiting(sorted(folders.items(), key=lambda pair: pair[0].count("/"))):
        untried.remove(old)  # One that moves later would carry off whatever was put into it.
        if takes_whole_folders and untried.isdisjoint(_and_above(new)) and _move_at_once(tree, old, new):
            moved.add(old)
    for old, new in waiting(ordered):
        (bucket, name), (new_bucket, new_name) = tree.place(old), tree.place(new)
        with os_errors(old):
            bucket.rename(name, new_name, bucket=new_bucket.name, overwrite=True)
    markers = {old: folders[old[:-1]] for old in tree.files(f"{old}/" for old, _ in waiting(folders.items()))}
    kept = {f"{new}/": old for old, new in markers.items() if "/" in new}  # A rename cannot take a marker by itself.
    copy(tree, in_safe_order((old, new) for new, old in kept.items()), skips_missing=True)
    delete(tree, (old for old in markers if old not in kept))


def _and_above(path: str) -> Iterator[str]:
    return accumulate(path.split("/"), "{}/{}".format)


def _move_at_once(tree: Tree, source: str, target: str) -> bool:
    """False for a bucket, onto a folder that exists, or for too many names."""
    if (old := folder_prefix(source)) and (new := folder_prefix(target)):
        with os_errors(source), suppress(Conflict, TooLarge):
            tree.bucket(source).rename(old, new, bucket=tree.bucket(target).name)
            return True
    return False


def delete(tree: Tree, paths: Iterable[str]) -> None:
    for bucket, names in by_bucket(paths).items():
        with os_errors(bucket):
            tree.bucket(bucket).delete_many(names)


def delete_folder(tree: Tree, path: str) -> None:
    with os_errors(path):
        tree.bucket(path).delete_many(tree.names(path))
