"""Attention, Switch, Vocabulary, Loss and Compare: rendered values must match the Python API."""

import math
import re

import pytest
from playwright.sync_api import expect
from pytest import approx

import ptrgen
from ptrgen.analysis.formatting import format_number
from ptrgen.analysis.output_diff import find_first_divergence
from ptrgen.analysis.output_errors import group_phrases_by_error
from ptrgen.analysis.switch_survey import run_switch_survey, summarize_survey
from ptrgen.viz.charts.common import get_source_labels
from scripts.browser import find_menu_link, wait_for_page
from tests.browser.actions import (
    click_button,
    expect_step,
    expect_what_if,
    get_visible_attention,
    parse_displayed_number,
    read_heatmap_cells,
    read_rows,
    submit_text,
)
from tests.support import MARKUP

TEXT = "Okonkwo met the mayor of Tromsø and Okonkwo signed a deal."
REFERENCE = "Okonkwo signs megadeal with mayor"
PAGES = ["", "attention", "switch", "vocabulary", "loss", "compare"]


def test_attention_page_matches_trace(visit, headlines):
    page, trace = visit("attention", text=TEXT, step=2), headlines.trace(TEXT)
    step = trace.steps[1]
    top_ranked = sorted(range(len(trace.source)), key=lambda i: -step.attention[i])[:5]
    assert [
        (name, parse_displayed_number(value))
        for name, _, value in read_rows(page, ".by-position li")
    ] == [(f"{trace.source_text[i]}at {i + 1}", step.attention[i]) for i in top_ranked]
    rendered_coverage = page.locator(".position").evaluate_all(
        "all => all.map(cell => +cell.style.getPropertyValue('--before'))"
    )
    assert rendered_coverage == approx(trace.coverage[1], abs=0.0026)
    assert (
        parse_displayed_number(page.locator(".coverage .total").inner_text()) == step.coverage_loss
    )
    page.keyboard.press("ArrowLeft")
    name, _, value = read_rows(page, ".by-word li")[0]
    assert (name, parse_displayed_number(value)) == ("Okonkwo×2", trace.steps[0].p_pointer)
    assert read_heatmap_cells(page) == get_visible_attention(trace)


def test_clicking_source_token_toggles_attention_mask(visit, headlines):
    page = visit("attention", text="Zorp won")
    page.locator(".source .token").first.click()
    masked_trace = headlines.trace("Zorp won", hide=[0])
    expect_what_if(page, headlines.trace("Zorp won"), masked_trace)
    assert read_heatmap_cells(page.get_by_test_id("stColumn").nth(1)) == get_visible_attention(
        masked_trace
    )
    page.locator(".source .token").last.click()
    expect(page.get_by_role("alert")).to_contain_text("at least one word visible")
    page.locator(".source .token").first.click()
    expect(page.locator(".changes")).to_have_count(0)


def test_switch_page_shows_logit_terms(visit, headlines):
    page, step = visit("switch", text=TEXT, step=2), headlines.trace(TEXT).steps[1]
    amounts = [
        parse_displayed_number(text)
        for text in page.locator(".circuit .amount").all_text_contents()
    ]
    assert amounts == [*step.switch_terms.values(), step.switch_logit]
    expect(page.locator(".circuit .result")).to_have_text(f"p_gen {step.p_gen:.2f}")
    expect(page.locator(".circuit")).to_contain_text("the last word: <unk>")
    p_gens = [f"{step.p_gen:.2f}" for step in headlines.trace(TEXT).steps]
    expect(page.locator(".written .p-gen")).to_have_text(p_gens)


@pytest.mark.parametrize("width", [390, 1366])
def test_what_if_result_and_stepper_stay_in_viewport(page, visit, width):
    page.set_viewport_size({"width": width, "height": 700})
    visit("attention", text=TEXT)
    page.locator(".source .token").first.click()
    expect(page.locator(".changes")).to_be_visible()
    for scroll_top in (0, 10_000):
        page.get_by_test_id("stMain").evaluate("(main, top) => main.scrollTo(0, top)", scroll_top)
        for selector in (".changes .lines", ".changes .action", ".stepper"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.95)
    click_button(page, "Reset")
    expect(page.locator(".changes")).to_have_count(0)


