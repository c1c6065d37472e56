"""The page, the Share menu and the URL must always reflect the same view state."""

import re

import pytest
from playwright.sync_api import expect

from ptrgen import Trace
from ptrgen.data.examples import load_examples
from ptrgen.viz.charts.common import get_step_labels
from scripts.browser import find_menu_link, run_server, wait_for_page
from tests.browser.actions import (
    click_button,
    download_file,
    expect_step,
    expect_text,
    expect_words,
    get_visible_attention,
    locate_share_button,
    navigate_to,
    read_heatmap_cells,
    submit_text,
)

TEXT, OTHER_TEXT = "Dr. Chen announced the results.", "Okonkwo met the mayor of Tromsø."
DEFAULT_EXAMPLE = load_examples()[0]
APP_COMMAND = ["-m", "ptrgen", "app", "--port"]


def test_loss_page_exports_teacher_forced_trace(visit, tmp_path):
    click_button(page := visit("loss"), "Share")
    exported_trace = Trace.from_json(
        download_file(locate_share_button(page, "as a trace", "JSON"), tmp_path).read_bytes()
    )
    assert exported_trace.text == DEFAULT_EXAMPLE.reference
    page.goto(download_file(locate_share_button(page, "The player", "HTML"), tmp_path).as_uri())
    expect_words(page, exported_trace)


def test_full_heatmap_updates_for_teacher_forcing(visit, headlines):
    click_button(page := visit("attention"), "Teacher forcing")
    forced_trace = headlines.trace(DEFAULT_EXAMPLE.text, DEFAULT_EXAMPLE.reference)
    expect(page.locator('[aria-label^="Y-axis"] text')).to_have_text(get_step_labels(forced_trace))
    assert read_heatmap_cells(page) == get_visible_attention(forced_trace)


def test_open_share_menu_tracks_current_step(visit):
    click_button(page := visit(step=1), "Share")
    expect(page.get_by_text("Coverage at step 1")).to_be_visible()
    for _ in range(2):
        page.dispatch_event("body", "keydown", {"key": "ArrowRight"})
    expect(page.get_by_text("Coverage at step 3")).to_be_visible()
    expect(page.locator(".st-key-sharing code")).to_contain_text("step=3")


def test_back_button_restores_previous_view_state(visit, headlines):
    page = visit(step=4)
    navigate_to(page, "Loss")
    click_button(page, "Next step")
    page.wait_for_url("**step=5**")
    page.go_back()
    expect_words(page, headlines.trace(DEFAULT_EXAMPLE.text))
    expect_step(page, 4)


@pytest.mark.slow
def test_input_text_survives_server_restart(visit, headlines):
    """This also covers a long disconnection: in both cases the client's session is lost."""
    with run_server(APP_COMMAND) as first_server:
        page = visit(base_url=first_server.address, text=TEXT)
        submit_text(page, "Text", OTHER_TEXT)
        page.wait_for_url("**Okonkwo**")
        session = page.evaluate("ptrgenAddress.session")
    with run_server(APP_COMMAND, port=int(first_server.address.rpartition(":")[2])):
        is_restored = "old => ptrgenAddress.session !== old && !ptrgenAddress.replaced"
        page.wait_for_function(is_restored, arg=session, timeout=90_000)
        submit_text(page, "Reference", "Okonkwo")
        expect_words(page, headlines.trace(OTHER_TEXT))
        expect(page).to_have_url(re.compile("text=Okonkwo.*reference=Okonkwo"))
        expect_text(page, OTHER_TEXT)
        page.goto("about:blank")


def test_inputs_survive_reload_navigation_and_new_tab(visit):
    page = visit("vocabulary", text=TEXT)
    submit_text(page, "Words to look up", "zorp")
    page.wait_for_url("**look_up=zorp**")
    navigate_to(page, "Calculator")
    submit_text(page, "p_gen", "0")
    expect(page.get_by_role("row", name="total")).to_contain_text("1.0001.000")
    page.wait_for_url("**hand_p_gen=0**")
    page.reload()
    expect(page.get_by_role("textbox", name="p_gen")).to_have_value("0")
    with page.context.expect_page() as new_tab_info:
        find_menu_link(page, "Vocabulary").click(button="middle")
    expect(new_tab_info.value.get_by_role("textbox", name="Words to look up")).to_have_value("zorp")
    expect_text(new_tab_info.value, TEXT)


@pytest.mark.parametrize("selector", ["a[data-testid=stTopNavLink]", "[data-testid=stHeaderLogo]"])
def test_start_link_and_logo_leave_root_step_through_link(visit, selector):
    page = visit("", text=TEXT)
    expect(page.get_by_role("textbox", name="Reference")).to_be_visible()
    page.locator(selector).first.click()
    expect(page.locator(".st-key-start")).to_be_visible()
    expect_text(page, TEXT)
    page.go_back()
    expect(page.get_by_role("textbox", name="Reference")).to_be_visible()


def test_phone_menu_closes_after_navigation_and_input_menus_share_a_row(visit, page):
    page.set_viewport_size({"width": 390, "height": 800})
    visit("loss").get_by_test_id("stExpandSidebarButton").click()
    link = page.get_by_test_id("stSidebarNavLink").filter(has_text="Network")
    link.click()
    expect(page.locator("h1")).to_contain_text("network")
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
    menus = page.locator(".st-key-menus button").filter(visible=True)
    expect(menus).to_have_count(4)
    assert len({round(menu.bounding_box()["y"]) for menu in menus.all()}) == 1


def test_lesson_card_state_is_separate_from_explore_state(visit):
    page = visit(text=OTHER_TEXT)
    navigate_to(page, "Lessons")
    page.reload()
    wait_for_page(page)
    navigate_to(page, "Step through")
    expect_text(page, OTHER_TEXT)

    click_button(page := visit("lessons", lesson="loss", card=2), "Share")
    expect(page.locator(".st-key-sharing code")).to_be_visible()
    expect(page.locator(".st-key-sharing").get_by_role("button", name="HTML")).to_have_count(0)
    page.keyboard.press("Escape")
    click_button(page, "At most p_gen")
    loss = page.locator(".costs tr[aria-current] .cost").inner_text()
    expect(page.locator(".answer")).to_contain_text(f"a loss of {loss}")
    page.locator(".costs tbody tr").last.click()
    page.wait_for_url("**card_view**")
    page.reload()
    expect(page.locator(".answer")).to_be_visible()
    expect(page.locator(".costs tr[aria-current] .word")).to_have_text("<eos>")


def test_projector_hides_all_output_after_what_if(visit):
    page = visit("attention", text=TEXT, step=4)
    page.locator(".source .token").first.click()
    expect(page.locator(".changes")).to_be_visible()
    navigate_to(page, "Projector")
    expect(page.locator(".player")).to_have_attribute("data-step", "0")
    expect(page.locator(".written .word").filter(visible=True)).to_have_count(0)
