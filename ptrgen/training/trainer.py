"""The training loop: validation schedule, checkpoint selection, and resumable interruption."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import NamedTuple

import torch

from ptrgen.checkpoints import native
from ptrgen.checkpoints.card import CurvePoint
from ptrgen.checkpoints.native import Checkpoint
from ptrgen.core.errors import InputError
from ptrgen.core.paths import BEST_CHECKPOINT_FILE, LAST_CHECKPOINT_FILE
from ptrgen.data.pairs import Pair
from ptrgen.training import run_directory
from ptrgen.training.metrics_log import TensorBoardLog, write_metrics
from ptrgen.training.run_directory import TrainingState
from ptrgen.training.setup import TrainingRequest, TrainingSetup
from ptrgen.training.step_runner import TrainingStepRunner
from ptrgen.training.validation import check_finite, validate

_WARMUP_FRACTION = 0.03  # of the run
_EVENT_INTERVAL_SECONDS = 0.25
_SAVE_INTERVAL_SECONDS = 60  # bounds the work lost to SIGKILL
_MAX_IDLE_SECONDS = 1.0  # a step that idles longer counts as suspended
_MIN_TRAINING_TO_VALIDATION_RATIO = 3  # validation takes at most 25% of a timed run
# A model's behaviour changes fastest early in training, so snapshots are densest there.
_SNAPSHOT_STEPS = (10, 25, 50, 100, 200, 400, 800, 1600)


class ProgressEvent(NamedTuple):
    step: int
    fraction: float
    seconds: float
    epochs: float
    loss: float  # -log P(target) on the latest batch
    valid_loss: float  # that of the saved model
    curves: tuple[CurvePoint, ...]
    best: Checkpoint | None  # the saved model, on the CPU
    example: Pair  # a validation pair to show


class Trainer:
    """Trains a model in place, starting from a `TrainingState` (at step 0 for a new run)."""

    def __init__(self, request: TrainingRequest, setup: TrainingSetup) -> None:
        state, self._train, self._valid, self._options, self._examples = setup
        self._model, self._progress, moments = state
        self._directory = request.directory
        self._model.network.to(request.device)
        self._step_runner = TrainingStepRunner(
            self._model, self._train, self._options, self._progress.step, moments
        )
        # Nonzero if the run started from a trained model.
        self._initial_step = self._model.card.step - self._progress.step
        self._curves = list(self._model.card.curves)
        self._best = self._restore_best(request.on_notice) if self._curves else None
        # Kept as a tensor, to avoid synchronising with a GPU at every step.
        self._loss_sum = self._latest_loss = torch.tensor(self._progress.loss_sum)
        self._saved_at = self._reported_at = self._next_validation = self._progress.seconds
        self._uses_tensorboard = request.tensorboard
        self._tensorboard: TensorBoardLog | None = None

    def train(
        self, on_progress: Callable[[ProgressEvent], object], should_stop: Callable[[], bool]
    ) -> bool:
        """Return whether the run finished. Time spent in `on_progress` is not counted."""
        try:
            while True:
                self._save_and_validate()
                if self._is_event_due():
                    self._reported_at = self._progress.seconds
                    on_progress(self._build_event())
                    if self._fraction == 1:
                        (self._directory / LAST_CHECKPOINT_FILE).unlink(missing_ok=True)
                        return True
                    if should_stop():
                        self._save_state()
                        return False
                self._run_step()
        except KeyboardInterrupt:
            if self._progress.step:  # before that there is nothing to keep
                self._save_state()
            raise
        finally:
            if self._tensorboard:
                self._tensorboard.close()

    def _restore_best(self, on_notice: Callable[[str], object]) -> Checkpoint:
        path = self._directory / BEST_CHECKPOINT_FILE
        try:
            return native.load(path)
        except InputError as error:
            on_notice(f"{error} It is replaced by the run's latest weights.")
        best = self._model._replace(network=deepcopy(self._model.network).cpu())
        native.save(best, path)
        return best

    def _save_and_validate(self) -> None:
        if self._progress.step == 1:
            self._save_state()  # first, since a directory without it counts as a finished run
            run_directory.save_examples(self._directory, self._examples)
        if self._progress.step in _SNAPSHOT_STEPS:
            self._save_snapshot()
        if self._is_validation_due():
            self._validate()
        elif self._progress.seconds - self._saved_at >= _SAVE_INTERVAL_SECONDS:
            self._save_state()

    def _is_event_due(self) -> bool:
        elapsed = self._progress.seconds - self._reported_at
        return self._fraction == 1 or self._progress.step == 1 or elapsed >= _EVENT_INTERVAL_SECONDS

    @property
    def _fraction(self) -> float:
        return self._options.get_fraction_done(self._progress.step, self._progress.seconds)

    def _run_step(self) -> None:
        with _defer_sigint():
            stopwatch = _Stopwatch()
            rate = self._options.learning_rate * _compute_rate_multiplier(
                self._fraction, self._progress.step + 1
            )
            batch, self._latest_loss = self._step_runner.run_step(rate)
            self._progress.step += 1
            self._progress.examples_seen += len(batch.source)
            self._loss_sum = self._loss_sum + self._latest_loss
            self._progress.seconds += stopwatch.get_elapsed_seconds()

    def _count_steps_since_validation(self) -> int:
        return self._progress.step - (
            self._curves[-1].step - self._initial_step if self._curves else 0
        )

    def _is_validation_due(self) -> bool:
        if not (steps := self._count_steps_since_validation()):
            return False
        if not self._curves or self._fraction == 1:
            return True
        if self._options.is_timed and self._progress.seconds < self._next_validation:
            return False
        if self._progress.step in _SNAPSHOT_STEPS:
            return True
        previous_fraction = self._options.get_fraction_done(
            self._progress.step - steps, self._curves[-1].seconds
        )
        count = self._options.validations
        return int(self._fraction * count) > int(previous_fraction * count)

    def _validate(self) -> None:
        stopwatch, step = _Stopwatch(), self._initial_step + self._progress.step
        result = validate(self._model.network, self._valid, self._options)
        if self._step_runner.reward:  # the ROUGE stage selects checkpoints by mean reward
            result = result._replace(
                merit=self._step_runner.reward.compute_mean_reward(self._valid)
            )
        check_finite(self._loss_sum.item())
        point = CurvePoint(
            step=step,
            seconds=self._progress.seconds,
            train_loss=self._loss_sum.item() / self._count_steps_since_validation(),
            valid_loss=result.loss,
            probability=result.probability,
            loss_by_kind=result.loss_by_kind,
            p_gen_by_kind=result.p_gen_by_kind,
        )
        scores = {"validation": {"loss": result.loss, "merit": result.merit}}
        current = self._model.with_card(step=step, scores=scores, curves=())
        # Step 1 is saved so that a checkpoint exists at once, but any later one replaces it:
        # otherwise a continued run could return its base model almost unchanged.
        best = self._best
        if (
            best is None
            or best.card.step == self._initial_step + 1
            or result.merit > _get_validation_score(best, "merit", 0)
        ):
            self._best = best = current._replace(network=deepcopy(current.network).cpu())
        native.save(
            best.with_card(curves=(*self._curves, point)), self._directory / BEST_CHECKPOINT_FILE
        )
        self._log_metrics(point)
        with _defer_sigint():
            self._curves.append(point)
            self._loss_sum = torch.tensor(0.0)
            self._progress.seconds += (elapsed := stopwatch.get_elapsed_seconds())
            self._next_validation = (
                self._progress.seconds + elapsed * _MIN_TRAINING_TO_VALIDATION_RATIO
            )
        self._save_state()

    def _log_metrics(self, point: CurvePoint) -> None:
        write_metrics(self._directory, [*self._curves, point])
        if self._uses_tensorboard:
            self._tensorboard = self._tensorboard or TensorBoardLog(self._directory, point.step)
            self._tensorboard.write_point(point)

    def _save_snapshot(self) -> None:
        step = self._initial_step + self._progress.step
        model = self._model.with_card(step=step, curves=())
        native.save(model, run_directory.get_snapshot_path(self._directory, step), half=True)

    def _save_state(self) -> None:
        self._progress.loss_sum, self._saved_at = self._loss_sum.item(), self._progress.seconds
        check_finite(self._progress.loss_sum)
        step = self._initial_step + self._progress.step
        model = self._model.with_card(step=step, curves=tuple(self._curves))
        run_directory.save_training_state(
            self._directory,
            TrainingState(model, self._progress, self._step_runner.optimizer.moments),
        )

    def _build_event(self) -> ProgressEvent:
        progress, loss = self._progress, self._latest_loss.item()
        best_loss = _get_validation_score(self._best, "loss", math.inf) if self._best else math.inf
        epochs = progress.examples_seen / len(self._train)
        return ProgressEvent(
            progress.step,
            self._fraction,
            progress.seconds,
            epochs,
            loss,
            best_loss,
            (*self._curves,),
            self._best,
            self._examples[0],
        )


class _Stopwatch:
    """Measures wall-clock time, or CPU time if the process was suspended meanwhile."""

    def __init__(self) -> None:
        self._wall_start, self._cpu_start = time.monotonic(), time.process_time()

    def get_elapsed_seconds(self) -> float:
        wall_seconds, cpu_seconds = (
            time.monotonic() - self._wall_start,
            time.process_time() - self._cpu_start,
        )
        return cpu_seconds if wall_seconds > _MAX_IDLE_SECONDS + 10 * cpu_seconds else wall_seconds


def _get_validation_score(model: Checkpoint, metric: str, default: float) -> float:
    value = model.card.scores.get("validation", {}).get(metric)
    return default if value is None else value


def _compute_rate_multiplier(fraction: float, step: int) -> float:
    """Learning-rate multiplier: linear warmup, then linear decay to zero."""
    return min(1.0, max(fraction / _WARMUP_FRACTION, step / 200)) * (1 - fraction)


@contextmanager
def _defer_sigint() -> Iterator[None]:
    """Delay SIGINT until the block ends, so that a partial update is never saved."""
    if threading.current_thread() is not threading.main_thread():  # only it receives signals
        yield
        return
    received: list[int] = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if received:
        signal.raise_signal(signal.SIGINT)
