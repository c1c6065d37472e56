"""The app's main pages in Firefox and WebKit."""

from urllib.parse import urlencode

import pytest

from tests.browser.drivers import LAUNCHERS

TEXT = "Okonkwo met the mayor of Tromsø."
SELECTORS_BY_PAGE = {
    "attention": ".coverage",
    "switch": ".circuit svg text",
    "vocabulary": ".journey li",
    "loss": ".costs tbody tr",
    "projector": ".flow",
    "network": ".picture .box",
    "": ".heatmap canvas",
}


@pytest.mark.slow
@pytest.mark.parametrize("browser_name", LAUNCHERS)
def test_main_pages_render_and_step_by_key_and_touch(browser_name, address, headlines, tmp_path):
    query = urlencode({"text": TEXT, "reference": "Okonkwo meets mayor", "step": 1})
    expected_words = [step.text for step in headlines.trace(TEXT).steps]
    with LAUNCHERS[browser_name](tmp_path) as driver:
        driver.set_viewport(1366, 768)
        for path, selector in SELECTORS_BY_PAGE.items():
            driver.navigate(f"{address}/{path}?{query}")
            driver.wait_for_element(selector)
        assert driver.read_texts(".written .word") == expected_words
        driver.press_keys("ArrowRight")
        driver.wait_until("location.search.includes('step=2')")
        driver.click(".written", expected_words[2], "touch")
        driver.wait_until("location.search.includes('step=3')")