def test_hidden_word_is_distinct_from_small_weight_and_sums_need_repeats(visit, headlines):
    page = visit("attention", text=(text := "Zorp won big"), what_if='{"hide": [0]}', step=1)
    weights = sorted(headlines.trace(text, hide=[0]).steps[0].attention[1:], reverse=True)
    values = [*map(format_number, weights), "hidden"]
    expect(page.locator(".by-position .value")).to_have_text(values)
    expect(page.locator(".by-word")).to_have_count(0)


def test_p_gen_slider_matches_retracing(visit, headlines):
    page = visit("switch", text=TEXT, step=2)
    for p_gen in (0, 0.35, 0.8, 1):
        page.get_by_role("slider", name="p_gen").fill(str(p_gen))
        top_ranked = headlines.trace(TEXT, p_gen=p_gen, p_gen_step=1).steps[1].candidates[:4]
        rendered = [
            (name, parse_displayed_number(value)) for name, _, value in read_rows(page, ".drag li")
        ]
        assert rendered == [(word.text, word.probability) for word in top_ranked]


def test_fixed_and_hard_switch_buttons_match_api(visit, headlines):
    page, original = visit("switch", text=TEXT, step=1), headlines.trace(TEXT)
    for button, arguments in [
        ("Fix it at this step", {"p_gen_at": [(0, 1)]}),
        ("Fix it at every step", {"p_gen": 1}),
        ("Make the switch hard", {"hard": True}),
    ]:
        page.get_by_role("slider", name="p_gen").fill("1")
        page.get_by_role("button", name=button).click()
        expect_what_if(page, original, headlines.trace(TEXT, **arguments))


def test_p_gen_overrides_accumulate_across_steps(visit, headlines):
    page, original = visit("switch", text=TEXT, step=2), headlines.trace(TEXT)
    for fixed in ([(1, 1)], [(1, 1), (2, 1)]):
        page.get_by_role("slider", name="p_gen").fill("1")
        page.get_by_role("button", name="Fix it at this step").click()
        expect_what_if(page, original, headlines.trace(TEXT, p_gen_at=fixed))
        page.get_by_role("button", name="Next step").click()


def test_switch_survey_matches_api(visit, headlines):
    page, samples = visit("switch"), run_switch_survey(headlines)
    for run in ("running free", "teacher forcing"):
        page.get_by_role("radio", name=run).click()
        run_samples = [sample for sample in samples if sample.run == run]
        expect(page.get_by_text(" ".join(summarize_survey(run_samples)))).to_be_visible()
        charts = page.locator("[class*=st-key-figure-p_gen-by]")
        expect(charts.locator('.mark-symbol path[aria-label*="word:"]')).to_have_count(
            2 * len(run_samples)
        )


def test_vocabulary_page_shows_token_ids_and_lookups(visit, headlines):
    page, vocab_size = visit("vocabulary", text=TEXT, step=1), str(len(headlines.engine.vocabulary))
    expect(page.locator(".journey b")).to_have_text(
        ["Okonkwo", "<unk> 1", vocab_size, vocab_size, "<unk> 1", "Okonkwo"]
    )
    submit_text(page, "A second text", "Blick won")
    expect(page.get_by_role("row", name=f"{vocab_size} Okonkwo Blick")).to_be_visible()
    submit_text(page, "Words to look up", "Mayor Tromsø quux")
    mayor = headlines.engine.vocabulary.ids["mayor"]
    count = headlines.engine.vocabulary.counts[mayor]
    for row in [f"Mayor {mayor} {count:,} generated or copied", "quux <unk> 1 – never written"]:
        expect(page.get_by_role("row", name=row)).to_be_visible()


