"""The one training entry point, for the command, Python and the Train page."""

from collections.abc import Callable

from ptrgen.inference.device import use_full_precision
from ptrgen.training import metrics_log, run_directory, setup
from ptrgen.training.setup import TrainingRequest
from ptrgen.training.trainer import ProgressEvent, Trainer


def run_training(
    request: TrainingRequest,
    on_progress: Callable[[ProgressEvent], object],
    should_stop: Callable[[], bool] = lambda: False,
) -> bool:
    """Train into `request.directory`. Return False if `should_stop` paused the run."""
    directory = request.directory
    if request.tensorboard:
        metrics_log.require_tensorboard()
    if not request.resume:  # checked before the lock too, which would write into the directory
        run_directory.require_empty_directory(directory)
    with run_directory.lock_directory(directory), use_full_precision(request.device):
        if request.resume:
            state = run_directory.load_training_state(directory)
            training_setup = setup.prepare_resumed_run(request, state)
        else:
            run_directory.require_empty_directory(directory)
            training_setup = setup.prepare_new_run(request)
        return Trainer(request, training_setup).train(on_progress, should_stop)
