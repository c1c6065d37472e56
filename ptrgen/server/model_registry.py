"""The registry of models by id. A visitor can select only these ids, never a path."""

import threading
import time
from collections.abc import Container
from functools import cache, lru_cache, partial
from pathlib import Path

import ptrgen
from ptrgen.checkpoints.adapter import is_adapter
from ptrgen.checkpoints.importers import get_short_name, is_hub_name
from ptrgen.core.paths import (
    BEST_CHECKPOINT_FILE,
    RECORDED_MODELS,
    find_model,
    list_bundled_models,
)
from ptrgen.data.examples import load_model_families
from ptrgen.server import recordings
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_files import ModelFiles, load_model
from ptrgen.server.storage import VOCAB_FILE, Item, Store

_SAVED_MODEL_CACHE_SIZE = 64
_RESCAN_SECONDS = 1.0


def get_model_registry(config: ServerConfig) -> dict[str, CachedModel]:
    """Return the models that all visitors share: `config.models`, then the bundled ones.

    New checkpoints and new runs appear within `_RESCAN_SECONDS`.
    """
    return _get_host_models(config).get_latest() | _get_bundled_models(config.device)


def list_saved_models(store: Store, config: ServerConfig) -> dict[str, tuple[Item, CachedModel]]:
    """Return the uploaded and trained models in `store`, by id."""
    models: dict[str, tuple[Item, CachedModel]] = {}
    shared_ids = get_model_registry(config).keys()
    for item in store.list_items("model", "run"):
        if item.metadata.kind == "model" or _has_model(item.paths.run_directory):
            model_id = make_unique_name(item.id, {*shared_ids, *models})
            models[model_id] = item, _get_saved_files(item, model_id, config.device).get_model()
    return models


def list_runs(path: Path) -> list[Path]:
    """Return the runs in `path`, by name, if it is a directory of runs and not itself a run."""
    runs = [] if _has_model(path) else path.glob(f"*/{BEST_CHECKPOINT_FILE}")
    return sorted(file.parent for file in runs)


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return `name`, with a numeric suffix if it is in `existing_names`."""
    candidate, suffix = name, 1
    while candidate in existing_names:
        suffix += 1
        candidate = f"{name}-{suffix}"
    return candidate


class _HostModels:
    """The models of `config.models`. Once listed, a model keeps its id and its position."""

    def __init__(self, config: ServerConfig) -> None:
        self._config, self._bundled = config, _get_bundled_models(config.device)
        self._models: dict[str, CachedModel] = {}
        self._files: dict[Path, ModelFiles] = {}
        self._paths: list[Path] = []
        self._lock, self._scan_time = threading.Lock(), time.monotonic()
        for argument in dict.fromkeys(config.models):
            if argument in self._bundled:
                self._models[argument] = self._bundled[argument]
            # Hub names and adapters are accepted only here, since they are the host's arguments.
            elif is_hub_name(argument):
                self._add_static(get_short_name(argument), argument)
            elif is_adapter(argument):
                self._add_static(Path(argument.rpartition(":")[0]).stem, argument)
            else:
                self._paths.append(find_model(argument)[1])
                self._scan(self._paths[-1])

    def get_latest(self) -> dict[str, CachedModel]:
        with self._lock:
            if time.monotonic() - self._scan_time >= _RESCAN_SECONDS:
                for path in self._paths:
                    self._scan(path)
                self._scan_time = time.monotonic()
            return self._models.copy()

    def _add_static(self, name: str, argument: str) -> None:
        model_id = make_unique_name(name, self._bundled | self._models)
        load = partial(load_model, argument, self._config.device)
        self._models[model_id] = CachedModel(model_id, load, is_live=True)

    def _scan(self, path: Path) -> None:
        runs = list_runs(path)
        was_directory_of_runs = any(known.parent == path for known in self._files)
        for location in runs if runs or was_directory_of_runs else [path]:
            if location not in self._files:
                model_id = make_unique_name(find_model(location)[0], self._bundled | self._models)
                self._files[location] = ModelFiles(
                    model_id, [location], self._config.device, self._config.vocab
                )
            self._models[self._files[location].id] = self._files[location].get_model()


_get_host_models = cache(_HostModels)


@cache
def _get_bundled_models(device: str) -> dict[str, CachedModel]:
    def wrap(file: Path, earlier_checkpoints: list[CachedModel], bundled: bool) -> CachedModel:
        load = partial(load_model, file, device)
        return CachedModel(file.stem, load, earlier_checkpoints, bundled, is_live=True)

    files, models = list_bundled_models(), {}
    for name in (name for family in load_model_families() for name in family.models):
        snapshots = sorted(files[name].with_suffix("").glob("*.safetensors"))
        models[name] = wrap(files[name], [wrap(file, [], False) for file in snapshots], True)
    for name in RECORDED_MODELS:
        models[name] = CachedModel(name, partial(_load_recorded_model, name))
    return models


def _load_recorded_model(name: str) -> ptrgen.Model:
    return ptrgen.Model(recordings.load_recorded_source(name))


@lru_cache(_SAVED_MODEL_CACHE_SIZE)
def _get_saved_files(item: Item, model_id: str, device: str) -> ModelFiles:
    uploads = [file for file in item.files if file.name != VOCAB_FILE]
    paths = [item.paths.run_directory] if item.metadata.kind == "run" else uploads
    return ModelFiles(model_id, paths, device, format_error=item.paths.strip_paths)


def _has_model(directory: Path) -> bool:
    return (directory / BEST_CHECKPOINT_FILE).is_file()
