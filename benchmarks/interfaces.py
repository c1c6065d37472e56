"""Time each feature in the app, on the command line and through the Python API."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

import ptrgen
from benchmarks.timing import (
    SENTENCES,
    generate_text,
    get_elapsed_ms,
    print_median,
    report_timing,
    serial_numbers,
)
from ptrgen import plots
from ptrgen.data.examples import load_article_pairs, load_survey_pairs
from ptrgen.homework.cases import EXERCISES
from ptrgen.viz.charts.export import export_figure
from scripts.browser import find_menu_link, launch_chromium, serve_app, wait_for_page

# Runs `action` in the page and returns the milliseconds until the frame after `done` is true.
_TIME_UNTIL_PAINT_SCRIPT = """async (root, [action, done]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const before = root.textContent, startTime = performance.now();
  new Function("root", action)(root);
  while (!new Function("root", "before", `return ${done}`)(root, before)) {
    if (!root.isConnected) throw new Error("The player was built again.");
    await frame();
  }
  await frame();
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - startTime;
}"""
_REFERENCE_SOLUTIONS = {
    name: EXERCISES[name].expected for name in ("attention", "mixture", "loss", "coverage_loss")
}
_VIEW_CHANGED_CONDITION = "root.textContent !== before"


def time_python_api() -> None:
    model = ptrgen.load("headlines", "cpu")
    report_timing("Python: load", lambda: ptrgen.load("headlines", "cpu"))
    for size in (20, 200, 1000):
        report_timing(f"Python: trace, {size} tokens", partial(model.trace, generate_text(size)))
    report_timing(
        "Python: trace, 20 tokens, beam 4", lambda: model.trace(generate_text(20), beam=4)
    )
    summarizer = ptrgen.load("articles", "cpu")
    report_timing(
        "Python: trace, an article", partial(summarizer.trace, load_article_pairs()[0][0])
    )
    trace = model.trace(generate_text(20))
    report_timing(
        "Python: occlusion, 20 tokens", lambda: model.trace(generate_text(20), occlusion=True)
    )
    report_timing(
        "Python: occlusion, 200 tokens", lambda: model.trace(generate_text(200), occlusion=True), 3
    )
    report_timing("Python: check, four functions", lambda: ptrgen.check(**_REFERENCE_SOLUTIONS))
    report_timing("Python: the network as PDF", lambda: export_figure(plots.network(trace), "pdf"))
    report_timing("Python: to_html", trace.to_html)
    report_timing(
        "Python: the heatmap as PNG", lambda: export_figure(plots.attention(trace), "png")
    )
    report_timing("Python: decode 2,000 sentences", lambda: model.decode(SENTENCES * 20), 3)
    report_timing("Python: decode 20,000 sentences", lambda: model.decode(SENTENCES * 200), 1)
    report_timing(
        "Python: evaluate 2,000 pairs", lambda: model.evaluate(load_survey_pairs() * 20), 3
    )


def time_commands() -> None:
    def make_runner(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    report_timing("Command: python -c 'import ptrgen'", make_runner("-c", "import ptrgen"), 3)
    report_timing("Command: ptrgen --help", make_runner("-m", "ptrgen", "--help"), 3)
    report_timing(
        "Command: ptrgen trace", make_runner("-m", "ptrgen", "trace", generate_text(20)), 3
    )
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "texts.txt"
        file.write_text("\n".join(SENTENCES * 20), encoding="utf-8")
        report_timing(
            "Command: ptrgen decode, 2,000 lines",
            make_runner("-m", "ptrgen", "decode", str(file)),
            3,
        )
        report_timing(
            "Command: ptrgen site", make_runner("-m", "ptrgen", "site", f"{directory}/site"), 1
        )
        _time_site(Path(directory, "site", "index.html"))


def _time_site(index: Path) -> None:
    with launch_chromium() as browser:
        page, start_time = browser.new_page(), time.perf_counter()
        page.goto(index.as_uri())
        page.wait_for_selector(".flow li")
        print_median("Site: first screen", get_elapsed_ms(start_time))
        page_turn_times = []
        for _ in range(60):
            previous_position = page.locator(".course").get_attribute("data-position")
            start_time = time.perf_counter()
            page.keyboard.press("PageDown")
            page.wait_for_selector(f'.course:not([data-position="{previous_position}"])')
            page_turn_times.append(get_elapsed_ms(start_time))
        print_median("Site: Page Down", *page_turn_times)


def _time_action(page: Page, action: str, done: str) -> float:
    return float(page.locator(".player").last.evaluate(_TIME_UNTIL_PAINT_SCRIPT, [action, done]))


def enter_generated_text(page: Page, token_count: int) -> float:
    return enter_text(page, generate_text(token_count))


def enter_text(page: Page, text: str) -> float:
    wait_for_page(page)
    page.get_by_role("textbox", name="Text").fill(text)
    return _time_action(page, "document.activeElement.blur()", _VIEW_CHANGED_CONDITION)


def move_one_step(page: Page) -> float:
    wait_for_page(page)
    key = "+root.dataset.step ? 'ArrowLeft' : 'ArrowRight'"
    return _time_action(
        page, f"document.dispatchEvent(new KeyboardEvent('keydown', {{key: {key}}}))", "true"
    )


def change_one_word(page: Page) -> float:
    """Time a minimal DOM change: the lower bound for any update in this browser."""
    wait_for_page(page)
    return _time_action(page, "root.querySelector('.play').textContent = 'Pause'", "true")


def time_text_actions(page: Page, token_count: int, repeat_count: int = 9) -> None:
    def write_runner_up() -> float:
        enter_generated_text(page, token_count)  # so that the what-if is not cached
        wait_for_page(page)
        click = "root.querySelector('[aria-label^=Write]').click()"
        return _time_action(page, click, "root.getRootNode().querySelector('.changes')")

    enter, step = partial(enter_generated_text, page, token_count), partial(move_one_step, page)
    actions: dict[str, Callable[[], float]] = {
        "new text": enter,
        "step": step,
        "what-if": write_runner_up,
    }
    for name, action in actions.items():
        print_median(
            f"Page: {name}, {token_count} tokens", *(action() for _ in range(repeat_count))
        )


def time_article_actions(page: Page, address: str) -> None:
    first_article, _ = load_article_pairs()[0]
    page.goto(f"{address}/?{urlencode({'model': 'articles', 'text': first_article})}")
    unique_texts = (
        f"Zorp{next(serial_numbers)} says so. {text}" for text, _ in load_article_pairs()
    )
    print_median("Page: new article", *(enter_text(page, text) for text in unique_texts))
    print_median("Page: step, on an article", *(move_one_step(page) for _ in range(9)))


def time_pages() -> None:
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        start_time = time.perf_counter()
        with serve_app() as address:
            page.goto(address)
            page.wait_for_selector(".ribbons")
            print_median("Page: command to first picture", get_elapsed_ms(start_time))
            page.goto(f"{address}/step_through")
            page.wait_for_timeout(6000)  # wait for the model to load
            for size in (1000, 200, 20):
                time_text_actions(page, size)
            for visit in ("first", "second"):
                for name, ready_selector in [
                    ("Network", ".picture"),
                    ("Attention", ".coverage"),
                    ("Switch", ".circuit"),
                    ("Vocabulary", ".journey"),
                    ("Loss", ".costs"),
                    ("Compare", ".ptrgen-words"),
                    ("Checkpoints", ".ptrgen-facts"),
                    ("Train", ".js-plotly-plot .main-svg"),
                    ("Lessons", ".concealed"),
                ]:
                    wait_for_page(page)
                    link = find_menu_link(page, name)
                    start_time = time.perf_counter()
                    link.click()
                    page.wait_for_selector(ready_selector)
                    print_median(f"Page: {visit} switch to {name}", get_elapsed_ms(start_time))
            _time_click(page, "Next card", "text=The decoder writes")
            _time_click(page, "The word that it wrote last", ".player:not(.concealed)")
            _time_click(page, "Share", "text=as one file")
            time_article_actions(page, address)
            page.goto(f"{address}/train")
            _time_click(page, "Start", "text=It writes")


def _time_click(page: Page, button: str, ready_selector: str) -> None:
    wait_for_page(page)
    start_time = time.perf_counter()
    page.get_by_role("button", name=button).click()
    page.wait_for_selector(ready_selector)
    print_median(f"Page: {button}", get_elapsed_ms(start_time))


if __name__ == "__main__":
    benchmarks = {"python": time_python_api, "commands": time_commands, "pages": time_pages}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()
