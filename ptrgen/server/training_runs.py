"""Starts, resumes and deletes the training runs in a store, with a limit on concurrent runs."""

import os
import threading

from ptrgen.core.errors import InputError
from ptrgen.server.storage import Item, Store, list_visitor_stores
from ptrgen.server.training_job import JobConfig, TrainingJob

_MAX_CONCURRENT_RUNS = max(2, (os.cpu_count() or 1) // 2)
_RESERVED_RUN_BYTES = 50_000_000  # for a run's model, snapshots and resume state
_STOP_TIMEOUT_SECONDS = 30
_start_lock = threading.Lock()


def start_run(store: Store, title: str, job_config: JobConfig, pairs: bytes) -> Item:
    with _start_lock:
        _check_concurrency_limits(store)
        files = {job_config.data: pairs}
        item = store.add_item("run", "trained-{}", title, files, _RESERVED_RUN_BYTES)
        job = TrainingJob(item.directory)
        try:
            job.prepare(job_config)
            job.start()
        except InputError as error:
            store.delete_item(item, reuse_id=True)
            raise InputError(job.strip_paths(str(error))) from None
    return item


def resume_run(store: Store, item: Item) -> None:
    with _start_lock:
        if not store.find_item("run", item.id):
            raise InputError(f"{item.id} has been deleted, so it cannot be resumed.")
        if (job := TrainingJob(item.directory)).status.is_resumable:
            _check_concurrency_limits(store)
            try:
                job.start()
            except InputError as error:
                raise InputError(job.strip_paths(str(error))) from None


def stop_and_delete(store: Store, item: Item) -> None:
    """Delete an item of any kind. A damaged one may be a run whose worker is still alive."""
    job = TrainingJob(item.directory)
    job.pause()
    job.wait(_STOP_TIMEOUT_SECONDS)
    store.delete_item(item)


def _check_concurrency_limits(store: Store) -> None:
    if _count_active_runs(store):
        raise InputError("One of your training runs is still active. Let it finish, or pause it.")
    if store.quota and sum(map(_count_active_runs, list_visitor_stores())) >= _MAX_CONCURRENT_RUNS:
        raise InputError(
            f"This server is at its limit of {_MAX_CONCURRENT_RUNS} training runs. Try again soon."
        )


def _count_active_runs(store: Store) -> int:
    return sum(TrainingJob(item.directory).is_active for item in store.list_items("run", "damaged"))
