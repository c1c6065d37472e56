"""The Train page: starting, pausing, resuming, exploring and deleting training jobs."""

import pytest
from playwright.sync_api import expect

import ptrgen
from ptrgen.server.storage import Store
from ptrgen.server.training_job import TrainingJob
from tests.browser.actions import click_button, download_file, locate_field, navigate_to
from tests.support import write_name_task

pytestmark = pytest.mark.slow


def list_jobs() -> list[TrainingJob]:
    return [TrainingJob(item.directory) for item in Store.from_host().list_items("run")]


def expect_job_state(page, state):
    expect(page.get_by_test_id("stProgress").last).to_contain_text(state, timeout=90_000)


def read_series(page, chart_key):
    """Return (name, dash style, y values) for each line of a Plotly chart."""
    plot = page.locator(f".st-key-{chart_key} .js-plotly-plot")
    expect(plot).to_have_count(1)
    return plot.evaluate("plot => plot.data.map(line => [line.name, line.line.dash, line.y])")


def upload_valid_pairs(page, directory):
    file = write_name_task(directory / "*mine*.jsonl")  # the name must not be read as Markdown
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("Read 400 pairs")).to_be_visible()
    page.wait_for_url("**mine**")


def download_model(page, output_directory):
    button = page.get_by_role("button", name="Download").first
    return ptrgen.load(download_file(button, output_directory))


@pytest.fixture
def train_page(page, address):
    """The Train page with the shortest duration selected. Teardown stops any live worker."""
    page.goto(f"{address}/train")
    page.get_by_role("combobox", name="Time").click()
    page.get_by_role("option", name="10 seconds").click()
    page.wait_for_url("**time**")
    yield page
    for job in list_jobs():
        job.pause()
        assert job.wait(90)


@pytest.fixture
def finished_page(train_page):
    """The Train page after one job on the synthetic task has finished."""
    click_button(train_page, "Start")
    expect_job_state(train_page, "finished")
    return train_page


def test_double_click_starts_one_job_that_survives_reload(train_page):
    train_page.get_by_role("button", name="Start").dblclick()
    expect_job_state(train_page, "running")
    train_page.reload()
    expect_job_state(train_page, "finished")
    assert len(Store.from_host().list_items()) == 1


def test_finished_job_display_matches_downloaded_model(finished_page, tmp_path):
    page, model = finished_page, download_model(finished_page, tmp_path)
    expect(locate_field(page, "Saved model")).to_contain_text(f"step {model.card.step:,},")
    (job,) = list_jobs()
    expected_output = model.trace(job.status.example.typed_text).text
    expect(locate_field(page, "It writes")).to_have_text(expected_output)
    series = {name: values for name, _, values in read_series(page, "p_gen_by_kind")}
    expected_p_gen = [point.p_gen_by_kind["source_only"] for point in model.card.curves]
    assert series["source only"] == expected_p_gen


def test_unrecognized_columns_disable_start_until_file_is_replaced(train_page, tmp_path):
    train_page.get_by_text("My own pairs").click()
    (tmp_path / "wrong.csv").write_text("a,b\nc,d\n")
    train_page.locator("input[type=file]").set_input_files(tmp_path / "wrong.csv")
    expect(train_page.get_by_role("alert")).to_contain_text("Pick its two columns")
    expect(train_page.get_by_role("button", name="Start")).to_be_disabled()
    expect(train_page.locator("input[type=file]")).to_have_count(1)
    upload_valid_pairs(train_page, tmp_path)
    expect(train_page.get_by_role("button", name="Start")).to_be_enabled()


def test_second_job_keeps_settings_after_reload_and_shares_charts(finished_page, tmp_path):
    page = finished_page
    page.get_by_text("Pointer", exact=True).click()
    page.get_by_text("My own pairs").click()
    upload_valid_pairs(page, tmp_path)
    page.reload()
    expect(page.get_by_text("Read 400 pairs")).to_be_visible()
    click_button(page, "Start")
    click_button(page, "Pause")
    expect_job_state(page, "paused")
    expect(page.get_by_text("*mine*.jsonl, no pointer")).to_be_visible()
    styles = {(name, dash) for name, dash, _ in read_series(page, "loss_by_kind")}
    assert {("source only", "dot"), ("source only: a miss", "solid")} <= styles


def test_paused_job_resumes_from_another_tab(train_page, address):
    click_button(train_page, "Start")
    click_button(train_page, "Pause")
    expect_job_state(train_page, "paused")
    second_tab = train_page.context.new_page()
    second_tab.goto(f"{address}/train")
    click_button(second_tab, "Resume")
    expect_job_state(second_tab, "running")


def test_explore_button_opens_model_with_snapshots_and_curves(finished_page, tmp_path):
    page, model = finished_page, download_model(finished_page, tmp_path)
    click_button(page, "Explore it")
    expect(page.locator(".loss tbody tr").first).to_be_visible()
    navigate_to(page, "Checkpoints")
    page.get_by_text("Through training").click()
    expect(locate_field(page, "step 10")).to_be_visible()
    expect(page.locator(".st-key-total_loss .scatterlayer .trace")).to_have_count(2)
    _, (_, _, validation_losses) = read_series(page, "total_loss")
    assert validation_losses == [point.valid_loss for point in model.card.curves]


def test_delete_removes_jobs_and_files_only_after_confirmation(finished_page, tmp_path):
    page = finished_page
    page.get_by_text("My own pairs").click()
    upload_valid_pairs(page, tmp_path)
    click_button(page, "Start")
    expect_job_state(page, "running")
    delete_buttons = page.get_by_role("button", name="Delete", exact=True)
    for remaining_count in (2, 1, 0):  # the live job, the data file and the finished job
        delete_buttons.first.click()
        expect(page.get_by_text("cannot be brought back")).to_be_visible()
        assert len(Store.from_host().list_items()) == remaining_count + 1
        click_button(page, "Delete it")
        expect(delete_buttons).to_have_count(remaining_count)
    expect(page.get_by_text("Press Start")).to_be_visible()
