"""The first screen."""

import re

import pytest
from playwright.sync_api import expect
from pytest import approx

import ptrgen
from ptrgen.analysis.explanations import summarize_step
from ptrgen.data.examples import get_comparison_model, get_default_example, list_tasks
from tests.browser.actions import click_button, expect_step, expect_text, submit_text
from tests.support import MARKUP

TEXT = "Okonkwo opened a bakery in Ljubljana."
CONTROLS = "a, button, input, textarea, select, summary, [role=button], [tabindex='0']"
# Returns the text that is visible in the viewport, including that of shadow roots.
READ_VISIBLE_TEXT = """() => {
  const read = (node) => {
    if (node.nodeType !== Node.TEXT_NODE)
      return [...(node.shadowRoot ?? node).childNodes].flatMap(read);
    const range = new Range();
    range.selectNode(node);
    const { top, bottom, width } = range.getBoundingClientRect();
    return width > 0 && bottom > 0 && top < innerHeight ? [node.data] : [];
  };
  return read(document.body).join(" ");
}"""


@pytest.fixture
def still_page(page):
    page.emulate_media(reduced_motion="reduce")
    return page


@pytest.mark.parametrize("model", list_tasks().values())
def test_first_screen_has_few_controls_and_numbers(still_page, visit, model):
    page = visit("", own=1, model=model)
    expect(page.locator(".ribbons")).to_be_in_viewport(ratio=0.95)
    control_count = page.locator(CONTROLS).locator("visible=true").count()
    number_count = len(re.findall(r"\d[\d,.]*", page.evaluate(READ_VISIBLE_TEXT)))
    print(f"{model}: {control_count} controls, {number_count} numbers")
    assert 10 <= control_count <= 28
    assert 5 <= number_count <= 25


def test_picture_starts_on_first_phone_screen(still_page, visit):
    still_page.set_viewport_size({"width": 390, "height": 664})  # an iPhone, less Safari's bars
    page = visit("")
    expect(page.locator(".from-source .origin").first).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Play")).to_be_in_viewport(ratio=1)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390


def test_plays_by_itself_without_changing_address(visit):
    page = visit("")
    expect_step(page, 2)
    assert "step=" not in page.url
    click_button(page, "Pause")
    page.wait_for_url("**step=**")
    page.reload()
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_own_text_shows_both_outputs_and_true_picture(still_page, visit):
    page, model = visit(""), list_tasks()["Headline"]
    expect(page.get_by_role("button", name="Play")).to_be_visible()  # reduced motion
    submit_text(page, "Text", TEXT)
    baseline, trace = (
        ptrgen.load(name, "cpu").trace(TEXT) for name in (get_comparison_model(model), model)
    )
    expect(page.locator(".versus .phrases")).to_have_text([baseline.text, trace.text])
    expect(page.locator(".versus .note").first).to_contain_text("<unk> stands for")
    for _ in trace.steps:
        page.keyboard.press("ArrowLeft")
    for t, step in enumerate(trace.steps):
        expect(page.locator(".caption")).to_have_text(summarize_step(trace, t))
        percentages = page.locator(".share b, .next .probability").all_inner_texts()
        assert [float(text.split("%")[0]) / 100 for text in percentages] == approx(
            [step.p_gen, 1 - step.p_gen, step.probability], abs=0.0051
        )
        assert measure_ribbons(page) == approx([step.generated, step.copied], abs=0.005)
        page.keyboard.press("ArrowRight")
    page.locator(".next .candidate").click()
    expect(page.get_by_role("tooltip")).to_contain_text("P(<eos>) = ")
    page.wait_for_url(f"**Okonkwo**step={len(trace.steps)}**")
    page.reload()
    expect_text(page, TEXT)


def measure_ribbons(page):
    """Return the share of the switch's width that each channel sends to the next word."""
    switch_width = page.locator(".lever-bar").bounding_box()["width"]
    shares = []
    for channel in ("generated", "copied"):
        paths = page.locator(f".strands .{channel}.out.strong").evaluate_all(
            "all => all.map(path => path.getAttribute('d'))"
        )
        # A path starts at its top left corner, and its last curve ends at the top right.
        widths = (float(path.split()[-2]) - float(path.split()[0][1:]) for path in paths)
        shares.append(sum(widths) / switch_width)
    return shares


def test_task_change_loads_example_and_keeps_own_text(still_page, visit):
    page = visit("", own=1, text=TEXT)
    click_button(page, "Summary")
    expect_text(page, get_default_example(list_tasks()["Summary"]).text)
    expect(page.locator("h1")).to_contain_text("writes a summary")
    click_button(page, "Headline")
    expect_text(page, TEXT)


def test_invalid_text_shows_message_and_is_kept(still_page, visit):
    page = visit("")
    submit_text(page, "Text", text := "a " * 1001)
    expect(page.get_by_role("alert")).to_contain_text("the limit is 1,000")
    expect_text(page, text)
    expect(page.locator(".ribbons")).to_be_hidden()
    submit_text(page, "Text", MARKUP)
    expect(page.locator(".from-source .origins-list")).to_have_text(MARKUP)
    submit_text(page, "Text", "Le président a annoncé hier une nouvelle réforme.")
    expect(page.get_by_role("status")).to_contain_text("cannot read this text")
