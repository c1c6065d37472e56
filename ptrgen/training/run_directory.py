"""A run directory: the best checkpoint, early snapshots, and the state needed to resume."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field
from torch import Tensor

from ptrgen.checkpoints import native
from ptrgen.checkpoints.native import Checkpoint, ResumeData
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.file_io import PARTIAL_SUFFIX, write_file_atomically
from ptrgen.core.paths import BEST_CHECKPOINT_FILE, EXAMPLES_FILE, LAST_CHECKPOINT_FILE
from ptrgen.data.pairs import Pair

_LOCK_FILE = ".lock"


class TrainingProgress(BaseModel, allow_inf_nan=False):
    """Counters of a run. The field names are stored in the resume checkpoint."""

    data: str  # a digest of its examples
    step: int = Field(default=0, ge=0, le=10**9)
    seconds: float = Field(default=0.0, ge=0)
    examples_seen: int = Field(default=0, ge=0, le=10**18)
    whole_runs: bool = False  # a run of an unspaced script is one token, as in format version 1
    split: Literal["seed", "hash"] = "seed"  # how its validation pairs were held out
    loss_sum: float = Field(default=0.0, le=1e30)  # of the batches since the last validation


class TrainingState(NamedTuple):
    model: Checkpoint
    progress: TrainingProgress
    moments: dict[str, Tensor]  # AdamW's first and second moments


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other runs from `directory`. The OS releases the lock if this process dies."""
    is_new = not directory.exists()
    try:
        lock = FileLock(directory / _LOCK_FILE, timeout=0)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"A run is still going in {directory}. Let it finish, or stop it first."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write {directory}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (directory / _LOCK_FILE).unlink(missing_ok=True)
            if is_new:
                directory.rmdir()  # fails unless the directory is empty


def require_empty_directory(directory: Path) -> None:
    if (directory / LAST_CHECKPOINT_FILE).is_file():
        raise InputError(
            f"{directory} already exists and holds an unfinished run. Continue it with --resume, "
            "or choose a new directory."
        )
    if directory.exists() and (
        not directory.is_dir()
        or any(f.suffix != PARTIAL_SUFFIX and f.name != _LOCK_FILE for f in directory.iterdir())
    ):
        raise InputError(
            f"{directory} already exists and is not an empty directory. Choose a new one."
        )


def save_training_state(directory: Path, state: TrainingState) -> None:
    """Write weights, moments and counters as one checkpoint, so they are always consistent."""
    resume_data = ResumeData(state.progress.model_dump(), state.moments)
    native.save(state.model, directory / LAST_CHECKPOINT_FILE, resume_data=resume_data)


def load_training_state(directory: Path) -> TrainingState:
    if not (path := directory / LAST_CHECKPOINT_FILE).is_file():
        if (directory / BEST_CHECKPOINT_FILE).is_file():
            raise InputError(
                f"The run in {directory} has finished. "
                "To train its model further, give it to --from."
            )
        raise InputError(f"There is no run to resume in {directory}. Start one without --resume.")
    model, (metadata, moments) = native.load(path), native.load_resume_data(path)
    error_prefix = f"{path} does not say where its run stopped: "
    return TrainingState(model, validate_model(TrainingProgress, metadata, error_prefix), moments)


def save_examples(directory: Path, pairs: Iterable[Pair]) -> None:
    """Store example pairs for the app. They stay out of the checkpoint, which people share."""
    rows = (json.dumps({"source": pair.source, "target": pair.target}) + "\n" for pair in pairs)
    write_file_atomically(directory / EXAMPLES_FILE, "".join(rows).encode())


def get_snapshot_path(directory: Path, step: int) -> Path:
    return directory / "snapshots" / f"step-{step:06}.safetensors"
