import re

import pytest
from playwright.sync_api import expect

from ptrgen.core.paths import APP_ROOT
from ptrgen.course.lesson_registry import find_lesson_files
from ptrgen.data.examples import load_examples
from ptrgen.viz.player.panels import PANELS
from scripts.browser import serve_classroom, wait_for_page
from tests.browser.actions import click_button, navigate_to, read_rows, submit_text

ALL_PANELS_LESSON = f"""\
---
title: Mine *own*
text: Dr. Chen announced the results.
reference: Chen announces results
---
## All of it
show: {", ".join(PANELS)}

It writes {{{{free.output}}}}.

## The same, further on
show: {", ".join(PANELS)}
step: 3
"""


@pytest.fixture(scope="module")
def lesson_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("private-directory")
    (directory / "mine.md").write_text(ALL_PANELS_LESSON)
    return directory


@pytest.fixture(scope="module")
def classroom_server(browser, lesson_directory):
    with serve_classroom("--lessons", str(lesson_directory)) as server:
        yield server


def read_visible_texts(page, selector):
    return page.locator(selector).filter(visible=True).all_inner_texts()


def test_card_hides_answer_until_choice_is_selected(visit, headlines):
    page = visit(text="My own words.")
    navigate_to(page, "Lessons")
    click_button(page, "All lessons")
    page.get_by_role("button", name="Why do names get lost?").click()
    for title in ("A fixed list of words", "Point at it instead"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        click_button(page, "Next card")
    expect(page.get_by_role("heading", name="Copying is not enough")).to_be_visible()
    assert (read_visible_texts(page, ".written .word"), read_visible_texts(page, ".flow li")) == (
        ["Dr.", "Chen"],
        [],
    )
    page.get_by_role("button", name="The pointer").press("Enter")
    p_gen = headlines.trace("Dr. Chen announced the results.").steps[2].p_gen
    expect(page.locator(".answer")).to_contain_text(
        re.compile(f"^Not quite. A pointer can only repeat.* to {p_gen:.2f} here", re.S)
    )
    expect(page.get_by_role("button", name="✓ The generator")).to_be_visible()
    expect(page.locator(".final .chosen .word")).to_have_text("announces")
    page.keyboard.press("ArrowRight")
    page.wait_for_url(re.compile("card=3.*step%3D4"))
    link = page.url
    navigate_to(page, "Step through")
    expect(page.get_by_role("textbox", name="Text")).to_have_value("My own words.")
    page.goto(link)
    expect(page.locator(".counter")).to_have_text("Step 4 of 5")
    expect(page.locator(".score")).to_have_text("0 of 1 right, 3 to go")
    click_button(page, "Explore this example")
    expect(page.get_by_role("textbox", name="Text")).to_have_value(
        "Dr. Chen announced the results."
    )


def test_calculator_updates_from_inputs_and_restores_from_url(visit):
    page = visit("lessons", lesson="by-hand", card=2)
    click_button(page, "0.60")
    expect(page.locator(".table")).to_be_visible()
    assert read_rows(page, ".table tr")[-2][-5:] == ["0 + 0.600", "0.600", "100%", "0.511", "0.25"]
    submit_text(page, "Attention on each", "1 2")
    expect(page.get_by_role("alert")).to_contain_text("2 weights for 3 source words")
    submit_text(page, "Attention on each", "1 2 1")
    expect(page.locator(".table")).to_contain_text("0 + 0.375")
    expect(page).to_have_url(re.compile(r"hand_attention%3D1%2B2%2B1"))
    page.reload()
    expect(page.get_by_role("textbox", name="Attention on each")).to_have_value("1 2 1")


@pytest.mark.parametrize(
    ("path", "query", "message"),
    [
        ("lessons", {"lesson": "gone"}, "no lesson 'gone'"),
        ("lessons", {"lesson": "ids", "card": "99"}, "has 4 cards"),
        ("", {"step": "99"}, "for step 99, but this run ends at 9"),
        ("projector", {"step": "-1"}, "not an integer from 1 to 9999"),
        ("", {"run": "x"}, "neither free nor fed"),
        ("compare", {"compare": "titles/gone"}, "no model 'gone'"),
    ],
)
def test_stale_link_opens_with_warning(visit, path, query, message):
    page = visit(path, **query)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator(".player section, .ptrgen-words, .course h2").first).to_be_visible()


