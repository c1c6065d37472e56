"""Launch the app server and Chromium, for tests, benchmarks and screenshots."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from ptrgen.server.pages import MENU

_BROWSER_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "C:/Program Files/Google/Chrome/Application/chrome.exe",
)
_NO_NETWORK_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
)
_STARTUP_TIMEOUT_SECONDS = 90


def find_chromium() -> str | None:
    """Return the path of $PTRGEN_BROWSER or, if it is unset, of an installed Chromium or Chrome."""
    executables = (
        [os.environ["PTRGEN_BROWSER"]] if "PTRGEN_BROWSER" in os.environ else _BROWSER_EXECUTABLES
    )
    return next(filter(None, map(shutil.which, executables)), None)


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=_NO_NETWORK_FLAGS)


class Server(NamedTuple):
    address: str
    pid: int
    stdout_file: Path


@contextmanager
def serve_app(
    arguments: Sequence[str] = (),
    working_directory: Path | None = None,
    env: Mapping[str, str] = {},
) -> Iterator[str]:
    """Run `ptrgen app` on a free loopback port, and yield its base URL."""
    with run_server(
        ["-m", "ptrgen", "app", *arguments, "--port"], working_directory, env
    ) as app_server:
        yield app_server.address


def serve_classroom(*arguments: str) -> AbstractContextManager[Server]:
    """Run `ptrgen app --classroom` on a free loopback port."""
    return run_server(
        ["-m", "ptrgen", "app", "--classroom", "--host=127.0.0.1", *arguments, "--port"]
    )


@contextmanager
def run_server(
    command: Sequence[str],
    working_directory: Path | None = None,
    env: Mapping[str, str] = {},
    port: int = 0,
) -> Iterator[Server]:
    """Run Python with `command` plus `port` (0 selects a free port) until the block exits."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as temp_directory,
        (stdout_file := Path(temp_directory, "stdout.log")).open("wb") as output,
    ):
        # A temporary PTRGEN_HOME keeps saved files out of the developer's data directory.
        default_env = {"STREAMLIT_SERVER_HEADLESS": "true", "PTRGEN_HOME": temp_directory}
        process_env = {**os.environ, **default_env, **env}
        process = subprocess.Popen(
            [sys.executable, *command, str(port)],
            cwd=working_directory,
            env=process_env,
            stdout=output,
        )
        try:
            deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
            while not _is_responding(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start on port {port}.")
                time.sleep(0.02)
            yield Server(f"http://127.0.0.1:{port}", process.pid, stdout_file)
        finally:
            process.kill()
            process.wait()


def wait_for_page(page: Page) -> None:
    """Wait until the page has rendered and its Streamlit script has finished."""
    page.wait_for_selector("h1", timeout=60_000)
    page.wait_for_selector('[data-test-script-state="notRunning"]', timeout=60_000)
    page.wait_for_selector(
        ".player section, .course article h2, .course .notice, .vega-embed, [class^=ptrgen-]"
    )
    if page.locator(".st-key-player").count():  # the player's JavaScript loads after the page
        page.wait_for_selector(".player section")


def find_menu_link(page: Page, name: str) -> Locator:
    """Return the menu link to page `name`, first opening its dropdown if it has one."""
    page_key = name.lower().replace(" ", "_")
    if group := next(group for group, pages in MENU.items() if page_key in pages):
        page.get_by_test_id("stTopNavSection").filter(has_text=group).click()
    return page.get_by_role("menuitem" if group else "link", name=name, exact=True)


def _is_responding(port: int) -> bool:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/_stcore/health")
            return bool(connection.getresponse())
    except OSError:
        return False
