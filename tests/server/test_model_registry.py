"""Following a run directory, and a directory of runs."""

import shutil

import pytest

import ptrgen
from ptrgen.checkpoints import native
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from ptrgen.server import history, model_registry
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import get_model_registry
from tests.support import OPENNMT, make_tiny_checkpoint, write_name_task


@pytest.fixture(autouse=True)
def rescan_on_every_call(monkeypatch):
    monkeypatch.setattr(model_registry, "_RESCAN_SECONDS", 0)


def save_checkpoint(directory, step, name=BEST_CHECKPOINT_FILE):
    native.save(make_tiny_checkpoint(seed=step).with_card(step=step), directory / name)


def list_host_models(path):
    registry = get_model_registry(ServerConfig(models=(str(path),), device="cpu"))
    return {name: model for name, model in registry.items() if model.run_directory}


def test_run_directory_is_reloaded_only_when_a_checkpoint_changes(tmp_path):
    save_checkpoint(run := tmp_path / "mine", 182)
    first = list_host_models(run)["mine"]
    assert first.trace("the cat").model == "mine, step 182"
    assert list_host_models(run)["mine"] is first
    save_checkpoint(run, 10, "snapshots/step-000010.safetensors")
    save_checkpoint(run, 212)
    trace = (latest := list_host_models(run)["mine"]).trace("the cat")
    assert trace.model == "mine, step 212"
    assert trace.steps == ptrgen.load(run, "cpu").trace("the cat").steps
    assert list(history.build_timeline(latest)) == ["10", "212"]


def test_directory_of_runs_gains_runs_and_keeps_ids(tmp_path):
    save_checkpoint(tmp_path / "runs" / "b", 1)
    assert list(list_host_models(tmp_path / "runs")) == ["b"]
    for name in ("a", "headlines"):
        save_checkpoint(tmp_path / "runs" / name, 2)
    assert list(list_host_models(tmp_path / "runs")) == ["b", "a", "headlines-2"]


def test_deleted_or_damaged_run_does_not_affect_others(tmp_path):
    for name in "abc":
        save_checkpoint(tmp_path / "runs" / name, 1)
    expected = list_host_models(tmp_path / "runs")["a"].trace("the cat")
    shutil.rmtree(tmp_path / "runs" / "a")
    (tmp_path / "runs" / "b" / BEST_CHECKPOINT_FILE).write_bytes(b"")
    models = list_host_models(tmp_path / "runs")
    assert models["a"].trace("the cat") == expected
    assert models["c"].trace("the cat").steps == expected.steps
    with pytest.raises(ptrgen.InputError, match="is empty"):
        models["b"].trace("the cat")


def test_imported_training_directory_is_followed(tmp_path):
    shutil.copy(OPENNMT, tmp_path / "model_step_900.pt")
    (first,) = list_host_models(tmp_path).values()
    shutil.copy(OPENNMT, tmp_path / "model_step_1000.pt")
    (latest,) = list_host_models(tmp_path).values()
    assert (len(first.earlier_checkpoints), len(latest.earlier_checkpoints)) == (0, 1)


def test_history_reads_files_that_training_writes(tmp_path):
    pairs = write_name_task(tmp_path / "pairs.jsonl")
    sizes = {"embed_dim": 4, "hidden_dim": 8}
    trained = ptrgen.train(pairs, tmp_path / "run", steps=4, validations=2, on_notice=str, **sizes)
    model = list_host_models(tmp_path / "run")["run"]
    assert history.read_curves(model) == list(trained.card.curves)
    assert (history.get_latest_step(model), history.is_unfinished(model)) == (4, False)
    assert (examples := history.read_examples(model))
    assert all(source in pairs.read_text() and target for source, target in examples)
    with (tmp_path / "run" / "metrics.jsonl").open("a") as file:
        file.write('{"step": 5, "sec')
    assert history.read_curves(model) == list(trained.card.curves)
