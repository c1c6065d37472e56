"""Groups uploaded files into models and saves them in a store."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import ptrgen
from ptrgen.api import Model
from ptrgen.checkpoints.loader import group_files
from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.server.storage import VOCAB_FILE, Item, Store, sanitize_file_name


def add_models(store: Store, files: Sequence[tuple[str, bytes]]) -> list[Item]:
    """Add one item per training run or recording. If any file is invalid, none is stored."""
    if len(files) > limits.MAX_UPLOAD_FILES:
        raise InputError(
            f"You chose {len(files)} files; the limit is {limits.MAX_UPLOAD_FILES}. "
            "None was opened."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        paths: list[Path] = []
        try:
            for name, content in files:
                path = Path(temporary_directory, sanitize_file_name(name))
                path = path.with_stem(f"{path.stem}-{len(paths) + 1}") if path.exists() else path
                write_file_atomically(path, content)
                paths.append(path)
            model_paths, vocab = group_files(paths)
            models = {path: ptrgen.load(path, "cpu", vocab) for path in model_paths}
        except InputError as error:
            raise InputError(str(error).replace(temporary_directory + os.sep, "")) from None
        return [
            _store_run(store, run_paths, models[run_paths[-1]], vocab)
            for run_paths in _group_by_run(models)
        ]


def _group_by_run(models: Mapping[Path, Model]) -> list[list[Path]]:
    """Group the paths by training run, each sorted by step.

    Files with the same step cannot belong to one run, so their group is split.
    """
    paths_by_run_key: defaultdict[Hashable, list[Path]] = defaultdict(list)
    for path, model in models.items():
        paths_by_run_key[path if model.recording else _get_run_key(path, model)].append(path)
    runs = []
    for paths in paths_by_run_key.values():
        steps = [step for path in paths if (step := models[path].card.step)]
        if len(set(steps)) < len(steps):
            runs += [[path] for path in paths]
        else:
            runs.append(sorted(paths, key=lambda path: models[path].card.step))
    return runs


def _get_run_key(path: Path, model: Model) -> Hashable:
    """Return a key that is equal for the checkpoints of one training run."""
    engine, card = model.engine, model.card
    shapes = tuple((name, values.shape) for name, values in engine.get_parameters().items())
    # Only native checkpoints record their training options. For imported ones, compare the file
    # names without their digits.
    provenance = (
        (card.data, card.command, str(card.training))
        if card.training
        else re.sub(r"\d+", "", path.name)
    )
    return engine.origin.architecture, shapes, tuple(engine.vocabulary.words), provenance


def _store_run(store: Store, run_paths: list[Path], last_model: Model, vocab: Path | None) -> Item:
    contents = {
        f"{number:02}-{file.name}": file.read_bytes()
        for number, path in enumerate(run_paths)
        for file in (path, *path.parent.glob(f"{path.stem}.data-*"))  # TensorFlow data shards
    }
    if vocab:
        contents[VOCAB_FILE] = vocab.read_bytes()
    name = run_paths[-1].stem if last_model.recording else last_model.name
    return store.add_item("model", name, ", ".join(path.name for path in run_paths), contents)
