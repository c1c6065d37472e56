import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

import ptrgen
from ptrgen.analysis.inspection import select_bundled_pairs
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.data.examples import load_examples
from scripts.browser import find_menu_link, wait_for_page
from tests.browser.actions import (
    click_button,
    download_file,
    expect_text,
    expect_what_if,
    locate_field,
    locate_share_button,
    navigate_to,
    read_heatmap_cells,
    submit_text,
    upload_checkpoint,
)
from tests.support import ATTN_VIS, ATULKUM, CHECKPOINT_FIXTURES, DATA_FIXTURES, OPENNMT

TEXT = "zorblat said on monday that quenby will build the old bridge ."
EXPLORE_PAGES = ["Attention", "Switch", "Vocabulary", "Loss", "Compare", "Step through"]


def collect_explore_page_text(page):
    """Visit each of `EXPLORE_PAGES`, and return their concatenated text."""
    page_text = ""
    for name in EXPLORE_PAGES:
        title = page.locator("h1").inner_text()
        find_menu_link(page, name).click()
        expect(page.locator("h1")).not_to_have_text(title)
        wait_for_page(page)
        expect(page.get_by_test_id("stException")).to_have_count(0)
        page_text += " ".join(
            page.locator(".player, .ptrgen-message, .ptrgen-note").all_inner_texts()
        )
    return page_text


def test_overview_matches_inspect_result(visit, headlines):
    page, inspection = visit("checkpoints"), headlines.inspect()
    expect(page.get_by_text("Health: no findings")).to_be_visible()
    expect(locate_field(page, "Parameters")).to_have_text(inspection.facts["Parameters"])
    expect(locate_field(page, "encoder")).to_have_text(f"{inspection.parameters['encoder']:,}")
    expect(locate_field(page, "Terms")).to_have_text(headlines.card.terms)
    for check in inspection.health:
        expect(locate_field(page, f"✓ {check.name}")).to_have_text(check.evidence)


@pytest.mark.parametrize(
    "files", [[OPENNMT], [ATULKUM, ATULKUM.with_name("vocab")]], ids=["opennmt", "atulkum"]
)
@pytest.mark.slow
def test_uploaded_model_works_on_every_page_and_after_reload(visit, files):
    page, model = (
        visit("checkpoints", text=TEXT, reference="quenby to build"),
        ptrgen.load(files[0]),
    )
    upload_checkpoint(page, *files)
    expect(locate_field(page, "Kind")).to_have_text(model.inspect().facts["Kind"])
    collect_explore_page_text(page)
    expect(page.locator(".written .copy-share")).to_have_text(
        [f"{s.copy_share:.0%}" for s in model.trace(TEXT).steps]
    )
    page.get_by_role("button", name="Beam 4").click()
    expect_what_if(page, model.trace(TEXT), model.trace(TEXT, beam=4))

    page.reload()
    expect_what_if(page, model.trace(TEXT), model.trace(TEXT, beam=4))


def test_invalid_upload_shows_error_and_keeps_current_model(visit, tmp_path):
    page = visit("checkpoints", model="titles")
    (tmp_path / "cut.pt").write_bytes(OPENNMT.read_bytes()[:9000])
    for file, message in [
        (tmp_path / "cut.pt", r"^cut\.pt is truncated"),
        (ATULKUM, "there is no vocab\\.$"),
    ]:
        upload_checkpoint(page, file)
        expect(page.locator(".ptrgen-message")).to_have_text(re.compile(message))
        expect(page.locator(".st-key-model button").first).to_contain_text("titles")


def test_thirteen_files_are_refused_together(visit, tmp_path):
    files = [tmp_path / f"run-{number}.json" for number in range(13)]
    for file in files:
        file.write_text(json.dumps(ATTN_VIS))
    page = visit("checkpoints")
    page.get_by_test_id("stForm").locator("input[type=file]").set_input_files(files)
    click_button(page, "Open")
    expect(page.get_by_role("alert")).to_contain_text("You chose 13 files; the limit is 12")
    expect(page.get_by_text("Your saved work")).to_have_count(0)


def test_character_model_changes_unit_in_page_titles(visit, tmp_path):
    pairs = tmp_path / "pairs.csv"
    lines = (f"{word},{word}en\n" for word in ("Frau", "Tür", "Uhr", "Zahl", "Burg", "Bahn"))
    pairs.write_text("source,target\n" + "".join(lines), encoding="utf-8")
    ptrgen.train(pairs, tmp_path / "plural", steps=1, tokens="characters", min_examples=1)
    page = visit("checkpoints")
    upload_checkpoint(page, tmp_path / "plural" / "model.safetensors")
    expect(locate_field(page, "Tokens")).to_contain_text("character")
    for name in ("Vocabulary", "Loss", "Step through"):
        navigate_to(page, name)
        expect(page.locator("h1")).to_contain_text("character")


