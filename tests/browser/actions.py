"""Playwright actions, locators and assertions shared by the browser tests."""

import re

from playwright.sync_api import expect
from pytest import approx

from ptrgen.analysis.formatting import format_number
from scripts.browser import find_menu_link, wait_for_page


def submit_text(page, label, text):
    textbox = page.get_by_role("textbox", name=label)
    textbox.fill(text)
    textbox.press("Enter")


def expect_step(page, step_number):
    expect(page.locator(".counter")).to_have_text(re.compile(f"^Step {step_number} of"))


def expect_what_if(page, original, changed):
    """Assert that the diff shows both traces and that the player shows `changed`."""
    for line, trace in enumerate([original, changed]):
        items = page.locator(".changes .items").nth(line)
        expect(items.locator(".word")).to_have_text([step.text for step in trace.steps])
        probabilities = [format_number(step.probability) for step in trace.steps]
        expect(items.locator("small")).to_have_text(probabilities)
    expect(page.locator(".written .word")).to_have_text([step.text for step in changed.steps])
    assert (page.locator(".changes :is(ins, del)").count() > 0) == (original.text != changed.text)


def read_rows(page, selector):
    return page.locator(selector).evaluate_all(
        "rows => rows.map(row => [...row.children].map(cell => cell.textContent))"
    )


def parse_displayed_number(text):
    """Parse a number rounded to two decimals into an `approx` with the matching tolerance."""
    return approx(float(text.replace("−", "-")), abs=0.0051)


def read_heatmap_cells(container):
    """Return the opacity of each heatmap cell in `container`, keyed by (step, source position)."""
    marks = container.locator('.mark-rect path[aria-label*="attention"]')
    expect(marks.first).to_be_attached()
    cells = marks.evaluate_all("all => all.map(m => [m.ariaLabel, m.getAttribute('opacity') ?? 1])")

    def parse_index(axis, label):
        return int(re.search(rf"{axis}: (\d+)", label)[1]) - 1

    return {
        (parse_index("step", label), parse_index("source", label)): float(o) for label, o in cells
    }


def get_visible_attention(trace):
    cells = ((t, i, w) for t, step in enumerate(trace.steps) for i, w in enumerate(step.attention))
    return approx({(t, i): weight for t, i, weight in cells if weight >= 0.004}, abs=1e-4)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def download_file(button, output_directory):
    with button.page.expect_download() as download_info:
        button.click()
    download_info.value.save_as(path := output_directory / download_info.value.suggested_filename)
    return path


def navigate_to(page, name):
    """Open page `name` through the navigation menu."""
    title = page.locator("h1").inner_text()
    find_menu_link(page, name).click()
    expect(page.locator("h1")).not_to_have_text(title)
    wait_for_page(page)


def upload_checkpoint(page, *files):
    form = page.get_by_test_id("stForm")
    with page.expect_response(re.compile("upload_file")):
        form.locator("input[type=file]").set_input_files(files)
    expect(form.get_by_text(files[-1].name[:3]).first).to_be_visible()
    form.get_by_role("button", name="Open", exact=True).click()


def locate_field(page, name):
    return page.locator(f'dt:text-is("{name}") + dd')


def locate_share_button(page, title, label):
    row = page.locator(".st-key-sharing [data-testid=stHorizontalBlock]").filter(has_text=title)
    return row.first.get_by_role("button", name=label)


def expect_words(page, trace):
    expect(page.locator(".written .word")).to_have_text([step.text for step in trace.steps])


def expect_text(page, text):
    expect(page.get_by_role("textbox", name="Text", exact=True)).to_have_value(text)
