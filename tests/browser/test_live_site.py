"""The static site whose models run in the browser, served under a sub-path."""

import gzip
import json
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import ptrgen
from ptrgen.cli import app
from ptrgen.course import site
from ptrgen.course.live.worker import handle_request
from tests.browser.actions import click_button, expect_what_if, submit_text
from tests.browser.drivers import LAUNCHERS
from tests.course.live import parity
from tests.support import skip_or_fail

pytestmark = pytest.mark.slow

TEXT = "Quillon Marsh won the city marathon in Tbilisi on Sunday, officials said."
LESSON = f"""\
---
title: Mine
text: {TEXT}
---
## One
show: source_to_hide, output, why_not
invitation: Type another word.

See [the loss](loss?text=Zorp+left.), [the next card](lessons?lesson=mine&card=2) or [this](train).

## Two
vocabulary: the said met sat
text: zorp met zorp
show: hand_mixture

A calculator.
"""
RUN_REQUESTS_JS = """async (requests) => {
  const { runtime } = JSON.parse(document.getElementById("data").textContent);
  const worker = new Worker(runtime.worker_url, { type: "module" });
  const send = (message) => new Promise((resolve) => {
    worker.onmessage = ({ data }) => data.type === "status" || resolve(data.response ?? data);
    worker.postMessage(message);
  });
  await send({ type: "start", manifest: runtime, baseUrl: location.href });
  const responses = [];
  for (const request of requests) responses.push(await send({ type: "request", request }));
  return JSON.stringify(responses);
}"""


class SiteServer(ThreadingHTTPServer):
    """Records the requested paths, and answers 404 to those that contain `blocked_name`."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), partial(SiteHandler, directory=directory))
        self.url = f"http://127.0.0.1:{self.server_port}/a%20b/course/"
        self.paths, self.blocked_name = [], None


class SiteHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.server.blocked_name and self.server.blocked_name in self.path:
            self.send_error(404)
        else:
            super().do_GET()


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """A site with one lesson and one gallery card. The stored site's tests cover the others."""
    if not shutil.which("node"):
        skip_or_fail("node is not on PATH.")
    root = tmp_path_factory.mktemp("host")
    (root / "mine.md").write_text(LESSON)
    directory, examples = root / "a b" / "course", site.load_examples()[:1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site, "find_lesson_files", lambda _: {"mine": root / "mine.md"})
        patch.setattr(site, "load_examples", lambda: examples)
        arguments = ["site", str(directory), "--live", "--runtime", str(root / "downloads")]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    return directory