@pytest.mark.parametrize(
    "example",
    [load_examples()[0], next(e for e in load_examples() if e.model == "titles-no-coverage")],
    ids=["short", "long"],
)
def test_projector_page_down_reveals_one_word_at_a_time(visit, example):
    page = visit("projector", text=example.text, model=example.model)
    words = page.locator(".written .word").all_text_contents()
    for t in range(len(words)):
        assert (
            read_visible_texts(page, ".written .word"),
            read_visible_texts(page, ".flow li"),
        ) == (words[:t], [])
        expect(page.locator(".source [aria-current]")).to_have_count(0)
        page.keyboard.press("PageDown")
        assert (
            read_visible_texts(page, ".written .word"),
            read_visible_texts(page, ".final .chosen .word"),
        ) == (
            words[: t + 1],
            [words[t]],
        )
        page.keyboard.press("PageDown")
    expect(page.locator(".output")).to_be_in_viewport(ratio=1)
    for expected_words in (words[:-1], words[:-1], words[:-2]):
        page.keyboard.press("PageUp")
        assert read_visible_texts(page, ".written .word") == expected_words
    expect(page.get_by_role("link", name="Attention")).to_be_hidden()


@pytest.mark.slow
def test_upload_and_training_require_teacher_key(visit, classroom_server):
    page = visit("train", base_url=classroom_server.address, key="guess")
    expect(page.get_by_role("alert")).to_contain_text("Training is off")
    expect(
        visit("checkpoints", base_url=classroom_server.address).get_by_text("Uploads are off")
    ).to_be_visible()
    expect(page.get_by_role("button", name="Invite")).to_have_count(0)
    key = re.search(r"key=(\S+)", classroom_server.stdout_file.read_text())[1]
    visit(base_url=classroom_server.address, key=key)
    expect(page.locator(".ptrgen-invitation")).to_have_text(classroom_server.address)
    assert page.locator(".ptrgen-invitation img").evaluate("image => image.naturalWidth") > 0
    assert key not in page.url
    expect(
        visit("projector", base_url=classroom_server.address).get_by_role("button", name="Invite")
    ).to_be_visible()
    click_button(page, "Invite")
    expect(page.locator(".ptrgen-invitation b")).to_be_in_viewport(ratio=1)
    expect(
        visit("train", base_url=classroom_server.address).get_by_role("button", name="Start")
    ).to_be_visible()
    page.goto("about:blank")


@pytest.mark.slow
def test_custom_lesson_shows_all_panels_and_reloads_edits(
    visit, classroom_server, lesson_directory
):
    page = visit("lessons", base_url=classroom_server.address, lesson="mine")
    expect(
        page.get_by_role("heading", name=f"{len(find_lesson_files(None))}. Mine *own*")
    ).to_be_visible()
    expect(page.locator(".live")).to_have_text("Dr. Chen announces results")
    expect(page.locator(".player > section")).to_have_count(
        len(PANELS) - 6  # omitted: what-if, maps, heads, source lines, article, second model
    )
    click_button(page, "Next card")
    expect(page.locator(".player")).to_have_attribute("data-step", "2")
    click_button(page, "Back")
    page.wait_for_url("**card=1**")
    (lesson_directory / "mine.md").write_text(ALL_PANELS_LESSON.replace("output}}", "outptu}}"))
    page.reload()
    wait_for_page(page)
    expect(page.get_by_role("alert")).to_have_text(
        re.compile(r"^mine\.md, line 9: There is no fact")
    )
    page.goto("about:blank")


def test_class_plan_links_open_without_warnings(page, address):
    plan = (APP_ROOT / "docs" / "teaching.md").read_text("utf-8")
    links = re.findall(r"\(http://localhost:8501(.*?)\)", plan)
    assert links
    for link in links:
        page.goto(address + link)
        wait_for_page(page)
        expect(page.locator(".ptrgen-message")).to_have_count(0)
    expect(page.get_by_role("textbox", name="Source", exact=True)).to_have_value(
        "blick met quux met blick"
    )