def test_recording_opens_and_reports_features_that_need_a_model(visit, tmp_path, headlines):
    trace = headlines.trace("Zorp won the race.", reference="Zorp wins quux")
    for content, words in [
        (json.dumps(ATTN_VIS), ["zorp", "meets", "[UNK]", "[STOP]"]),
        (trace.to_json(), ["Zorp", "wins", "quux", "<eos>"]),
    ]:
        (tmp_path / "run.json").write_text(content)
        page = visit("checkpoints")
        upload_checkpoint(page, tmp_path / "run.json")
        expect(locate_field(page, "Kind")).to_contain_text("recording")
        page_text = collect_explore_page_text(page)
        assert "needs the model" in page_text
        assert not re.search("NaN|undefined|null", page_text)
        expect(page.locator(".written .word")).to_have_text(words)
        for element in page.locator(
            ".written > *, .source .token, .heatmap canvas, .setting"
        ).all():
            element.hover()


def test_uploaded_dataset_is_scored_exported_and_opened_in_player(visit, headlines, tmp_path):
    page = visit("checkpoints")
    page.get_by_role("radio", name="On a data set").click()
    expect(page.get_by_role("row", name="ROUGE-1").first.get_by_role("cell").nth(1)).to_have_text(
        f"{headlines.evaluate(select_bundled_pairs(headlines.engine)).rouge1:.1f}"
    )

    pairs = [("Zorp won the race.", "Zorp wins race"), ("The mayor resigned.", "=SUM(A1)")]
    (tmp_path / "mine.csv").write_text(
        "Text;Headline\nonly one side\n" + "\n".join(map(";".join, pairs))
    )
    page.locator(".st-key-data-row input[type=file]").set_input_files(tmp_path / "mine.csv")
    expect(page.get_by_role("row", name="ROUGE-1").first.get_by_role("cell").nth(1)).to_have_text(
        f"{headlines.evaluate(pairs).rouge1:.1f}"
    )
    expect(page.get_by_text("Read 2 pairs from mine.csv")).to_contain_text(
        "columns text and headline). Left out 1 row with an empty side (line 2)."
    )
    wait_for_page(page)
    with page.expect_download() as download_info:
        page.get_by_role("button", name="CSV").last.click()
    assert pd.read_csv(download_info.value.path())["reference"].tolist() == [
        "'=SUM(A1)",
        "Zorp wins race",
    ]

    table, worst_row_position = page.locator(".dvn-scroller"), {"x": 500, "y": 52}
    for _ in range(20):  # retry: the grid silently ignores clicks while it scrolls
        with suppress(PlaywrightError):
            table.click(position=worst_row_position, delay=60, timeout=2000)
            page.wait_for_selector(".flow", timeout=2000)
        if page.locator(".flow").count():
            break
    expect(page.get_by_role("textbox", name="Text")).to_have_value("The mayor resigned.")
    expect(page.get_by_role("textbox", name="Reference")).to_have_value("=SUM(A1)")
    submit_text(page, "Text", "Zorp lost.")
    expect(page.get_by_role("textbox", name="Reference")).to_have_value("")


def test_dataset_view_selects_columns_baseline_model_and_row(visit):
    page = visit("checkpoints", section="data")
    page.locator(".st-key-data-row input[type=file]").set_input_files(
        DATA_FIXTURES / "no-header.tsv"
    )
    expect(page.get_by_role("alert")).to_contain_text("Pick its two columns above")
    for label, option in [
        ("Source column", "column 1"),
        ("Target column", "column 2"),
    ]:
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name=option).click()
        expect(page).to_have_url(
            re.compile(r"columns=1%09(2|&)" if "Source" in label else "columns=1%092")
        )
        wait_for_page(page)
    report_url = page.url
    page.get_by_role("button", name="Open this row").press("Enter")
    expect_text(page, re.compile("café’s|Zorp"))
    page.goto(report_url)
    page.get_by_role("combobox", name="Compare with another model").fill("headlines-no-pointer")
    page.get_by_role("option", name="headlines-no-pointer").click()
    expect(page).to_have_url(re.compile(r"/compare\?.*headlines%2Fheadlines-no-pointer"))
    expect(page.get_by_text("Read 2 pairs from no-header.tsv")).to_be_visible()


