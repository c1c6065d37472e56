"""The player on recorded Transformers: reliance, heads, the sink and line dependence."""

import pytest
from playwright.sync_api import expect
from pytest import approx

from ptrgen.analysis.attention_heads import find_best_copy_head, get_induction_scores
from ptrgen.analysis.reliance import compute_part_dependence
from ptrgen.core.run_options import format_head_name
from ptrgen.server.recordings import load_recorded_source
from tests.browser.actions import click_button

GPT2 = "gpt2-recorded"


@pytest.fixture
def open_trace(page, tmp_path):
    def open_file(trace):
        (path := tmp_path / "trace.html").write_text(trace.to_html(), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    return open_file


def test_recorded_ablation_is_shown_beside_its_control(visit):
    page, source = visit("attention", model=GPT2), load_recorded_source(GPT2)
    best_head = format_head_name(find_best_copy_head(source.recording))
    expect(page.get_by_role("combobox", name="Map to draw")).to_have_value(best_head)
    head_count = len(source.variants[0].what_if.heads_off)
    click_button(page, f"Turn off the top {head_count}")
    expect(page.locator(".head.off")).to_have_count(head_count)
    expect(page.locator(".changes .lines > b")).to_have_text(["Original", "What if", "Control"])
    lines = [line.locator(".word").all_inner_texts() for line in page.locator(".items").all()]
    traces = [source.recording, *source.variants]
    assert [" ".join(words) for words in lines] == [trace.text for trace in traces]
    click_button(page, "Reset")
    expect(page.locator(".head.off")).to_have_count(0)


def test_head_can_be_selected_offline(visit):
    page = visit("attention", model="flan-t5-small-recorded", step=9)
    expect(page.get_by_text("No model is running")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_role("button", name="layer 2, head 3:").click()
    expect(page.locator(".source [aria-current] .word")).to_have_text("zy")


def test_output_shows_reliance_and_no_pointer_panels(open_trace):
    page = open_trace(trace := load_recorded_source(GPT2).recording)
    expected = [f"{step.reliance:.0%}" for step in trace.steps]
    expect(page.locator(".written .copy-share")).to_have_text(expected)
    expect(page.locator(".output")).to_contain_text("a measurement, not a switch")
    expect(page.locator(".vocabulary, .switch")).to_have_count(0)
    assert "Ġ" not in page.locator(".player").inner_text()
    click_button(page, "Induction score")
    scores = page.locator(".head").evaluate_all(
        "all => all.map(cell => +cell.style.getPropertyValue('--score'))"
    )
    assert scores == approx(list(get_induction_scores(trace).scores.values()))


def test_sink_is_unshaded_and_attention_to_output_is_shown(open_trace):
    page = open_trace(trace := load_recorded_source(GPT2).recording)
    page.get_by_role("combobox").select_option("attention")
    page.locator(".written").last.click()
    sink, *shades = page.locator(".source .token").evaluate_all(
        "all => all.map(token => +token.style.getPropertyValue('--attention'))"
    )
    assert trace.steps[-1].attention[0] > 0.3
    assert sink == 0 and max(shades) > 0.3
    output_share = page.locator('[data-role="output"] .id').inner_text()
    assert float(output_share) == approx(trace.get_output_attention()[-1], abs=0.0051)


def test_line_dependence_matches_api(open_trace):
    trace = next(run for run in load_recorded_source(GPT2).recordings if run.source_parts)
    page = open_trace(trace)
    for i, part in enumerate(compute_part_dependence(trace)):
        page.locator(".dependence .phrase").nth(i).click()
        expected = [f"{share:.0%}" for share in part.shares]
        expect(page.locator(".dependence .value")).to_have_text(expected)
    expect(page.locator(".dependence")).to_contain_text("use, not truth")
    expect(page.locator(".source .line-break")).to_have_count(len(trace.source_parts) - 1)
