import pytest
from playwright.sync_api import expect

from scripts.browser import find_menu_link, wait_for_page
from tests.browser.actions import submit_text
from tests.support import MARKUP, split

pytestmark = pytest.mark.slow

TEXTS = {
    "one character": "a",
    "a long word": "x" * 1_000,
    "mixed": f"שלום עולם مرحبا 👩‍🔬 🇳🇴 Zoe\u0308 \u0301 {MARKUP} <unk> <eos> <sos> <pad> \u202eabc",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_edge_case_text_is_rendered_and_preserved_on_every_page(visit, text):
    page = visit()
    submit_text(page, "Text", text)
    expect(page.locator(".source .token .word")).to_have_text(split(text))
    submit_text(page, "Reference", text)
    expect(page.locator(".loss tbody tr")).to_have_count(len(split(text)) + 1)
    for name, selector in [
        ("Attention", ".vega-embed"),
        ("Switch", ".circuit"),
        ("Vocabulary", ".journey"),
        ("Loss", ".costs"),
        ("Compare", ".ptrgen-words"),
    ]:
        find_menu_link(page, name).click()
        expect(page.locator(selector).first).to_be_visible()
        wait_for_page(page)
        expect(page.locator(".ptrgen-message, [data-testid=stException]")).to_have_count(0)
        expect(page.get_by_role("textbox", name="Text", exact=True)).to_have_value(text)
        main = page.get_by_test_id("stMain")
        assert main.evaluate("main => main.scrollWidth <= main.clientWidth"), name
