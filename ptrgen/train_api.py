"""`ptrgen.train`: from files of pairs to a trained model."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ptrgen.api import Model, load
from ptrgen.checkpoints import native
from ptrgen.checkpoints.loader import find_model_file
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.paths import find_model
from ptrgen.data.pairs import PairFile, read_pairs
from ptrgen.data.records import PairPaths
from ptrgen.data.table_options import TableOptions
from ptrgen.inference.device import select_device
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.training.entry_point import run_training
from ptrgen.training.options import TrainingOptions
from ptrgen.training.setup import TrainingRequest
from ptrgen.training.trainer import ProgressEvent

# One file of pairs, or a file of sources and a line-aligned file of targets.
type Files = str | PathLike[str] | Sequence[str | PathLike[str]]


def train(
    pairs: Files,
    out: str | PathLike[str],
    *,
    valid: Files | None = None,
    start_from: str | PathLike[str] | None = None,
    resume: bool = False,
    device: str = "auto",
    tensorboard: bool = False,
    command: str = "",
    on_notice: Callable[[str], object] = print,
    on_progress: Callable[[ProgressEvent], object] = lambda _: None,
    **options: Any,
) -> Model:
    """Train on a file of pairs into the new directory `out`, and load the best checkpoint.

    With `resume`, continue the run that stopped there. All other keywords are the fields of
    `TableOptions`, such as `columns`, and of `TrainingOptions`.
    """
    table_values = {name: options.pop(name, None) for name in TableOptions.model_fields}
    table_options = validate_model(TableOptions, table_values)
    training_options = validate_model(TrainingOptions, options)

    def read_files(tokenizer: Tokenizer, truncate: int) -> list[PairFile]:
        files = [
            read_pairs(_to_pair_paths(paths), table_options, tokenizer=tokenizer, truncate=truncate)
            for paths in (pairs, valid)
            if paths is not None
        ]
        for notice in [notice for file in files for notice in file.format_notices()]:
            on_notice(notice)
        return files

    base_model = None
    if start_from is not None and not resume:
        base_model = native.load(find_model_file(find_model(start_from)[1]))
    request = TrainingRequest(
        read_files,
        Path(out),
        training_options,
        select_device(device),
        on_notice,
        resume=resume,
        base_model=base_model,
        command=command,
        tensorboard=tensorboard,
    )
    run_training(request, on_progress)
    return load(out, device)


def _to_pair_paths(files: Files) -> PairPaths:
    if isinstance(files, str | PathLike):
        return Path(files)
    if len(files) != 2:
        raise InputError("Give one file of pairs, or two files: the sources and the targets.")
    return Path(files[0]), Path(files[1])
