"""The Train and Checkpoints pages on saved work, data files and run directories."""

import json

import openpyxl
import pytest

from ptrgen.checkpoints import native
from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from ptrgen.server import model_registry
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_uploads import add_models
from ptrgen.server.storage import Store
from ptrgen.server.training_job import JobConfig, JobStatus, TrainingJob
from ptrgen.server.training_runs import start_run
from ptrgen.training.metrics_log import write_metrics
from ptrgen.training.options import AUTOMATIC_OPTIONS, TrainingOptions
from ptrgen.ui import access, models, training
from tests.server.test_saved_work import copy_saved_work
from tests.support import make_tiny_checkpoint
from tests.ui.actions import click_button, get_view, read_alerts, read_html, read_player_data

PAIRS = b"source,target\nZorp won the race,Zorp wins\n"


@pytest.fixture
def store(open_page, monkeypatch):
    """The host's store. Jobs are prepared, but start no worker."""
    monkeypatch.setattr(access, "_is_host", lambda: True)
    monkeypatch.setattr(TrainingJob, "start", lambda job: job.write_status(job.read_status()))
    return Store.from_host()


@pytest.fixture
def upload_page(open_page, store):
    return open_page("train", training="data=My own pairs")


def upload_file(app, name, content):
    return app.file_uploader[0].upload(name, content).run()


def read_preview(app):
    return read_html(app, "ptrgen-table").removeprefix("source target ")


def read_curve_steps(app):
    """Return the steps of each line of the last chart."""
    lines = json.loads(app.get("plotly_chart")[-1].proto.spec)["data"]
    return [line["x"] for line in lines if line["x"] != [None]]  # skips legend entries


def make_curve(*steps):
    losses = {"train_loss": 1, "valid_loss": 1, "loss_by_kind": {}, "p_gen_by_kind": {}}
    return [CurvePoint(step=step, seconds=1, probability=0.5, **losses) for step in steps]


@pytest.mark.parametrize("page_name", ["train", "checkpoints"])
@pytest.mark.parametrize("file", ["about.json", "plan.json", "report.json"])
def test_damaged_run_is_listed_beside_intact_items(open_page, store, page_name, file):
    (copy_saved_work(store).directory / "trained-1" / file).write_bytes(b"")
    app = open_page(page_name)
    entries = read_html(app, "ptrgen-facts")
    assert "trained-1 damaged" in entries and f"({file} is missing" in entries
    assert "trained-2 training run" in entries and app.button("delete-trained-1")
    assert read_alerts(app) == ""


def test_resume_of_run_deleted_elsewhere_shows_message(open_page, store):
    copy_saved_work(store)
    app = open_page("checkpoints")
    store.delete_item(store.find_item("run", "trained-2"))
    assert "trained-2 has been deleted" in read_alerts(click_button(app, "Resume"))


def test_deletion_dialog_survives_rerun_until_answered(open_page, store):
    copy_saved_work(store)
    app = open_page("train").button("delete-mine").click().run().run()
    assert "cannot be brought back" not in read_html(click_button(app, "Keep it"))
    assert store.find_item("model", "mine")
    click_button(app.button("delete-mine").click().run(), "Delete it")
    assert not store.find_item("model", "mine")


def test_model_has_its_chooser_name_in_list_below_report(open_page, store, tmp_path):
    native.save(make_tiny_checkpoint(), tmp_path / "file")
    add_models(store, [("headlines.safetensors", (tmp_path / "file").read_bytes())])
    text = read_html(open_page("checkpoints", model="headlines-2"))
    assert text.index("Health:") < text.index("headlines-2 uploaded model")


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 not a workbook", b"one column\nonly\n"])
def test_refused_data_file_is_not_saved_and_keeps_selection(upload_page, store, content):
    app = upload_file(upload_file(upload_page, "good.csv", PAIRS), "bad.csv", content)
    assert read_alerts(app).endswith("It was not saved.") and str(
        store.directory
    ) not in read_alerts(app)
    assert read_preview(app) == "Zorp won the race Zorp wins"
    assert [path.name for path in store.directory.iterdir()] == ["good.csv"]


