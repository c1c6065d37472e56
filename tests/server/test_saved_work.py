"""Saved work that ptrgen 0.3 wrote, whole and with damaged files."""

import json
import shutil
from pathlib import Path

import pytest

from ptrgen import InputError
from ptrgen.data.pairs import read_pairs
from ptrgen.server import training_runs
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import list_saved_models
from ptrgen.server.storage import Store
from ptrgen.server.training_job import JobConfig, TrainingJob
from ptrgen.training.options import TrainingOptions

SAVED_WORK = Path(__file__).parents[1] / "data" / "saved-work-0.3" / "own"
DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-20]),
}


def copy_saved_work(store):
    shutil.copytree(SAVED_WORK, store.directory)
    return store


@pytest.fixture
def store():
    return copy_saved_work(Store.from_host())


def get_states(store):
    """Return each run's state, and each other item's kind, by id."""
    return {
        item.id: TrainingJob(item.directory).status.state
        if item.metadata.kind == "run"
        else item.metadata.kind
        for item in store.list_items()
    }


INTACT_STATES = {
    "pairs.csv": "data",
    "trained-1": "finished",
    "trained-2": "paused",
    "mine": "model",
}


def test_old_saved_work_opens(store):
    assert get_states(store) == INTACT_STATES
    job = TrainingJob(store.find_item("run", "trained-1").directory)
    assert len(read_pairs(store.find_item("data", "pairs.csv").files[0], job.config).pairs) == 60
    models, stored = list_saved_models(store, ServerConfig()), job.status.example
    for model_id in ("trained-1", "mine"):
        steps = models[model_id][1].trace(stored.typed_text).steps
        assert [step.token for step in steps] == [step.token for step in stored.steps]
        assert [step.p_gen for step in steps] == pytest.approx(
            [step.p_gen for step in stored.steps], abs=1e-4
        )


def test_old_config_sets_every_option_that_it_holds(store):
    job = TrainingJob(store.find_item("run", "trained-2").directory)
    stored = json.loads(job.config_file.read_bytes())["options"]
    assert job.config.options.model_dump(exclude_unset=True) == stored
    assert (job.config.columns, job.config.device) == (("text", "title"), "auto")


def test_new_config_holds_only_options_that_were_set(tmp_path):
    config = JobConfig(data="a.xlsx", sheet="b", device="cpu", options=TrainingOptions(minutes=1))
    (job := TrainingJob(tmp_path)).prepare(config)
    assert job.config == config and job.config.options.model_fields_set == {"minutes"}


@pytest.mark.slow
@pytest.mark.parametrize("state", ["paused", "failed"])
def test_old_run_resumes_after_pause_or_failure(store, state):
    job = TrainingJob((item := store.find_item("run", "trained-2")).directory)
    job.write_status(job.status.model_copy(update={"state": state}))
    first_point = job.status.curves[0]
    training_runs.resume_run(store, item)
    assert job.wait(90)
    assert (job.status.state, job.status.step) == ("finished", 40), job.status.notices
    assert job.status.curves[0] == first_point


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "file",
    [
        "trained-1/about.json",
        "trained-1/plan.json",
        "trained-1/report.json",
        "trained-1/run/model.safetensors",
        "pairs.csv/files/pairs.csv",
        "mine/files/00-mine.safetensors",
    ],
)
def test_damaged_item_is_listed_and_deletable(store, file, damage):
    DAMAGE[damage](store.directory / file)
    item_id = file.partition("/")[0]
    assert get_states(store) == INTACT_STATES | {item_id: "damaged"}
    models = list_saved_models(store, ServerConfig())
    assert not any(model.recordings for _, model in models.values())
    (item,) = (item for item in store.list_items() if item.id == item_id)
    training_runs.stop_and_delete(store, item)
    assert get_states(store).keys() == INTACT_STATES.keys() - {item_id}


@pytest.mark.parametrize("file", ["about.json", "plan.json", "report.json"])
def test_damaged_run_does_not_stop_another_visitor(monkeypatch, file):
    monkeypatch.setattr(TrainingJob, "start", lambda _: None)
    (copy_saved_work(Store.from_visitor_token("a")).directory / "trained-2" / file).write_bytes(b"")
    store = Store.from_visitor_token("b")
    training_runs.start_run(store, "b", JobConfig(data="b.csv", options=TrainingOptions()), b"x")
    assert get_states(store) == {"trained-1": "starting"}


def test_deleted_run_is_not_resumed_or_recreated(store):
    training_runs.stop_and_delete(store, item := store.find_item("run", "trained-2"))
    with pytest.raises(InputError, match="trained-2 has been deleted"):
        training_runs.resume_run(store, item)
    training_runs.stop_and_delete(store, item)
    TrainingJob(item.directory).pause()
    assert "trained-2" not in get_states(store)
