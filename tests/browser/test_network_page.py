"""The network diagram and the occlusion panel."""

import re

from playwright.sync_api import expect

from ptrgen.analysis.formatting import format_number
from tests.browser.actions import click_button, expect_step


def test_network_diagram_tracks_step_and_explains_components(visit, headlines):
    page = visit("network", text=(text := "Dr. Chen announced the results."), step=1)
    for t, step in enumerate(headlines.trace(text).steps[:3], 1):
        expect_step(page, t)
        expect(page.locator(".picture .times.generate")).to_have_text(
            f"× {format_number(step.p_gen)}"
        )
        page.keyboard.press("ArrowRight")
    page.locator('.picture [data-part="p_gen"] .title').click()
    expect(page.locator(".about")).to_contain_text(
        re.compile(r"\(8\).*sigmoid\(.*one number", re.S)
    )
    expect(page.locator(".about pre")).to_contain_text("def compute_terms(")
    page.locator('.about math [data-part="context"]').hover()
    expect(page.locator(".picture [data-lit]")).to_have_attribute("data-part", "context")


def test_variant_buttons_switch_model_and_diagram(visit):
    expect(visit("network").get_by_role("button", name="+ Coverage")).to_have_count(0)
    page = visit("network", model="articles")
    for label, model, part_count in [
        ("Baseline", "articles-no-pointer", 0),
        ("+ Pointer", "articles-no-coverage", 1),
        ("+ Coverage", "articles", 2),
    ]:
        click_button(page, label)
        page.wait_for_url(f"**model={model}&**")
        expect(
            page.locator('.picture :is([data-part="p_gen"], [data-part="coverage"])')
        ).to_have_count(part_count)


def test_occlusion_is_computed_on_request(visit, headlines):
    page = visit("attention", text=(text := "Dr. Chen announced the results."), step=3)
    click_button(page, "Measure by occlusion")
    expect(page.locator(".source h2")).to_contain_text("shaded by occlusion")
    occlusion_score = headlines.trace(text, occlusion=True).map("occlusion")[2][2]
    expect(page.locator(".by-position li").first).to_have_text(
        re.compile(f"announced.*{format_number(occlusion_score)}")
    )
