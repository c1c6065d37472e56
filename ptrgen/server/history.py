"""What a model's training left beside it: earlier checkpoints, curves and validation examples."""

from contextlib import suppress

from pydantic import BaseModel, ValidationError

from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.paths import EXAMPLES_FILE, LAST_CHECKPOINT_FILE, METRICS_FILE
from ptrgen.server.cached_model import CachedModel


class _Example(BaseModel):
    source: str
    target: str


def build_timeline(model: CachedModel) -> dict[str, CachedModel]:
    """Return the checkpoints in order, keyed by training step, or by "#n" if it is unrecorded."""
    checkpoints = sorted(
        [*model.earlier_checkpoints, model], key=lambda cached: cached.model.card.step
    )
    return {
        str(cached.model.card.step or f"#{n}"): cached for n, cached in enumerate(checkpoints, 1)
    }


def select_checkpoint(model: CachedModel, name: str | None) -> CachedModel:
    """Return the timeline entry `name`, or the first entry if there is none."""
    timeline = build_timeline(model)
    return timeline.get(name or "") or next(iter(timeline.values()))


def read_curves(model: CachedModel) -> list[CurvePoint]:
    """Return the run's curves so far. A checkpoint's own end where it was last written."""
    return _read_rows(model, METRICS_FILE, CurvePoint) or list(model.model.card.curves)


def get_latest_step(model: CachedModel) -> int:
    """Return the step of the run's latest validation, or 0 if the run directory has no log."""
    return max((point.step for point in _read_rows(model, METRICS_FILE, CurvePoint)), default=0)


def read_examples(model: CachedModel) -> list[tuple[str, str]]:
    """Return the (source, target) validation pairs in the model's run directory, if any."""
    return [(row.source, row.target) for row in _read_rows(model, EXAMPLES_FILE, _Example)]


def is_unfinished(model: CachedModel) -> bool:
    return bool(model.run_directory and (model.run_directory / LAST_CHECKPOINT_FILE).is_file())


def _read_rows[Row: BaseModel](model: CachedModel, name: str, row_class: type[Row]) -> list[Row]:
    """Read a JSON Lines file of the run directory up to its first invalid row."""
    rows = []
    if model.run_directory:
        with suppress(OSError, ValidationError):
            for line in (model.run_directory / name).read_bytes().splitlines():
                rows.append(row_class.model_validate_json(line))
    return rows
