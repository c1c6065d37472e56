"""Pages that show an article must match the Python API."""

from playwright.sync_api import expect
from pytest import approx, fixture

import ptrgen
from ptrgen.analysis.output_errors import group_phrases_by_error
from ptrgen.analysis.sentences import aggregate_by_sentence, segment_output
from ptrgen.data.examples import load_article_pairs
from tests.browser.actions import click_button, expect_text, expect_words, read_rows

ARTICLE, _ = load_article_pairs()[0]


@fixture(scope="module")
def trace():
    return ptrgen.load("articles", "cpu").trace(ARTICLE)


def test_source_prose_marks_truncation_point(visit, trace):
    page = visit(model="articles", text=ARTICLE, step=len(trace.words))
    expect_words(page, trace)
    source = page.locator(".tokens.prose")
    expect(source.locator(".stopped")).to_have_count(1)
    unread = ARTICLE[trace.source_spans[-1][1] :]
    assert source.locator(".unread").text_content().split() == unread.split()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_sentence_heatmap_matches_api_and_expands_to_words(visit, trace):
    page = visit("attention", model="articles", text=ARTICLE)
    cells = page.locator(".by-sentence .cell")
    shares = [share for row in aggregate_by_sentence(trace) for share in row]
    expect(cells).to_have_count(len(shares))
    rendered = cells.evaluate_all("all => all.map(cell => +cell.style.getPropertyValue('--share'))")
    assert rendered == approx(shares, abs=1e-3)
    cells.nth(len(aggregate_by_sentence(trace)[0]) + 2).click()
    expect(page.locator(".detail .note")).to_have_text("Sentence 2 against source sentence 3")


def test_origins_panel_marks_copied_source_segments(visit, trace):
    origins = visit("attention", model="articles", text=ARTICLE).locator(".origins")
    all_segments = [segment for parts in segment_output(trace) for segment in parts]
    used_positions = sorted({i for segment in all_segments for i in segment.positions or ()})
    expect(origins.locator(".prose .used")).to_have_text(
        [trace.source_text[i] for i in used_positions]
    )
    expect(origins.locator("ol .jump")).to_have_count(
        sum(segment.is_jump for segment in all_segments)
    )


def test_compare_page_shows_three_paper_variants(visit):
    page = visit("compare", model="articles", text=ARTICLE)
    names = ["articles-no-pointer", "articles-no-coverage", "articles"]
    models = [ptrgen.load(name, "cpu") for name in names]
    expect(page.locator(".ptrgen-words")).to_have_count(3, timeout=30_000)
    for words, model in zip(page.locator(".ptrgen-words").all(), models, strict=True):
        for phrase, _ in group_phrases_by_error(model.trace(ARTICLE)):
            expect(words).to_contain_text(phrase.strip())
    expect(page.get_by_text("paper's ROUGE-1")).to_be_attached()
    scores = models[-1].card.scores["valid.jsonl"]
    rouge_scores = f"{scores['rouge1']:.2f}", f"{scores['rouge2']:.2f}"
    assert ["articles", *rouge_scores, "39.53", "17.28"] in read_rows(page, "tr")


def test_suggested_model_button_switches_model_and_keeps_text(visit, trace):
    page = visit(model="news", text=ARTICLE)
    click_button(page, "Use articles")
    expect_words(page, trace)
    expect_text(page, ARTICLE)


def test_sentence_detail_shows_labels_without_scrolling(visit):
    detail = visit(model="articles", text=ARTICLE).locator(".detail")
    expect(detail.locator(".labels")).to_be_visible()
    assert detail.evaluate("box => box.scrollHeight <= box.clientHeight")