@pytest.fixture
def server(site_directory):
    with SiteServer(site_directory.parents[1]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def expect_output(page, trace):
    expect(page.locator(".written .word")).to_have_text([step.text for step in trace.steps])


def test_own_text_runs_and_reaches_no_server(page, server):
    model = ptrgen.load()
    page.goto(server.url)
    submit_text(page, "Text", "This text is replaced.")
    submit_text(page, "Text", TEXT)  # before the runtime is ready
    page.get_by_role("textbox", name="Text").fill("A draft")
    expect(page.locator(".versus")).to_contain_text("Quillon")
    expect(page.get_by_role("textbox", name="Text")).to_have_value("A draft")
    assert urlencode({"text": TEXT}) in page.url.partition("#")[2]

    click_button(page, "Attention")
    expect(page.locator(".source .token").first).to_contain_text("Quillon")
    page.locator(".source .token").first.click()
    expect_what_if(page, model.trace(TEXT), model.trace(TEXT, hide=[0]))
    click_button(page, "Reset")
    expect(page.locator(".changes")).to_have_count(0)

    page.locator("header summary").click()
    page.get_by_label("Reference", exact=True).fill("Quillon wins")
    page.locator("[name=max_length]").fill("2")
    click_button(page, "Apply")
    expect_output(page, shortened := model.trace(TEXT, max_length=2))
    assert "reference=Quillon+wins" in page.url

    download_count = sum(path.endswith(".bin") for path in server.paths)
    page.reload()
    expect_output(page, shortened)
    assert sum(path.endswith(".bin") for path in server.paths) == download_count  # cached

    submit_text(page, "Text", " ")
    expect(page.get_by_role("alert")).to_have_text("Type a text above and press Enter.")
    page.go_back()
    expect_output(page, shortened)

    server.blocked_name = "tool-calls"
    click_button(page, "Tool call")
    expect(page.get_by_role("alert")).to_contain_text("did not download (HTTP status 404)")

    click_button(page, "Calculator")
    submit_text(page, "p_gen", "0.75")
    expect(page.locator(".hand_mixture h2")).to_contain_text("0.75 × P_vocab")
    page.get_by_role("button", name="Get the app").click()
    expect(page.get_by_role("dialog")).to_contain_text("python run.py")
    assert not [path for path in server.paths if "Quillon" in path]


def test_lesson_cards_run_any_what_if(page, server):
    model = ptrgen.load("headlines")
    page.goto(f"{server.url}#lesson=mine")
    expect(page.locator(".invitation")).to_have_text("Type another word.")
    expect(page.locator("article a")).to_have_text(["the loss", "the next card"])
    page.locator(".source .token").nth(0).click()
    page.locator(".source .token").nth(1).click()  # two hidden words are not stored
    expect_what_if(page, model.trace(TEXT), changed := model.trace(TEXT, hide=[0, 1]))

    click_button(page, "Explore this example")
    expect(page.locator(".live-page")).to_have_attribute("data-page", "step_through")
    expect_output(page, changed)
    page.go_back()
    page.get_by_role("link", name="the loss").click()
    expect(page.get_by_role("textbox", name="Text")).to_have_value("Zorp left.")
    page.get_by_role("link", name="Lessons").click()
    page.get_by_role("link", name="the next card").click()
    submit_text(page, "p_gen", "0.75")
    expect(page.locator(".hand_mixture h2")).to_contain_text("0.75 × P_vocab")


def test_failed_download_falls_back_and_keeps_text(page, server):
    server.blocked_name = "packages"
    page.goto(f"{server.url}#{urlencode({'text': TEXT, 'model': 'news'})}")
    expect(page.get_by_role("alert")).to_contain_text("did not download (HTTP status 404)")
    expect(page.locator(".course .versus")).to_contain_text("Zyxtron")
    expect(page.get_by_role("textbox")).to_have_count(0)
    server.blocked_name = None
    click_button(page, "Try again")
    expect(page.locator(".start .versus")).to_contain_text("Quillon")


def test_local_file_shows_stored_course_and_says_why(page, site_directory):
    page.goto((site_directory / "index.html").as_uri())
    expect(page.get_by_role("alert")).to_contain_text("Open this site from a web server.")
    page.get_by_role("button", name="Learn").click()
    expect(page.locator("article a")).to_have_text(["the next card"])
    expect(page.locator(".invitation, .scene input")).to_have_count(0)
    page.locator(".source .token").nth(0).click()
    expect(page.locator(".changes")).to_contain_text("may not look at “Quillon”")


def test_responses_equal_those_of_torch(page, server):
    requests = parity.list_page_requests()
    page.goto(f"{server.url}#lesson=mine")
    actual = json.loads(page.evaluate(RUN_REQUESTS_JS, json.loads(json.dumps(requests))))
    expected = [json.loads(handle_request(json.dumps(r), lambda _: None)) for r in requests]
    assert list(parity.find_differences(actual, expected)) == []


@pytest.mark.parametrize("browser_name", LAUNCHERS)
def test_own_text_runs_at_phone_width(browser_name, server, tmp_path):
    with LAUNCHERS[browser_name](tmp_path) as driver:
        driver.set_viewport(390, 844)
        driver.navigate(f"{server.url}#model=news&text=Zorp")
        driver.click("textarea")
        driver.press_keys(*" Quillon won.", "Enter")
        driver.wait_for_element(".start .versus", "Quillon")
        driver.click("nav button", "Step through", "touch")
        driver.wait_for_element(".source .token", "Quillon")
        assert driver.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_site_stays_within_size_budget_and_ships_licenses(site_directory):
    page = (site_directory / "index.html").read_text()
    assert len(gzip.compress(page.encode())) < 250_000  # which leaves room for two cards
    runtime = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["runtime"]
    files = [runtime["models"][name] for name in runtime["initial_models"]]
    files += [file for file in runtime.values() if isinstance(file, dict) and "url" in file]
    assert len(files) == 7
    assert sum((site_directory / file["url"]).stat().st_size for file in files) <= 26_000_000
    licenses = (site_directory / runtime["notice_url"]).parent
    for name in ("MPL-2.0.txt", "numpy/LICENSE.txt", "pydantic_core/LICENSE", "ptrgen/LICENSE"):
        assert (licenses / name).stat().st_size > 1000