def test_selected_sheet_reaches_job_without_automatic_options(
    upload_page, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "get_server_config", lambda: ServerConfig(device="cpu"))
    workbook = openpyxl.Workbook()
    for name in ("train", "test"):
        sheet = workbook.create_sheet(name)
        sheet.append(["source", "target"])
        sheet.append([f"{name} text", "title"])
    workbook.save(tmp_path / "book.xlsx")
    app = upload_file(upload_page, "book.xlsx", (tmp_path / "book.xlsx").read_bytes())
    assert read_alerts(app).endswith("Pick a sheet above.")
    for name in ("test", "train"):
        assert read_preview(app.selectbox("sheet").select(name).run()) == f"{name} text title"
    click_button(app, "Start")
    config = TrainingJob(store.find_item("run", "trained-1").directory).config
    assert (config.sheet, config.device) == ("train", "cpu")
    assert config.options.model_fields_set & set(AUTOMATIC_OPTIONS) == {"validations"}


def test_encoding_can_be_selected(upload_page):
    app = upload_file(upload_page, "tr.csv", "source,target\nşağ,İş\n".encode("cp1254"))
    assert read_preview(app.selectbox("encoding").select("cp1254").run()) == "şağ İş"


def test_list_of_targets_needs_its_meaning(upload_page):
    app = upload_file(upload_page, "a.jsonl", b'{"source": "a", "target": ["b.", "c."]}')
    assert "--" not in read_alerts(app) and app.button("go").disabled
    assert read_preview(app.selectbox("target_list").select("sentences").run()) == "a b. c."
    assert read_preview(app.selectbox("target_list").select("references").run()) == "a b. a c."


def test_drawn_runs_skip_a_failed_start_and_can_be_selected(open_page, store):
    statuses = [JobStatus(state="paused", curves=make_curve(step)) for step in (1, 2, 3)]
    for status in [*statuses, JobStatus(state="failed", notices=("No space left.",))]:
        item = start_run(store, "a", JobConfig(data="a.csv", options=TrainingOptions()), PAIRS)
        TrainingJob(item.directory).write_status(status)
    app = open_page("train")
    assert sorted(read_curve_steps(app)) == [[2], [3]]
    assert read_alerts(app) == "No space left." and app.button("resume-trained-4")
    app.multiselect("runs").set_value(["trained-1", "trained-3"]).run()
    assert sorted(read_curve_steps(app)) == [[1], [3]]


def test_resumed_older_run_stays_drawn_after_pause(open_page, store):
    for step in (1, 2, 3):
        item = start_run(store, "a", JobConfig(data="a.csv", options=TrainingOptions()), PAIRS)
        TrainingJob(item.directory).write_status(JobStatus(state="paused", curves=make_curve(step)))
    app = open_page("train").button("saved-resume-trained-1").click().run()
    assert [1] in read_curve_steps(app)  # the mocked start leaves it paused


def test_directory_of_runs_is_followed_and_overlaid(open_page, tmp_path, monkeypatch):
    def write_run(name, step, latest_step):
        checkpoint = make_tiny_checkpoint(seed=step).with_card(step=step)
        native.save(checkpoint, tmp_path / "runs" / name / BEST_CHECKPOINT_FILE)
        write_metrics(tmp_path / "runs" / name, make_curve(step, latest_step))

    write_run("a", 182, 190)
    config = ServerConfig(models=(str(tmp_path / "runs"),), device="cpu")
    monkeypatch.setattr(models, "get_server_config", lambda: config)
    monkeypatch.setattr(model_registry, "_RESCAN_SECONDS", 0)
    app = open_page("step_through", model="a", text="the cat")
    assert "a is the checkpoint of step 182" in read_html(app)
    write_run("a", 212, 220)
    write_run("b", 5, 6)
    assert read_player_data(app.run())["model"] == "a, step 212"
    assert "ended at step 220" in read_html(app)
    steps = read_curve_steps(open_page("checkpoints", model="a", section="training"))
    assert {tuple(line) for line in steps} == {(212, 220), (5, 6)}


def test_run_opens_on_its_own_example(open_page, tmp_path, monkeypatch):
    native.save(make_tiny_checkpoint(), tmp_path / "mine" / BEST_CHECKPOINT_FILE)
    (tmp_path / "mine" / "examples.jsonl").write_text('{"source": "the cat", "target": "cat"}\n')
    config = ServerConfig(models=(str(tmp_path / "mine"),), device="cpu")
    monkeypatch.setattr(models, "get_server_config", lambda: config)
    view = get_view(open_page("step_through"))
    assert (view.model, view.text, view.reference) == ("mine", "the cat", "cat")
