import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ptrgen.core.run_options import RunOptions
from ptrgen.server import scheduler
from ptrgen.server.cached_model import CachedModel
from tests.support import make_tiny_model

TIMEOUT_SECONDS = 30


class CancelledError(BaseException):
    """Like Streamlit's StopException, it is not an `Exception`."""


@contextmanager
def run_long_job(running_seconds=1_000, is_large=False, yields=True):
    """Run a job that has already used `running_seconds`, and yield the list of its steps."""
    steps, should_stop = [], threading.Event()

    def run():
        with scheduler.run_job(is_large):
            with scheduler._queue_changed:
                scheduler._jobs[-1]._running_seconds = running_seconds
            while not should_stop.wait(0.001):
                if yields:
                    scheduler.yield_to_other_jobs()
                steps.append(len(steps))

    with ThreadPoolExecutor() as executor:
        future = executor.submit(run)
        try:
            wait_until(lambda: steps)
            yield steps
        finally:
            should_stop.set()
        future.result()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("running_seconds", [0, 3])
def test_long_job_pauses_for_shorter_job_and_then_continues(monkeypatch, running_seconds):
    monkeypatch.setattr(scheduler, "_MAX_WAIT_SECONDS", 100)
    with run_long_job() as steps:
        with run_long_job(running_seconds):
            step_count = len(steps)
            time.sleep(0.1)
            assert len(steps) <= step_count + 1
        wait_until(lambda: len(steps) > step_count + 5)


def test_paused_job_does_not_starve(monkeypatch):
    monkeypatch.setattr(scheduler, "_MAX_WAIT_SECONDS", 0.05)
    with run_long_job() as steps, run_long_job(running_seconds=3):
        step_count = len(steps)
        wait_until(lambda: len(steps) > step_count + 20)


@pytest.mark.parametrize("yields", [True, False])
def test_trace_occlusion_and_export_complete_beside_large_job(yields):
    model = CachedModel("tiny", make_tiny_model)
    with run_long_job(is_large=True, yields=yields), scheduler.run_image_export():
        assert model.trace("the cat").steps == make_tiny_model().trace("the cat").steps
        assert "occlusion" in model.trace("the cat", None, RunOptions(occlusion=True)).map_names


@pytest.mark.parametrize("reference", [None, "the cat sat on the mat"])
@pytest.mark.parametrize("options", [RunOptions(beam=4, min_length=8), RunOptions(occlusion=True)])
def test_abandoned_trace_stops_between_steps_and_is_not_cached(monkeypatch, reference, options):
    check_count = 0

    def cancel_at_fourth_check():
        nonlocal check_count
        if (check_count := check_count + 1) == 4:
            raise CancelledError

    monkeypatch.setattr(scheduler, "_cancellation_checks", [cancel_at_fourth_check])
    model = CachedModel("tiny", make_tiny_model)
    with pytest.raises(CancelledError):
        model.trace("the cat met zorp", reference, options)
    assert (check_count, scheduler._jobs) == (4, [])
    expected = CachedModel("tiny", make_tiny_model).trace("the cat met zorp", reference, options)
    assert model.trace("the cat met zorp", reference, options) == expected


def test_wait_for_lock_can_be_cancelled(monkeypatch):
    def cancel():
        raise CancelledError

    monkeypatch.setattr(scheduler, "_cancellation_checks", [cancel])
    lock = threading.Lock()
    with lock, pytest.raises(CancelledError), scheduler.acquire(lock):
        pytest.fail("The lock is held.")
