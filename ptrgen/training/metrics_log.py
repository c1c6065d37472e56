"""Writes a run's validation metrics as JSON Lines, and optionally as TensorBoard events."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import METRICS_FILE


def write_metrics(directory: Path, curves: Sequence[CurvePoint]) -> None:
    """Rewrite the whole file, so that a resumed run leaves no duplicate or partial row."""
    rows = "".join(f"{point.model_dump_json()}\n" for point in curves)
    write_file_atomically(directory / METRICS_FILE, rows.encode())


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise InputError(
            'TensorBoard is not installed. Run pip install ".[tensorboard]" in ptrgen\'s directory.'
        )


class TensorBoardLog:
    def __init__(self, directory: Path, first_step: int) -> None:
        """TensorBoard hides earlier events from `first_step` on, which a resumed run repeats."""
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(directory / "tensorboard", purge_step=first_step)

    def write_point(self, point: CurvePoint) -> None:
        for name, value in point.model_dump(exclude={"step"}).items():
            if isinstance(value, dict):
                for kind, scalar in value.items():
                    self._writer.add_scalar(f"{name}/{kind}", scalar, point.step)
            else:
                self._writer.add_scalar(name, value, point.step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
