"""The static site without a model."""

import gzip
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from ptrgen.course.site import write_site
from ptrgen.data.examples import load_examples
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import get_model_registry
from tests.browser.actions import click_button
from tests.browser.drivers import LAUNCHERS
from tests.browser.slides import assert_slide_sequence, list_slide_positions, load_questions

pytestmark = pytest.mark.slow

CUSTOM_LESSON = """\
---
title: Mine <b>
text: Zorp </script> won.
---
## One
show: source_to_hide, output, why_not
invitation: Type another word.

It writes {{output}}. See [the loss](lessons?lesson=loss&card=2), or [train one](train).
"""


@pytest.fixture(scope="module")
def lesson_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("host")
    (directory / "mine.md").write_text(CUSTOM_LESSON)
    return directory


@pytest.fixture(scope="module")
def site_directory(lesson_directory):
    directory = lesson_directory / "a b" / "course"
    write_site(directory, lesson_directory, get_model_registry(ServerConfig()))
    return directory


@pytest.fixture(scope="module")
def site_url(lesson_directory, site_directory):
    handler = partial(SimpleHTTPRequestHandler, directory=lesson_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a%20b/course/"
        server.shutdown()


@pytest.mark.parametrize("size", [(1366, 768), (1920, 1080)])
def test_every_slide_is_reachable_and_fits_viewport(page, lesson_directory, site_directory, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto((site_directory / "index.html").as_uri() + "#deck=1")
    questions = {
        "first-screen": [None],
        **load_questions(lesson_directory),
        "example-gallery": [None] * len(load_examples()),
    }
    assert_slide_sequence(page, list_slide_positions(questions))


def test_speaker_notes_follow_reloaded_local_file(page, site_directory):
    page.goto((site_directory / "index.html").as_uri() + "#lesson=class-plan&deck=1")
    with page.expect_popup() as popup_info:
        click_button(page, "Notes")
    expect(popup_info.value.locator("h2")).to_have_text("Write the headline")
    page.reload()
    click_button(page, "Card 4")
    expect(popup_info.value.locator("h2")).to_have_text("On paper: the ids")


def test_stored_site_offers_only_what_it_can_do(page, site_url):
    page.goto(f"{site_url}#lesson=mine")
    expect(page.locator("h1")).to_have_text(f"{len(load_questions())}. Mine <b>")
    expect(page.locator("article a")).to_have_text(["the loss"])
    expect(page.locator(".invitation, .scene input")).to_have_count(0)
    page.get_by_role("link", name="the loss").click()
    expect(page.locator(".course")).to_have_attribute("data-position", "loss 2 asking")
    page.go_back()
    expect(page.locator(".course")).to_have_attribute("data-position", "mine 1 revealed")

    page.goto(f"{site_url}#lesson=by-hand")
    click_button(page, "11")
    expect(page.get_by_role("textbox", name="Source")).not_to_be_editable()

    card_number = 1 + next(
        i for i, e in enumerate(load_examples()) if e.text.startswith("Dr. Chen")
    )
    page.goto(f"{site_url}#lesson=example-gallery&card={card_number}")
    click_button(page, "it could only generate?")
    expect(page.locator(".changes")).to_contain_text("p_gen is 1.00 at every step")
    click_button(page, "Reset")
    page.locator(".source .token").nth(1).click()
    expect(page.locator(".changes")).to_contain_text("may not look at “Chen”")
    page.locator(".source .token").nth(2).click()  # two hidden words are not stored, so it steps
    expect(page.locator(".source [aria-current]")).to_contain_text("announced")
    expect(page.locator(".changes h2")).not_to_contain_text("announced")


@pytest.mark.parametrize("browser_name", LAUNCHERS)
def test_lesson_works_by_touch_at_phone_width(browser_name, site_url, tmp_path):
    with LAUNCHERS[browser_name](tmp_path) as driver:
        driver.set_viewport(390, 844)
        driver.navigate(site_url)
        driver.click(".tile", "Learn", "touch")
        driver.click(".choice", "One for each of the tokens", "touch")
        driver.wait_for_element(".verdict", "Right.")
        driver.click(".written", "airport", "touch")
        driver.wait_for_element('.player[data-step="2"]')
        driver.navigate(f"{site_url}?reloaded#lesson=encoder-decoder")
        driver.wait_for_element(".score", "1 of 1 right, 4 to go")
        assert driver.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_site_stays_within_size_budget(site_directory):
    initial_files = [
        site_directory / name for name in ("index.html", "cards/0-0.js", "cards/1-0.js")
    ]
    assert sum(len(gzip.compress(file.read_bytes())) for file in initial_files) < 300_000
    assert sum(file.stat().st_size for file in site_directory.rglob("*.*")) < 15_000_000