def test_timeline_slider_shows_each_snapshot(visit, headlines):
    page, text = visit("checkpoints"), "Dr. Chen announced the results."
    page.get_by_role("radio", name="Through training").click()
    expect(page.locator(".heatmap")).to_be_visible()
    submit_text(page, "Text", text)
    snapshots = [
        ptrgen.load(path, "cpu") for path in sorted(ASSETS_DIRECTORY.glob("models/headlines/*"))
    ]
    assert [model.card.step for model in snapshots] == [10, 50, 100, 200]
    for model in [*snapshots, headlines]:
        expect(page.locator(".written .copy-share")).to_have_text(
            [f"{s.copy_share:.0%}" for s in model.trace(text).steps]
        )
        wait_for_page(page)
        page.get_by_role("slider").press("ArrowRight")


def test_selected_snapshot_survives_reload_and_export(visit, tmp_path):
    page = visit("checkpoints", section="training")
    for step in (50, 100):
        page.get_by_role("slider").press("ArrowRight")
        expect(page).to_have_url(re.compile(f"checkpoint={step}&"))
    page.reload()
    wait_for_page(page)
    click_button(page, "Share")
    saved = ptrgen.Trace.from_json(
        download_file(locate_share_button(page, "as a trace", "JSON"), tmp_path).read_text()
    )
    assert saved.model == "step-000100"
    expect(page.locator(".written .copy-share")).to_have_text(
        [f"{s.copy_share:.0%}" for s in saved.steps]
    )


def test_copy_attention_map_can_be_selected(visit):
    file = CHECKPOINT_FIXTURES / "opennmt_mlp_second_attention" / "model_step_120.pt"
    upload_checkpoint(page := visit("checkpoints", text=TEXT), file)
    expect(locate_field(page, "Kind")).to_have_text("OpenNMT-py model")
    navigate_to(page, "Attention")
    page.locator(".maps select").select_option("copy_attention")
    expect(page).to_have_url(re.compile("map=copy_attention"))
    wait_for_page(page)
    attention_map = ptrgen.load(file, "cpu").trace(TEXT).map("copy_attention")
    step = int(page.locator(".player").get_attribute("data-step"))
    attention_styles = page.locator(".source .token").evaluate_all(
        "all => all.map(token => +token.style.getPropertyValue('--attention'))"
    )
    assert attention_styles == pytest.approx(attention_map[step], abs=1e-4)
    cells = read_heatmap_cells(page)
    assert cells == pytest.approx({(t, i): attention_map[t][i] for t, i in cells}, abs=1e-4)


def test_checkpoints_uploaded_together_form_one_timeline(visit):
    page, files = visit("checkpoints"), sorted(ASSETS_DIRECTORY.glob("models/headlines/*"))[1:3]
    upload_checkpoint(page, *reversed(files))
    expect(locate_field(page, "Training step")).to_have_text("100")
    page.get_by_role("radio", name="Through training").click()
    for file in files:
        model = ptrgen.load(file, "cpu")
        expect(locate_field(page, f"step {model.card.step}")).to_have_text(
            model.trace(load_examples()[0].text).text
        )


def test_zipped_see_checkpoint_offers_original_search_defaults(visit, tmp_path):
    archive = Path(
        shutil.make_archive(tmp_path / "released", "zip", CHECKPOINT_FIXTURES / "see_cov")
    )
    upload_checkpoint(page := visit("checkpoints", text=TEXT), archive)
    model = ptrgen.load(archive, "cpu")
    expect(locate_field(page, "Kind")).to_have_text(model.inspect().facts["Kind"])
    navigate_to(page, "Step through")
    click_button(page, "Decoding")
    page.get_by_role("button", name="Use the defaults of").click()
    expect_what_if(page, model.trace(TEXT), model.with_program_search().trace(TEXT))


def test_selected_recording_survives_reload(visit, tmp_path):
    second_recording = ATTN_VIS | {"decoded_lst": ["met", "zorp", "again"]}
    (tmp_path / "many.json").write_text("\n".join(map(json.dumps, (ATTN_VIS, second_recording))))
    upload_checkpoint(page := visit("checkpoints"), tmp_path / "many.json")
    (index_input := page.get_by_role("spinbutton", name="Recording (1 to 2)")).fill("2")
    index_input.press("Enter")
    expect(locate_field(page, "Output")).to_have_text("met zorp again")
    navigate_to(page, "Step through")
    page.reload()
    expect(page.locator(".written .word")).to_have_text(["met", "zorp", "again", "[STOP]"])
