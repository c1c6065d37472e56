import gzip
import shutil
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest

import ptrgen
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import APP_ROOT
from ptrgen.data import synthetic_task
from ptrgen.server.training_job import JobConfig, TrainingJob
from ptrgen.training.options import TrainingOptions
from tests.support import split, write_name_task

pytestmark = pytest.mark.slow

SMALL_OPTIONS = TrainingOptions(embed_dim=8, hidden_dim=16, batch_size=16, minutes=5)


def wait_for_state(job: TrainingJob, state):
    deadline = time.monotonic() + 90
    while (status := job.status).state != state:
        assert status.is_live and time.monotonic() < deadline, status
        time.sleep(0.02)
    return status


def test_synthetic_names_occur_in_only_one_pair():
    sources, targets = zip(*synthetic_task.generate_pairs(), strict=True)
    pair_counts = Counter(word for source in sources for word in set(split(source)))
    assert {pair_counts[split(target)[0]] for target in targets} == {1}
    assert all(count == 1 or count > 100 for count in pair_counts.values())


def prepare_job(directory, pairs, file_name="p.jsonl"):
    job = TrainingJob(directory)
    job.prepare(JobConfig(data=file_name, options=SMALL_OPTIONS))
    write_file_atomically(job.data_file, pairs)
    return job


def test_job_pauses_resumes_and_reports_killed_worker(tmp_path):
    pairs = write_name_task(tmp_path / "p.jsonl").read_bytes() + b'{"source": "", "target": "x"}'
    (job := prepare_job(tmp_path / "run", pairs)).start()
    job.pause()
    paused_status = wait_for_state(job, "paused")
    assert paused_status.notices[0] == "Left out 1 row with an empty side (line 401)."
    assert job.wait(30)  # the worker of a paused job exits
    saved_model = ptrgen.load(job.model_file, "cpu")
    assert saved_model.card.step == paused_status.saved_step
    assert saved_model.trace(paused_status.example.typed_text).text == paused_status.example.text

    (second_handle := TrainingJob(job.directory)).start()  # simulates another ptrgen process
    assert wait_for_state(second_handle, "running").step >= paused_status.step
    max(psutil.Process().children(), key=psutil.Process.create_time).kill()
    assert "interrupted" in wait_for_state(job, "paused").notices[-1]
    assert ptrgen.load(job.model_file, "cpu").card.step >= paused_status.saved_step


def test_invalid_data_fails_job_without_revealing_directory(tmp_path):
    (job := prepare_job(tmp_path, gzip.compress(b"\n" * 31_000_000), "a.csv.gz")).start()
    (notice,) = wait_for_state(job, "failed").notices
    assert notice.startswith("a.csv.gz exceeds the limit")


def test_worker_in_uninstalled_checkout_saves_when_parent_is_killed(tmp_path):
    job = prepare_job(tmp_path / "run", write_name_task(tmp_path / "p.jsonl").read_bytes())
    (clone := tmp_path / "clone").mkdir()
    shutil.copytree(APP_ROOT / "ptrgen", clone / "ptrgen")
    with (clone / "ptrgen" / "training" / "setup.py").open("a") as file:
        file.write("print('this copy', flush=True)\n")
    script = (
        "import pathlib, sys, time; from ptrgen.server.training_job import TrainingJob;"
        "TrainingJob(pathlib.Path(sys.argv[1])).start(); time.sleep(99)"
    )
    command = [sys.executable, "-c", script, job.directory]
    with subprocess.Popen(command, cwd=clone, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"this copy"
        wait_for_state(job, "running")
        parent.kill()
    assert "interrupted" not in " ".join(wait_for_state(job, "paused").notices)
    assert (job.run_directory / "last.safetensors").is_file()
