"""On-disk storage of users' training runs and uploads. Only this module knows its layout.

    HOME/own/ITEM/ and HOME/visitors/HASH/ITEM/
        about.json     `ItemMetadata`, written last
        files/         the uploaded files, or a run's training data
        plan.json, report.json, pause, worker.lock, run/     only for a run; see `ItemPaths`

This module does not import torch.
"""

import hashlib
import os
import re
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, ValidationError

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically

HOME_ENV_VAR = "PTRGEN_HOME"
VOCAB_FILE = "vocab"  # the stored name of an uploaded model's vocabulary file
_MAX_ID_LENGTH = 60
_MAX_STEM_BYTES, _MAX_SUFFIX_LENGTH = 100, 24
_add_lock = threading.Lock()
_directories_in_progress: set[Path] = set()  # items that this process is adding or deleting

# "damaged" is never stored: it replaces the kind of an item that cannot be read.
ItemKind = Literal["run", "model", "data", "damaged"]


class ItemMetadata(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    kind: ItemKind
    title: str  # for a damaged item, the cause
    created: float
    reserved: int = 0  # expected final size in bytes, counted against the quota


class ItemPaths:
    """The paths within an item's directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.metadata_file = directory / "about.json"
        self.files_directory = directory / "files"
        self.config_file = directory / "plan.json"
        self.status_file = directory / "report.json"
        self.pause_file = directory / "pause"
        self.lock_file = directory / "worker.lock"
        self.run_directory = directory / "run"  # same layout as `ptrgen train --out`

    def strip_paths(self, message: str) -> str:
        """Remove the server's storage paths from `message`."""
        return re.sub(re.escape(str(self.directory.parent)) + r"[\w.\\/-]*[\\/]", "", message)


@dataclass(frozen=True)
class Item:
    directory: Path
    metadata: ItemMetadata

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def paths(self) -> ItemPaths:
        return ItemPaths(self.directory)

    @property
    def files(self) -> list[Path]:
        return sorted(self.paths.files_directory.glob("*"))

    @property
    def size(self) -> int:
        return _get_directory_size(self.directory)


def get_home_directory() -> Path:
    return Path(os.environ.get(HOME_ENV_VAR) or platformdirs.user_data_dir("ptrgen", False))


def sanitize_file_name(name: str) -> str:
    """Return a portable file name. Names that differ only in their suffix keep a common stem."""
    path = Path(re.sub(r"[^\w.-]", "_", name))
    stem = path.stem.encode()[-_MAX_STEM_BYTES:].decode(errors="ignore")
    return (stem + path.suffix[:_MAX_SUFFIX_LENGTH]).strip(".") or "file"


@dataclass(frozen=True)
class Store:
    directory: Path
    quota: int | None = None  # in bytes

    @classmethod
    def from_host(cls) -> Store:
        return cls(get_home_directory() / "own")

    @classmethod
    def from_visitor_token(cls, token: str) -> Store:
        """Return a visitor's store. Its directory name is a hash, so it does not leak `token`."""
        name = hashlib.sha256(token.encode()).hexdigest()[:32]
        return cls(get_home_directory() / "visitors" / name, limits.MAX_USER_STORAGE_BYTES)

    def list_items(self, *kinds: ItemKind) -> list[Item]:
        """Return the items of `kinds` (all by default), oldest first."""
        items = filter(None, map(_read_item, self.directory.glob("*/")))
        matching = (item for item in items if not kinds or item.metadata.kind in kinds)
        return sorted(matching, key=lambda item: item.metadata.created)

    def find_item(self, kind: ItemKind, item_id: str | None) -> Item | None:
        return next((item for item in self.list_items(kind) if item.id == item_id), None)

    def add_item(
        self,
        kind: ItemKind,
        name: str,
        title: str,
        files: Mapping[str, bytes],
        extra_bytes: int = 0,
    ) -> Item:
        """Store `files`, by name, and reserve `extra_bytes` of the quota for later output.

        If writing fails or the quota is exceeded, raise `InputError` and leave the store unchanged.
        """
        size = sum(map(len, files.values())) + extra_bytes
        metadata = ItemMetadata(kind=kind, title=title, created=time.time(), reserved=size)
        with _add_lock:
            self._check_quota(size)
            try:
                paths = ItemPaths(self._create_item_directory(name))
            except OSError as error:
                raise InputError(
                    f"The storage directory cannot be created: {error.strerror}."
                ) from None
            _directories_in_progress.add(paths.directory)
            try:
                for file_name, content in files.items():
                    write_file_atomically(paths.files_directory / file_name, content)
                write_file_atomically(paths.metadata_file, metadata.model_dump_json().encode())
            except InputError as error:
                shutil.rmtree(paths.directory, ignore_errors=True)
                raise InputError(paths.strip_paths(str(error))) from None
            finally:
                _directories_in_progress.discard(paths.directory)
        return Item(paths.directory, metadata)

    def delete_item(self, item: Item, reuse_id: bool = False) -> None:
        """Delete the item. Unless `reuse_id`, its empty directory remains and reserves its id."""
        _directories_in_progress.add(item.directory)
        shutil.rmtree(item.directory, ignore_errors=True)
        _directories_in_progress.discard(item.directory)
        if not reuse_id:
            with suppress(OSError):
                item.directory.mkdir()

    def record_visit(self) -> None:
        """Reset the expiry time of a visitor's store, which counts from the last visit."""
        if self.quota and self.directory.is_dir():
            os.utime(self.directory)

    def _create_item_directory(self, name: str) -> Path:
        """Create a directory with a unique name.

        A `{}` in `name` is replaced by a number. Otherwise a number is appended only if `name`
        exists.
        """
        get_home_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        number = 1
        while True:
            if "{}" in name:
                candidate = name.replace("{}", str(number))
            else:
                candidate = name if number == 1 else f"{name}-{number}"
            directory = self.directory / sanitize_file_name(candidate[-_MAX_ID_LENGTH:])
            try:
                directory.mkdir()  # atomic: fails if another process created it first
            except FileExistsError:
                number += 1
            else:
                return directory

    def _check_quota(self, size: int) -> None:
        if self.quota is None:
            return
        _remove_expired_stores()
        used_bytes = sum(max(item.size, item.metadata.reserved) for item in self.list_items())
        if used_bytes + size > self.quota:
            raise InputError(
                f"This needs {size / 1e6:,.0f} MB, and you have used {used_bytes / 1e6:,.0f} "
                f"of your {self.quota / 1e6:,.0f} MB. Delete something under Your saved work."
            )
        if _get_directory_size(self.directory.parent) + size > limits.MAX_TOTAL_STORAGE_BYTES:
            raise InputError("This server has reached its storage limit for visitors' files.")


def list_visitor_stores() -> list[Store]:
    return [
        Store(directory, limits.MAX_USER_STORAGE_BYTES)
        for directory in get_home_directory().glob("visitors/*/")
    ]


def _read_item(directory: Path) -> Item | None:
    """Return the item in `directory`, or None if it was deleted or is still being written."""
    paths = ItemPaths(directory)
    try:
        metadata = ItemMetadata.model_validate_json(paths.metadata_file.read_bytes())
    except OSError, ValidationError:
        cause = f"{paths.metadata_file.name} is missing, incomplete or from a newer ptrgen"
    else:
        is_upload = metadata.kind != "run"  # `reserved` is then the exact size of its files
        if not is_upload or _get_directory_size(paths.files_directory) >= metadata.reserved:
            return Item(directory, metadata)
        cause = "a file is missing or truncated"
    with suppress(OSError):  # deleted concurrently
        if directory not in _directories_in_progress and any(directory.iterdir()):
            modified = directory.stat().st_mtime
            return Item(directory, ItemMetadata(kind="damaged", title=cause, created=modified))
    return None


def _remove_expired_stores() -> None:
    expiry_time = time.time() - limits.STORAGE_RETENTION_DAYS * 86_400
    for store in list_visitor_stores():
        with suppress(FileNotFoundError):  # another server process removed it
            if store.directory.stat().st_mtime < expiry_time:
                shutil.rmtree(store.directory, ignore_errors=True)


def _get_directory_size(directory: Path) -> int:
    total_bytes = 0
    for file in directory.rglob("*"):
        with suppress(FileNotFoundError):  # a training run has just replaced the file
            total_bytes += file.stat().st_size if file.is_file() else 0
    return total_bytes
