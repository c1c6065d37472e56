import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.native import load
from ptrgen.core.file_io import PARTIAL_SUFFIX
from ptrgen.core.paths import BEST_CHECKPOINT_FILE, LAST_CHECKPOINT_FILE
from ptrgen.training.step_runner import TrainingStepRunner
from tests.support import write_name_task

OPTIONS = {"embed_dim": 8, "hidden_dim": 16, "batch_size": 64, "steps": 40, "hide_words": 0.2}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_name_task(tmp_path_factory.mktemp("data") / "pairs.jsonl")


@pytest.fixture(scope="module")
def uninterrupted_run(pairs):
    ptrgen.train(pairs, pairs.parent / "unbroken", device="cpu", **OPTIONS)
    return pairs.parent / "unbroken"


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def assert_same_run(directory, other):
    actual, expected = load(directory / BEST_CHECKPOINT_FILE), load(other / BEST_CHECKPOINT_FILE)
    torch.testing.assert_close(
        actual.network.state_dict(), expected.network.state_dict(), atol=0, rtol=0
    )
    curves = [
        [p.model_dump(exclude={"seconds"}) for p in m.card.curves] for m in (actual, expected)
    ]
    assert curves[0] == curves[1]
    assert sorted(f.name for f in directory.rglob("*")) == sorted(f.name for f in other.rglob("*"))


def stop_at(step, pairs, directory, monkeypatch):
    """Ctrl-C in the middle of a step."""
    run_step = TrainingStepRunner.run_step

    def raise_sigint(self, rate):
        if self._step + 1 == step:
            signal.raise_signal(signal.SIGINT)
        return run_step(self, rate)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingStepRunner, "run_step", raise_sigint)
        ptrgen.train(pairs, directory, device="cpu", **OPTIONS)


@pytest.mark.parametrize("step", [1, 10, 17, 40])
def test_resume_after_sigint_equals_uninterrupted_run(
    step, pairs, uninterrupted_run, tmp_path, monkeypatch
):
    stop_at(step, pairs, tmp_path, monkeypatch)
    assert ptrgen.load(tmp_path / LAST_CHECKPOINT_FILE, "cpu").card.step == step
    ptrgen.train(pairs, tmp_path, resume=True, device="cpu")
    assert_same_run(tmp_path, uninterrupted_run)


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 4, 15, 16, 17])
def test_resume_after_full_disk_equals_uninterrupted_run(
    writes, pairs, uninterrupted_run, tmp_path, monkeypatch
):
    left = iter(range(writes))

    def mock_fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", mock_fsync)
        ptrgen.train(pairs, tmp_path, device="cpu", **OPTIONS)
    assert all(load(file) for file in tmp_path.rglob("*.safetensors"))
    assert not list(tmp_path.rglob(f"*{PARTIAL_SUFFIX}"))
    ptrgen.train(pairs, tmp_path, resume=writes > 0, device="cpu", **OPTIONS)
    assert_same_run(tmp_path, uninterrupted_run)


def test_resume_after_sigkill_equals_uninterrupted_run(pairs, tmp_path):
    options = OPTIONS | {"steps": 150}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "ptrgen", "train", pairs, "--device=cpu", *flags, "--out"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen([*command, tmp_path / "killed"], env=one_thread) as process:
        while process.poll() is None and not any(tmp_path.glob("killed/snapshots/*10.safetensors")):
            time.sleep(0.005)
        process.kill()
    subprocess.run([*command, tmp_path / "killed", "--resume"], env=one_thread, check=True)
    ptrgen.train(pairs, tmp_path / "whole", device="cpu", **options)
    assert_same_run(tmp_path / "killed", tmp_path / "whole")


def test_invalid_resume_is_rejected_without_modifying_the_run(
    pairs, uninterrupted_run, tmp_path, monkeypatch
):
    stopped = tmp_path / "stopped"
    stop_at(5, pairs, stopped, monkeypatch)
    before = (stopped / LAST_CHECKPOINT_FILE).read_bytes()
    other = write_name_task(tmp_path / "other.jsonl", 399)
    for file, out, options, cause in [
        (pairs, stopped, {}, "unfinished run. Continue it with --resume"),
        (pairs, stopped, {"resume": True, "steps": 50}, "began with steps 40"),
        (other, stopped, {"resume": True}, r"other data \(3\d\d pairs from pairs.jsonl\)"),
        (pairs, stopped, {"resume": True, "valid": pairs}, "other data"),
        (pairs, uninterrupted_run, {"resume": True}, "has finished"),
        (pairs, tmp_path / "none", {"resume": True}, "no run to resume"),
    ]:
        with pytest.raises(InputError, match=cause):
            ptrgen.train(file, out, **options)
    assert (stopped / LAST_CHECKPOINT_FILE).read_bytes() == before


def test_a_live_run_cannot_be_resumed(pairs, tmp_path):
    refusals = []

    def resume_concurrently(_):
        with pytest.raises(InputError, match="still going") as refusal:
            ptrgen.train(pairs, tmp_path, resume=True, device="cpu")
        refusals.append(refusal)

    ptrgen.train(
        pairs, tmp_path, device="cpu", on_progress=resume_concurrently, **OPTIONS | {"steps": 2}
    )
    assert refusals


@pytest.mark.parametrize("step", [0, 12])
def test_after_running_out_of_memory_a_smaller_batch_is_accepted(
    step, pairs, tmp_path, monkeypatch
):
    run_step = TrainingStepRunner.run_step

    def raise_memory_error(self, rate):
        if self._step == step:
            raise MemoryError
        return run_step(self, rate)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(TrainingStepRunner, "run_step", raise_memory_error)
        ptrgen.train(pairs, tmp_path, device="cpu", **OPTIONS)
    model = ptrgen.train(
        pairs, tmp_path, resume=step > 0, device="cpu", **OPTIONS | {"batch_size": 8}
    )
    assert model.card.training["batch_size"] == 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_resumed_run_keeps_no_file_mapped(pairs, tmp_path, monkeypatch):
    stop_at(5, pairs, tmp_path, monkeypatch)
    mapped = []

    def record_progress(_):
        mapped.append(str(tmp_path) in Path("/proc/self/maps").read_text())

    ptrgen.train(pairs, tmp_path, resume=True, device="cpu", on_progress=record_progress)
    assert mapped and not any(mapped)


def test_resume_replaces_a_corrupt_best_checkpoint(pairs, uninterrupted_run, tmp_path, monkeypatch):
    stop_at(17, pairs, tmp_path, monkeypatch)
    (tmp_path / BEST_CHECKPOINT_FILE).write_bytes(b"truncated")
    notices = []
    ptrgen.train(pairs, tmp_path, resume=True, device="cpu", on_notice=notices.append)
    assert "replaced by the run's latest weights" in notices[-1]
    assert_same_run(tmp_path, uninterrupted_run)
