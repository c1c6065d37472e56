"""A training job that runs in a worker subprocess. This module does not import torch.

All job state is in the job's directory, so any ptrgen process can monitor, pause or resume it.
"""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

import ptrgen
from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import BEST_CHECKPOINT_FILE, LAST_CHECKPOINT_FILE
from ptrgen.core.trace import FullTrace
from ptrgen.data.table_options import TableOptions
from ptrgen.server.storage import ItemPaths
from ptrgen.training.options import TrainingOptions

_STARTUP_TIMEOUT_SECONDS = 20


class JobConfig(TableOptions, frozen=True):
    """The inherited fields say how to read the data file."""

    data: str  # name of the data file
    options: TrainingOptions  # training chooses those that are unset
    device: str = "auto"


class JobStatus(BaseModel, frozen=True):
    state: Literal["starting", "running", "paused", "finished", "failed", "damaged"] = "starting"
    fraction: float = 0
    step: int = 0
    curves: tuple[CurvePoint, ...] = ()
    saved_step: int = 0  # step of the saved checkpoint, which is the best so far
    example: FullTrace | None = None  # that checkpoint's trace of a validation example
    reference: str = ""
    notices: tuple[str, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def is_resumable(self) -> bool:
        """A failure may be temporary, such as a full disk."""
        return self.state in ("paused", "failed")


class TrainingJob(ItemPaths):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.lock = FileLock(self.lock_file)  # held by the worker until it exits

    def prepare(self, config: JobConfig) -> None:
        write_file_atomically(self.config_file, config.model_dump_json(exclude_unset=True).encode())
        self.write_status(JobStatus())

    @property
    def config(self) -> JobConfig:
        return JobConfig.model_validate_json(self.config_file.read_bytes())

    @property
    def data_file(self) -> Path:
        return self.files_directory / self.config.data

    @property
    def model_file(self) -> Path | None:
        return path if (path := self.run_directory / BEST_CHECKPOINT_FILE).is_file() else None

    @property
    def update_time(self) -> float:
        """When the status was last written; 0 if it is missing."""
        try:
            return self.status_file.stat().st_mtime
        except OSError:
            return 0

    @property
    def is_active(self) -> bool:
        return self.status.is_live or self._has_worker()

    @property
    def status(self) -> JobStatus:
        """The latest status: `paused` if the worker died, `damaged` if a file is unreadable."""
        file = self.config_file
        try:
            JobConfig.model_validate_json(file.read_bytes())
            file = self.status_file
            status = self._detect_interruption()
            if status.state == "finished":
                file = self.run_directory / BEST_CHECKPOINT_FILE
                safe_open(file, "numpy")  # validates the header and the file size
        except OSError, ValidationError, SafetensorError:
            return JobStatus(state="damaged", notices=(f"{file.name} is missing or incomplete",))
        return status

    def _detect_interruption(self) -> JobStatus:
        status = self.read_status()
        is_recent = time.time() - self.update_time < _STARTUP_TIMEOUT_SECONDS
        if not status.is_live or (status.state == "starting" and is_recent) or self._has_worker():
            return status
        if not (status := self.read_status()).is_live:  # the worker exited since the first read
            return status
        if (
            self.model_file
            and not (self.run_directory / LAST_CHECKPOINT_FILE).is_file()
            and status.fraction == 1
        ):
            return status.model_copy(update={"state": "finished"})
        notice = "Training was interrupted. Resume continues it from its last save."
        return status.model_copy(update={"state": "paused", "notices": (*status.notices, notice)})

    def read_status(self) -> JobStatus:
        return JobStatus.model_validate_json(self.status_file.read_bytes())

    def write_status(self, status: JobStatus) -> None:
        write_file_atomically(self.status_file, status.model_dump_json().encode())

    def start(self) -> None:
        """Start or resume training. When this process exits, the worker saves and exits too."""
        self.pause_file.unlink(missing_ok=True)
        self.write_status(self.read_status().model_copy(update={"state": "starting"}))
        # Put this package on PYTHONPATH, since it may be an uninstalled checkout.
        import_paths = [str(Path(ptrgen.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "ptrgen.server.training_worker", str(self.directory)],
            stdin=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, import_paths))},
        )
        threading.Thread(target=_reap_worker, args=(worker,), daemon=True).start()

    def pause(self) -> None:
        """Request that the worker save and exit, so that a paused job uses no memory."""
        if self.is_active:  # otherwise the item may have been deleted
            self.pause_file.touch()

    def wait(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for the worker to exit; return whether it did."""
        deadline = time.monotonic() + timeout
        while self.is_active:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def _has_worker(self) -> bool:
        if not self.lock_file.exists():  # acquiring the lock would create it
            return False
        try:
            # The timeout is nonzero because another caller may hold the lock for the same check.
            with self.lock.acquire(timeout=0.02, poll_interval=0.01):
                return False
        except Timeout:
            return True


def _reap_worker(worker: subprocess.Popen[bytes]) -> None:
    worker.wait()
    assert worker.stdin
    worker.stdin.close()
