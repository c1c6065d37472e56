"""Shares the processor among visitors' jobs, by the time that each job has already used.

This is a multilevel feedback queue. A job starts at the highest priority, and its priority drops as
it runs. At each decoder step it pauses if another job has a higher priority, and it stops if its
visitor has left. A job never waits for one of lower priority, even one that is slow to pause.
"""

import threading
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from ptrgen.core.step_hook import step_callback

# A job drops one level at each of these running times.
_LEVEL_SECONDS = tuple(0.05 * 2**level for level in range(12))
# So that no job starves, each `_MAX_WAIT_SECONDS` of waiting earns it a slice at the second level.
_MAX_WAIT_SECONDS, _SLICE_SECONDS = 2.0, 0.2
_POLL_SECONDS = 0.02

# A paused job keeps its memory, so the jobs that need much of it are limited in number.
_large_job_slots = threading.Semaphore(3)
_image_export_slots = threading.Semaphore(2)

_queue_changed = threading.Condition()
_jobs: list[_Job] = []
_is_inside_job = ContextVar("is_inside_job", default=False)
_cancellation_checks: list[Callable[[], object]] = []


class _Job:
    def __init__(self) -> None:
        self._start_time = self._updated_time = time.monotonic()
        self._running_seconds = self._waiting_seconds = self._slice_end_seconds = 0.0
        self._is_waiting = False

    def update_priority(self) -> tuple[int, float]:
        """Account for the time since the last call, and return a key: the lowest job runs."""
        now = time.monotonic()
        elapsed_seconds, self._updated_time = now - self._updated_time, now
        if self._is_waiting:
            self._waiting_seconds += elapsed_seconds
        else:
            self._running_seconds += elapsed_seconds
        if self._waiting_seconds > _MAX_WAIT_SECONDS:
            self._waiting_seconds = 0
            self._slice_end_seconds = self._running_seconds + _SLICE_SECONDS
        level = bisect(_LEVEL_SECONDS, self._running_seconds)
        has_slice = self._running_seconds < self._slice_end_seconds
        return min(level, 1) if has_slice else level, self._start_time

    def wait_until_scheduled(self) -> None:
        while True:
            _raise_if_cancelled()
            with _queue_changed:
                self._is_waiting = min(_jobs, key=_Job.update_priority) is not self
                if not self._is_waiting:
                    return
                _queue_changed.wait(_POLL_SECONDS)


def add_cancellation_check(check: Callable[[], object]) -> None:
    """Register `check`. It runs in a job's thread, and raises if that job is abandoned."""
    _cancellation_checks.append(check)


@contextmanager
def run_job(is_large: bool = False) -> Iterator[None]:
    """Run the block as one job, or as part of the enclosing job.

    `is_large` marks a job that holds batches of texts in memory.
    """
    if _is_inside_job.get():
        yield
        return
    with acquire(_large_job_slots) if is_large else nullcontext():
        job = _Job()
        with _queue_changed:
            _jobs.append(job)
        try:
            with _is_inside_job.set(True), step_callback.set(job.wait_until_scheduled):
                job.wait_until_scheduled()
                yield
        finally:
            with _queue_changed:
                _jobs.remove(job)
                _queue_changed.notify_all()


def yield_to_other_jobs() -> None:
    """Let the current job pause or stop here, in work that has no decoder steps."""
    step_callback.get()()


def run_image_export() -> AbstractContextManager[None]:
    """Limit the number of image converters. They are subprocesses, so no job waits for them."""
    return acquire(_image_export_slots)


@contextmanager
def acquire(lock: threading.Lock | threading.Semaphore) -> Iterator[None]:
    """Hold `lock` for the block. Unlike `with lock`, the wait can be cancelled."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        _raise_if_cancelled()
    try:
        yield
    finally:
        lock.release()


def _raise_if_cancelled() -> None:
    for check in _cancellation_checks:
        check()
