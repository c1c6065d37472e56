"""Time a live site in Chromium, on loopback: `python -m benchmarks.live_site SITE_DIRECTORY`."""

import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from playwright.sync_api import Page

from ptrgen.data.examples import get_default_example
from scripts.browser import launch_chromium

_REPETITION_COUNT = 5
_SENTENCE = "Quillon Marsh won the city marathon in Tbilisi on Sunday, {} officials said."
# Submits a text, and resolves to the seconds until its result is drawn.
_RUN_TEXT_JS = """(text) => new Promise((resolve) => {
  const [screen, start] = [document.querySelector(".start"), performance.now()];
  screen.querySelector("textarea").value = text;
  screen.querySelector("form").requestSubmit();
  new MutationObserver(() => screen.ariaBusy === "false" && requestAnimationFrame(
    () => resolve((performance.now() - start) / 1000))).observe(screen, { attributes: true });
})"""


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _measure_median_seconds(page: Page, template: str) -> float:
    texts = (template.format(index + 2) for index in range(_REPETITION_COUNT))
    return median(page.evaluate(_RUN_TEXT_JS, text) for text in texts)


def main() -> None:
    handler = partial(_QuietHandler, directory=sys.argv[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, launch_chromium() as browser:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_context(reduced_motion="reduce").new_page()
        start_time = time.perf_counter()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.evaluate(_RUN_TEXT_JS, _SENTENCE.format("the"))
        print(f"page load to the first trace: {time.perf_counter() - start_time:.2f} s")
        print(f"a later sentence: {_measure_median_seconds(page, _SENTENCE):.2f} s")
        page.get_by_role("button", name="Summary").click()
        page.wait_for_selector('.start[aria-busy="false"]', timeout=0)
        template = get_default_example("articles").text + " It took {} days."
        print(f"an article: {_measure_median_seconds(page, template):.2f} s")
        server.shutdown()


if __name__ == "__main__":
    main()