def test_removing_words_from_vocabulary_matches_api(visit, headlines):
    page, original = visit("vocabulary", text=TEXT), headlines.trace(TEXT)
    page.locator(".source .token", has_text="mayor").click()
    expect_what_if(page, original, headlines.trace(TEXT, unknown=["mayor"]))
    expect(page.locator(".source .token .unknown")).to_have_count(4)
    page.get_by_role("slider").fill("1")
    expect_what_if(page, original, headlines.trace(TEXT, unknown=["mayor"], vocab_size=10))


def test_loss_comparison_reports_miss_counts(visit, headlines):
    page = visit("vocabulary", text=TEXT, reference=REFERENCE, what_if='{"vocab_size": 4}')
    forced_trace = headlines.trace(TEXT, REFERENCE, vocab_size=4)
    expect(page.locator(".changes")).to_contain_text(
        f"with 1 miss → {forced_trace.loss:.2f}, with 3 misses"
    )


def test_loss_page_matches_teacher_forced_trace(visit, headlines):
    page, forced_trace = (
        visit("loss", text=TEXT, reference=REFERENCE),
        headlines.trace(TEXT, REFERENCE),
    )
    for step, row in zip(forced_trace.steps, read_rows(page, ".costs tbody tr"), strict=True):
        (
            word,
            _,
            _,
            generated,
            copied,
            probability,
            loss,
            vocab_only_loss,
            switch_gradient,
            coverage,
        ) = row
        assert (word, "miss" in loss) == (step.text, step.miss)
        rendered = map(
            parse_displayed_number, [generated, copied, probability, loss.split()[-1], coverage]
        )
        assert list(rendered) == [
            step.generated,
            step.copied,
            step.probability,
            step.loss,
            step.coverage_loss,
        ]
        assert parse_displayed_number(switch_gradient.split()[0]) == abs(step.switch_push)
        assert abs(step.switch_push) < 0.005 or ("generate" in switch_gradient) == (
            step.switch_push > 0
        )
        if step.kind in ("both", "vocab_only"):
            assert parse_displayed_number(vocab_only_loss) == -math.log(step.p_vocab)
        else:
            assert vocab_only_loss == ("miss" if step.miss else "impossible")
    totals = {
        row[0]: parse_displayed_number(row[2].split()[-1])
        for row in read_rows(page, ".totals tbody tr")
    }
    assert totals["vocabulary only"] == sum(
        s.loss for s in forced_trace.steps if s.kind == "vocab_only"
    )
    divergence_step = find_first_divergence(headlines.trace(TEXT), forced_trace)
    expect(page.locator(".departure mark .word").first).to_have_text(
        forced_trace.steps[divergence_step].text
    )


def test_compare_page_matches_each_model_trace(visit):
    page = visit("compare", text=TEXT)
    columns = page.get_by_test_id("stColumn")
    for index, name in enumerate(["headlines", "headlines-no-pointer"]):
        trace = ptrgen.load(name, "cpu").trace(TEXT)
        phrases = group_phrases_by_error(trace)
        expect(columns.nth(index).locator(".ptrgen-words bdi")).to_have_text(
            [text for text, _ in phrases]
        )
        expect(columns.nth(index).locator("mark small")).to_have_text(
            [error_label for _, error_label in phrases if error_label]
        )
        assert read_heatmap_cells(columns.nth(2 + index)) == get_visible_attention(trace)
    expect(page.locator("mark").first).to_be_visible()
    three_model_page = visit("compare", compare="titles/absent/headlines/titles-no-coverage")
    expect(three_model_page.locator(".ptrgen-words")).to_have_count(3)


