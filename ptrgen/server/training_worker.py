"""The subprocess of a `TrainingJob`: trains until the run ends or a pause is requested."""

import os
import shutil
import signal
import sys
import threading
import traceback
from pathlib import Path

import torch

from ptrgen.api import Model
from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.paths import LAST_CHECKPOINT_FILE
from ptrgen.data.pairs import PairFile, read_pairs
from ptrgen.inference.device import select_device
from ptrgen.server.training_job import TrainingJob
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.training.entry_point import run_training
from ptrgen.training.setup import TrainingRequest
from ptrgen.training.trainer import ProgressEvent

_MAX_VALIDATION_SOURCES = 300  # the page validates about once a second


class _Worker:
    def __init__(self, job: TrainingJob) -> None:
        self._job = job
        self._status = job.read_status().model_copy(update={"notices": ()})
        self._parent_exited = threading.Event()

    def watch_parent(self) -> None:
        """The parent holds the other end of stdin, so end of file means that it has exited."""
        while os.read(sys.stdin.fileno(), 1):
            pass
        self._parent_exited.set()

    def update_status(self, **changes: object) -> None:
        self._status = self._status.model_copy(update=changes)
        self._job.write_status(self._status)

    def add_notice(self, notice: str) -> None:
        self.update_status(notices=(*self._status.notices, self._job.strip_paths(notice)))

    def train(self) -> bool:
        """Return whether the run finished."""
        config, directory = self._job.config, self._job.run_directory
        resume = (directory / LAST_CHECKPOINT_FILE).is_file()
        if not resume and not self._job.model_file:  # discard the files of a failed start
            shutil.rmtree(directory, ignore_errors=True)
        request = TrainingRequest(
            self._read_files,
            directory,
            config.options,
            select_device(config.device),
            self.add_notice,
            resume=resume,
            max_validation_sources=_MAX_VALIDATION_SOURCES,
        )
        return run_training(request, self._report_progress, self._should_stop)

    def _read_files(self, tokenizer: Tokenizer, truncate: int) -> list[PairFile]:
        path, config = self._job.data_file, self._job.config
        file = read_pairs(path, config, limits.MAX_PAGE_DATA_BYTES, tokenizer, truncate)
        for notice in file.format_notices()[1:]:
            self.add_notice(notice)
        return [file]

    def _report_progress(self, event: ProgressEvent) -> None:
        trace, best = self._status.example, event.best
        if best and (trace is None or best.card.step != self._status.saved_step):
            trace = Model(best.build_engine("training")).trace(event.example.source)
        self.update_status(
            state="running",
            example=trace,
            saved_step=best.card.step if best else 0,
            reference=event.example.target,
            fraction=event.fraction,
            step=event.step,
            curves=event.curves,
        )

    def _should_stop(self) -> bool:
        return self._job.pause_file.exists() or self._parent_exited.is_set()


def main(job_directory: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the parent, which pauses the run
    if hasattr(os, "nice"):
        os.nice(5)  # pages have priority over training
    torch.set_num_threads(max(1, torch.get_num_threads() // 2))
    job = TrainingJob(Path(job_directory))
    with job.lock.acquire(timeout=2):  # a second worker for the same job exits
        worker = _Worker(job)
        threading.Thread(target=worker.watch_parent, daemon=True).start()
        try:
            worker.update_status(state="finished" if worker.train() else "paused")
        except Exception as error:
            if isinstance(error, InputError):
                worker.add_notice(str(error))
            else:
                traceback.print_exc()
                worker.add_notice(f"Training failed: {error!r:.200}")
            worker.update_status(state="failed")


if __name__ == "__main__":
    main(sys.argv[1])
