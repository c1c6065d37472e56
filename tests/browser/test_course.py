"""Scoring, the ending, the deck and the calculator in the app."""

import json

from playwright.sync_api import expect

from ptrgen.course.lesson_registry import find_lesson_files
from ptrgen.course.outline import build_outline, load_chapters
from tests.browser.actions import click_button, navigate_to
from tests.browser.slides import assert_slide_sequence, list_slide_positions, load_questions


def test_ending_scores_stored_answers_of_lessons_only(visit):
    outline = build_outline(load_chapters(find_lesson_files(None)))
    lessons = [chapter for chapter in outline if chapter.role == "lesson"]
    lesson_keys = [key for lesson in lessons for key in lesson.question_keys if key]
    answers = {key: {"choice": 0, "isRight": True} for key in outline[-1].question_keys}
    answers |= {key: {"choice": 0, "isRight": i < 22} for i, key in enumerate(lesson_keys)}
    page = visit("lessons", lesson=lessons[-1].id, card=len(lessons[-1].question_keys))
    page.evaluate("text => localStorage.setItem('ptrgen-answers', text)", json.dumps(answers))
    click_button(page, "Finish")
    page.wait_for_url("**lesson=course-end**")
    page.reload()
    expect(page.get_by_role("heading", name="You have finished the course")).to_be_visible()
    expect(page.locator(".total")).to_have_text(f"Your score: 22 of {len(lesson_keys)} right.")


def test_second_tab_and_page_down_do_not_rescore(visit):
    page = visit("lessons", lesson="by-hand")
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    expect(second_tab.get_by_role("button", name="11")).to_be_visible()
    click_button(page, "14")
    expect(second_tab.locator(".choice.wrong")).to_contain_text("14")
    second_tab.get_by_role("button", name="11").click(force=True)
    click_button(page, "Next card")
    expect(page.get_by_role("heading", name="The mixture")).to_be_visible()
    page.keyboard.press("PageDown")
    page.keyboard.press("PageUp")
    click_button(page, "0.60")
    expect(page.locator(".verdict")).to_have_text("Right.")
    for tab in (page, second_tab):
        expect(tab.locator(".score")).to_have_text("0 of 1 right, 1 skipped, 2 to go")


def test_presentation_mode_ignores_saved_answers(visit):
    page = visit("lessons", lesson="by-hand")
    click_button(page, "11")
    click_button(page, "Present")
    expect(page.locator(".course.deck")).to_have_attribute("data-position", "by-hand 1 asking")
    click_button(page, "Leave")
    expect(page.locator(".score")).to_have_text("1 of 1 right, 3 to go")
    navigate_to(page, "Deck")
    expect(page.locator("h1")).to_have_text("A 50-minute class")


def test_deck_pages_both_ways_and_notes_follow_after_reload(visit):
    page = visit("deck")
    expect(page.get_by_test_id("stHeader")).to_be_hidden()
    with page.expect_popup() as popup_info:
        click_button(page, "Notes")
    notes = popup_info.value
    expect(notes.locator("body")).to_contain_text("Minutes 0 to")
    page.reload()
    positions = list_slide_positions({"class-plan": load_questions()["class-plan"]})
    assert_slide_sequence(page, positions)
    expect(notes.locator("body")).to_contain_text("to 50.")
    for window, position in zip([page, notes, page], positions[-2::-1], strict=False):
        window.keyboard.press("PageUp")
        expect(page.locator(".course")).to_have_attribute("data-position", position)


def test_calculator_result_keeps_text_and_caret_of_field_being_typed(visit):
    page = visit("calculator")
    page.get_by_role("textbox", name="Attention on each").fill("0.1,0.3,0.6")
    page.keyboard.press("Tab")  # submits, and selects the text of p_gen
    expect(page.locator(".hand_mixture h2")).to_contain_text("0.10 0.30 0.60")
    page.keyboard.type("0.4")
    page.keyboard.press("Enter")
    page.keyboard.type("5")
    expect(page.locator(".hand_mixture h2")).to_contain_text("P(w) = 0.40 ×")
    page.keyboard.type("5")
    expect(page.get_by_role("textbox", name="p_gen")).to_have_value("0.455")