def test_view_state_survives_navigation_and_reload(visit, headlines):
    page = visit("attention", text=TEXT, reference=REFERENCE, step=1)
    page.locator(".source .token").nth(3).click()
    traces = headlines.trace(TEXT), headlines.trace(TEXT, hide=[3])
    expect_what_if(page, *traces)
    page.get_by_role("button", name="Next step").click()
    find_menu_link(page, "Switch").click()
    expect(page).to_have_url(re.compile(r"switch\?.*step=2.*what_if"))
    for _ in range(2):
        expect(page.locator(".circuit")).to_be_visible()
        expect_step(page, 2)
        expect_what_if(page, *traces)
        expect(page.get_by_role("textbox", name="Reference")).to_have_value(REFERENCE)
        page.reload()


@pytest.mark.parametrize("what_if", ["{", '{"hide": [99]}', '{"beam": 999}', '{"engine": 1}'])
def test_invalid_what_if_shows_error_and_unmodified_trace(visit, what_if):
    page = visit(text=TEXT, what_if=what_if)
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator(".written").first).to_be_visible()
    expect(page.locator(".changes")).to_have_count(0)


@pytest.mark.parametrize("model", ["headlines-no-pointer", "titles-no-coverage"])
@pytest.mark.slow
def test_pages_support_model_variants_and_escape_markup(visit, model):
    page = visit(text=MARKUP, reference=MARKUP, model=model)
    page_text = ""
    for path in PAGES[1:]:
        find_menu_link(page, path.capitalize()).click()
        expect(page).to_have_url(re.compile(rf"/{path}\?.*model={model}&"))
        wait_for_page(page)
        expect(page.locator(".output, .ptrgen-words").first).to_be_visible()
        expect(page.locator(".ptrgen-message, [data-testid=stException]")).to_have_count(0)
        page_text += " ".join(page.locator(".player").all_inner_texts())
        if path == "attention":
            labels = page.locator('[aria-label^="X-axis"] text')
            expect(labels.first).to_be_attached()
            assert "".join(labels.all_text_contents()) == "".join(
                get_source_labels(ptrgen.load(model).trace(MARKUP))
            )
    assert ("has no switch" in page_text) == ("no-pointer" in model)
    assert ("has no coverage" in page_text) == ("no-coverage" in model)


@pytest.mark.parametrize("path", [*PAGES[1:], "checkpoints"])
@pytest.mark.slow
def test_page_does_not_overflow_mobile_viewport(page, visit, path):
    page.set_viewport_size({"width": 390, "height": 844})
    visit(path, text=TEXT * 6, reference=REFERENCE, what_if='{"hide": [0]}')
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390


@pytest.mark.parametrize(
    ("path", "selector"),
    [
        ("switch", ".circuit svg"),
        ("loss", ".costs td:visible"),
        ("step_through", ".formulas math"),
        ("network", ".about math"),
    ],
)
def test_content_fits_mobile_viewport_width(page, visit, path, selector):
    page.set_viewport_size({"width": 390, "height": 844})
    visit(path, text=TEXT, reference=REFERENCE)
    if path == "step_through":
        page.get_by_text("This step in formulas").click()
    right_edges = page.locator(selector).evaluate_all(
        "all => all.map(node => node.getBoundingClientRect().left + node.scrollWidth)"
    )
    assert len(right_edges) > 0 and max(right_edges) <= 390


def test_selected_component_scrolls_into_mobile_viewport(page, visit):
    page.set_viewport_size({"width": 390, "height": 844})
    visit("network")
    title = page.locator('.picture [data-part="state"] .title')
    assert title.bounding_box()["x"] > 390
    click_button(page, "Decoder")
    assert 0 < title.bounding_box()["x"] < 390 - title.bounding_box()["width"]


def test_wide_heatmap_fits_full_hd_viewport(page, visit):
    page.set_viewport_size({"width": 1920, "height": 1080})
    visit("attention", text=" ".join([TEXT] * 3))
    labels = page.locator('[aria-label^="X-axis"] text')
    expect(labels.first).to_be_attached()
    assert labels.count() > 26
    labels.last.evaluate("label => label.scrollIntoView({inline: 'nearest'})")
    assert page.locator("[class*=st-key-bands]").evaluate("bands => bands.scrollLeft") == 0
