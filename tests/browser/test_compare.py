"""Comparing models on an uploaded data set, from a finding to its exports."""

import re

import pandas as pd
from playwright.sync_api import expect
from pytest import approx

import ptrgen
from ptrgen.analysis.formatting import encode_csv
from ptrgen.data.examples import load_survey_pairs
from scripts.browser import wait_for_page
from tests.browser.actions import click_button, download_file


def test_uploaded_pairs_are_compared_and_a_clicked_row_opens(visit, tmp_path):
    names, pairs = ["headlines", "headlines-no-pointer"], load_survey_pairs()[:30]
    comparison = ptrgen.compare_models(names, pairs)
    (path := tmp_path / "mine.csv").write_bytes(encode_csv([("source", "target"), *pairs]))
    page = visit("compare", compare="/".join(names), compare_on="data")
    page.locator(".st-key-data-row input[type=file]").set_input_files(path)
    expect(page.get_by_text(str(comparison.findings[0]))).to_be_visible()
    wait_for_page(page)
    table = pd.read_csv(download_file(page.get_by_role("button", name="Table as CSV"), tmp_path))
    assert table["bleu"].tolist() == approx(comparison.scores["bleu"].tolist())

    click_button(page, "Examples of 1")
    first_index, second_index = comparison.findings[0].examples[:2]
    expect(page.get_by_role("heading", name=f"Example {first_index} ")).to_be_visible()
    wait_for_page(page)
    expect(page.get_by_test_id("data-grid-canvas")).to_contain_text("reference")
    page.get_by_test_id("stDataFrame").click(position={"x": 250, "y": 88})  # the second row
    expect(page.get_by_role("heading", name=f"Example {second_index} ")).to_be_visible()
    expect(page).to_have_url(re.compile(f"example={second_index}&"))
    page.reload()
    expect(page.get_by_role("heading", name=f"Example {second_index} ")).to_be_visible()
    pdf_button = page.locator(".st-key-all-maps").get_by_role("button", name="PDF")
    assert download_file(pdf_button, tmp_path).read_bytes().startswith(b"%PDF")
