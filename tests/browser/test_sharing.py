import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect
from pytest import approx

from ptrgen import Trace
from ptrgen.server.pages import PAGES
from ptrgen.text.tokenizer import WhitespaceTokenizer
from scripts.browser import wait_for_page
from tests.browser.actions import click_button, download_file, expect_step, locate_share_button
from tests.support import MARKUP, replace_tokenizer

TEXT = "Dr. Chen announced the results."
PTRGEN_SELECTOR = (
    ".player, [data-testid=stBidiComponentIsolated], [class*=ptrgen-], [data-testid=stHtml]"
)


def find_serious_violations(page):
    axe_results = Axe().run(page, context=PTRGEN_SELECTOR, options={}).response
    checked_html = {node["html"][:20] for rule in axe_results["passes"] for node in rule["nodes"]}
    assert any("<button" in html for html in checked_html) or not page.locator(".written").count()
    serious = (
        rule for rule in axe_results["violations"] if rule["impact"] in ("serious", "critical")
    )
    return [
        (rule["id"], node["html"][:90], node["failureSummary"][:200])
        for rule in serious
        for node in rule["nodes"]
    ]


def test_share_menu_exports_current_view(visit, headlines, tmp_path):
    page = visit(text=TEXT, reference="Chen wins", step=1, what_if='{"hide":[0]}')
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**step=2**")
    click_button(page, "Share")
    expect(page.locator(".st-key-sharing code")).to_contain_text(page.url.partition("?")[2])
    trace = headlines.trace(TEXT, hide=[0])
    exported_trace = Trace.from_json(
        download_file(locate_share_button(page, "as a trace", "JSON"), tmp_path).read_bytes()
    )
    assert (exported_trace.text, exported_trace.what_if) == (trace.text, trace.what_if)
    table = pd.read_csv(
        download_file(locate_share_button(page, "Attention weights", "CSV"), tmp_path)
    )
    assert list(table["Chen"]) == approx([step.attention[1] for step in trace.steps], abs=1e-5)
    assert (
        "at step 2"
        in download_file(locate_share_button(page, "best words", "SVG"), tmp_path).read_text()
    )
    assert (
        Image.open(download_file(locate_share_button(page, "Attention", "PNG"), tmp_path)).format
        == "PNG"
    )

    html = download_file(locate_share_button(page, "The player", "HTML"), tmp_path)
    page.goto("about:blank")
    page.context.set_offline(True)
    page.goto(html.as_uri())
    expect_step(page, 2)
    expect(page.locator(".changes h2")).to_contain_text("may not look at “Dr.”")
    click_button(page, "Teacher forcing")
    expect(page.locator(".written .word")).to_have_text(["Chen", "wins", "<eos>"])
    assert find_serious_violations(page) == []


def test_charts_download_as_svg_and_png(visit, tmp_path):
    page = visit(text=TEXT, what_if='{"beam":2}')
    expect(page.locator(".js-plotly-plot")).to_be_visible()
    assert (
        "announces" in download_file(page.get_by_role("button", name="SVG"), tmp_path).read_text()
    )
    assert Image.open(download_file(page.get_by_role("button", name="PNG"), tmp_path)).width > 1200
    page = visit("switch", text=TEXT)
    chart = download_file(page.get_by_role("button", name="SVG").first, tmp_path)
    assert "function words" in chart.read_text()


@pytest.mark.parametrize("host", ["notebook", "course site"])
def test_embedded_player_escapes_markup(page, model, tmp_path, host):
    markup_model = replace_tokenizer(model, WhitespaceTokenizer(keep_case=True)).with_name(
        "</title><i>"
    )
    text = MARKUP + ' </script><script>throw(1)</script> <!-- "${x}'
    trace = markup_model.trace(text, text)
    (tmp_path / "player.html").write_text(trace.to_html(), encoding="utf-8")
    frame = '<iframe sandbox="allow-scripts" src="player.html" width="900" height="700"></iframe>'
    (tmp_path / "host.html").write_text(trace._repr_html_() if host == "notebook" else frame)
    page.goto((tmp_path / "host.html").as_uri())
    player_frame = page.frame_locator("iframe")
    expect(player_frame.locator(".source .token .word")).to_have_text(text.split())
    expect(player_frame.locator("h1")).to_contain_text("</title><i>")
    player_frame.locator(".written").first.click()
    page.keyboard.press("ArrowRight")
    expect_step(player_frame, 2)


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_pages_have_no_serious_accessibility_violations(visit, page, theme):
    page.emulate_media(color_scheme=theme)
    violations = {}
    for path in set(PAGES) - {"lessons"}:
        violations[path] = find_serious_violations(
            visit(path.replace("start", ""), own=1, what_if='{"hide":[2]}')
        )
    for lesson, choice in [("mixture", "The sum of the two"), ("by-hand", "11")]:
        click_button(visit("lessons", lesson=lesson), choice)
        expect(page.locator(".answer")).to_be_visible()
        wait_for_page(page)
        violations[lesson] = find_serious_violations(page)
    assert {
        path: page_violations for path, page_violations in violations.items() if page_violations
    } == {}


def test_player_has_no_animations(visit):
    page = visit()
    click_button(page, "Next step")
    assert page.locator(".player").evaluate("root => root.getAnimations({subtree: true})") == []
