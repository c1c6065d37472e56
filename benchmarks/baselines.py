"""Compare the app with a plain Streamlit app in alternating rounds, timed from input to paint."""

import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

from benchmarks.interfaces import change_one_word, enter_generated_text, move_one_step
from benchmarks.timing import get_elapsed_ms
from scripts.browser import launch_chromium, run_server, serve_app, wait_for_page

_ROUND_COUNT, _STARTUP_COUNT = 25, 5
# The plain app runs here, because the repository root would apply ptrgen's .streamlit config.
_BENCHMARK_DIRECTORY = Path(__file__).parent
_PLAIN_APP_COMMAND = [
    *("-m", "streamlit", "run", str(_BENCHMARK_DIRECTORY / "plain_app.py")),
    *("--server.address=127.0.0.1", "--browser.gatherUsageStats=false"),
]
_CELL_SELECTOR = ".mark-rect path"

_TIME_SLIDER_SCRIPT = """async (step) => {
  const frame = () => new Promise(requestAnimationFrame);
  const press = {key: "ArrowRight", bubbles: true}, startTime = performance.now();
  for (const type of ["keydown", "keyup"])
    document.activeElement.dispatchEvent(new KeyboardEvent(type, press));
  while (!document.querySelector(`.mark-rect path[aria-label$="shown: ${step}"]`)) await frame();
  await frame();
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - startTime;
}"""


def _open_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": 1366, "height": 768})


def _time_first_paint(browser: Browser) -> tuple[float, float]:
    page, start_time = _open_page(browser), time.perf_counter()
    with serve_app() as address:
        page.goto(address)
        page.wait_for_selector(".picture .box")
        ptrgen_ms = get_elapsed_ms(start_time)
        page.context.close()
    page, start_time = _open_page(browser), time.perf_counter()
    with run_server([*_PLAIN_APP_COMMAND, "--server.port"], _BENCHMARK_DIRECTORY) as plain:
        page.goto(plain.address)
        page.wait_for_selector(_CELL_SELECTOR)
        plain_ms = get_elapsed_ms(start_time)
        page.context.close()
    return ptrgen_ms, plain_ms


def _print_comparison(
    label: str, ptrgen_ms: tuple[float, ...], plain_ms: tuple[float, ...]
) -> None:
    a, b = median(ptrgen_ms), median(plain_ms)
    print(f"{label:<16}{a:>7,.0f} ms against {b:,.0f} ms: {a / b:.2f} of it, {b / a:.1f}x as fast")


def _compare_reruns(browser: Browser, plain_flags: list[str], baseline_name: str) -> None:
    with (
        serve_app() as address,
        run_server(
            [*_PLAIN_APP_COMMAND, *plain_flags, "--server.port"], _BENCHMARK_DIRECTORY
        ) as plain,
    ):
        ptrgen_page, plain_page = _open_page(browser), _open_page(browser)
        ptrgen_page.goto(f"{address}/step_through")
        plain_page.goto(plain.address)
        plain_page.wait_for_selector(_CELL_SELECTOR)
        plain_page.get_by_role("slider").focus()
        wait_for_page(ptrgen_page)
        ptrgen_page.wait_for_timeout(6000)  # wait for the model to load
        rounds = []
        for step in range(1, _ROUND_COUNT + 1):
            slider_ms = plain_page.evaluate(_TIME_SLIDER_SCRIPT, step)
            text_ms, step_ms = enter_generated_text(ptrgen_page, 20), move_one_step(ptrgen_page)
            ptrgen_page.wait_for_timeout(600)  # wait for the step to reach the server
            # Restore the state in which the step measurement started.
            enter_generated_text(ptrgen_page, 20)
            rounds.append((slider_ms, text_ms, step_ms, change_one_word(ptrgen_page)))
        for page in (ptrgen_page, plain_page):
            page.context.close()
    slider_times, text_times, step_times, word_times = zip(*rounds, strict=True)
    print(f"Against {baseline_name}:")
    _print_comparison("a step", step_times, slider_times)
    _print_comparison("one word", word_times, slider_times)
    _print_comparison("new text", text_times, slider_times)


def main() -> None:
    with launch_chromium() as browser:
        startup_times = [_time_first_paint(browser) for _ in range(_STARTUP_COUNT)]
        _print_comparison("first picture", *zip(*startup_times, strict=True))
        _compare_reruns(browser, [], "Streamlit's defaults")
        _compare_reruns(
            browser, ["--runner.postScriptGC=false"], "the same with our garbage collection"
        )


if __name__ == "__main__":
    main()
