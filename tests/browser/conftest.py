import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ptrgen.server.pages import PAGES
from ptrgen.server.storage import Store
from scripts.browser import find_chromium, launch_chromium, serve_app, wait_for_page
from tests.support import skip_or_fail

TIMEOUT_MS = int(os.environ.get("PTRGEN_TEST_SECONDS", "30")) * 1000  # per action or assertion
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def browser():
    if find_chromium() is None:
        skip_or_fail("No Chromium or Chrome found: install one, or set PTRGEN_BROWSER to its path.")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def address(browser, home):
    with serve_app(env={"PTRGEN_HOME": str(home)}) as address:
        yield address


@pytest.fixture(autouse=True)
def isolated_store(home, monkeypatch):
    monkeypatch.setenv("PTRGEN_HOME", str(home))
    yield
    for item in Store.from_host().list_items():
        Store.from_host().delete_item(item)


@pytest.fixture
def page(browser):
    """A page in a new context. A JavaScript error, app exception or external request fails."""
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.set_default_timeout(TIMEOUT_MS)
    errors = []
    page.on("pageerror", errors.append)
    allowed_prefixes = ("http://127.0.0.1:", "data:", "blob:", "file:")
    page.on(
        "request",
        lambda request: request.url.startswith(allowed_prefixes) or errors.append(request.url),
    )
    yield page
    errors += page.get_by_test_id("stException").all_inner_texts()
    page.context.close()
    assert errors == []


@pytest.fixture
def visit(page, address):
    """Return a function that opens a page. A page of the main server defaults to `headlines`."""

    def open_page(path="step_through", base_url=address, **query):
        if base_url == address and path in PAGES and PAGES[path].shows_text and "text" not in query:
            query = {"model": "headlines"} | query
        page.goto(f"{base_url}/{path}?{urlencode(query)}")
        wait_for_page(page)
        return page

    return open_page
