"""Loads a model from its checkpoint files, and again whenever they change."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ptrgen
from ptrgen.core.errors import InputError
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from ptrgen.server.cached_model import CachedModel

_Version = tuple[Path, int]  # a file, and its modification time in nanoseconds


def load_model(location: Path | str, device: str, vocab: Path | None = None) -> ptrgen.Model:
    from ptrgen.inference.device import select_device  # imports torch

    # MPS serves one thread at a time, so a server prefers the CPU to it.
    server_device = str(select_device(device, auto_selects_mps=False))
    return ptrgen.load(location, server_device, vocab)


@dataclass
class ModelFiles:
    id: str
    paths: Sequence[Path]  # checkpoints, zips or run directories, oldest first
    device: str
    vocab: Path | None = None
    format_error: Callable[[str], str] = str
    _models: dict[_Version, CachedModel] = field(default_factory=dict, init=False)
    _latest: CachedModel | None = field(default=None, init=False)

    def get_model(self) -> CachedModel:
        """Return the latest model. It is the same object until a checkpoint changes.

        If the files become unreadable, the previous model stays. If there is none, the result
        raises `InputError` when it is used, so that it does not affect other models.
        """
        try:
            # Both files of a TensorFlow checkpoint resolve to its index file, so deduplicate.
            files = dict.fromkeys(file for path in self.paths for file in _list_checkpoints(path))
            versions = [(file, _get_modification_time(file)) for file in files]
            if self._latest and versions == list(self._models):
                return self._latest
            is_live = not _is_recording(versions[-1][0])
        except InputError, OSError:
            if self._latest:
                return self._latest
            versions, is_live = [(self.paths[-1], 0)], True
        self._models = {
            version: self._models.get(version) or self._wrap(version[0]) for version in versions
        }
        self._latest = CachedModel(
            self.id,
            partial(self._load, versions[-1][0]),
            list(self._models.values())[:-1],
            is_live=is_live,
            run_directory=self.paths[-1] if self.paths[-1].is_dir() else None,
        )
        return self._latest

    def _wrap(self, file: Path) -> CachedModel:
        return CachedModel(file.stem, partial(self._load, file))

    def _load(self, file: Path) -> ptrgen.Model:
        try:
            return load_model(file, self.device, self.vocab)
        except InputError as error:
            raise InputError(self.format_error(str(error))) from None


def _list_checkpoints(path: Path) -> list[Path]:
    """A native run is listed without the loader, so that a first page does not wait for torch."""
    if (best := path / BEST_CHECKPOINT_FILE).is_file():
        return [*sorted(path.glob("snapshots/*.safetensors")), best]
    from ptrgen.checkpoints.loader import list_checkpoints

    return list_checkpoints(path)


def _is_recording(file: Path) -> bool:
    if file.name == BEST_CHECKPOINT_FILE:
        return False
    from ptrgen.checkpoints.loader import detect_format

    return detect_format(file) == "json"


def _get_modification_time(file: Path) -> int:
    with suppress(NotADirectoryError):
        return file.stat().st_mtime_ns
    return _get_modification_time(file.parent)  # `file` is a member of a zip
