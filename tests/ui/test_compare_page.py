"""The Compare page and the data set report agree with the Python API."""

import ptrgen
from ptrgen.data.examples import load_survey_pairs
from tests.ui.actions import click_button, get_view, read_alerts, read_html

MODELS = "headlines/headlines-no-pointer"


def test_finding_opens_its_examples_token_by_token(open_page):
    comparison = ptrgen.compare_models(MODELS.split("/"), load_survey_pairs())
    app = open_page("compare", compare=MODELS, compare_on="data")
    assert f"1. {comparison.findings[0]}" in read_html(app)
    assert comparison.intervals["headlines-no-pointer", "bleu"].format(".1f") in read_html(app)

    click_button(app, "Examples of 1")
    indices = comparison.findings[0].examples
    assert app.dataframe[0].value["text"].tolist() == comparison.examples["text"][indices].tolist()
    app.number_input[0].set_value(2)
    click_button(app, "Open this row")
    assert get_view(app).page.example == indices[1]
    step = comparison.trace_example(indices[1])[0].steps[0]
    assert f"{step.text} {step.loss:.2f} {step.p_gen:.2f}" in read_html(app, "ptrgen-table")

    for section, text in [("gap", "by source length"), ("curves", "does not hold the curves")]:
        assert text in read_html(app.segmented_control("compare_section").set_value(section).run())


def test_link_with_stale_indices_or_one_model_is_handled(open_page):
    query = {"compare_on": "data", "compare_section": "examples", "finding": 99, "example": -5}
    assert "token by token" in read_html(open_page("compare", compare=MODELS, **query))
    assert "two or more" in read_alerts(open_page("compare", compare="headlines", **query))


def test_marks_are_counted_in_words(open_page):
    text = "Zorp Blick met Quux."
    unk_count = ptrgen.load("headlines-no-pointer").decode([text])[0].count("<unk>")
    assert unk_count > 1
    assert f"nknown: {unk_count}" in read_html(open_page("compare", compare=MODELS, text=text))


def test_dataset_report_follows_search_settings(open_page, headlines):
    app = open_page(
        "checkpoints", model="headlines", section="data", what_if='{"beam":4,"max_length":3}'
    )
    expected = headlines.evaluate(load_survey_pairs(), beam=4, max_length=3)
    assert f"ROUGE-1 {expected.rouge1:.1f}" in read_html(app)
    row = app.dataframe[0].value.iloc[0]
    view = get_view(click_button(app, "Open this row"))
    assert headlines.source.trace(view.text, None, view.options).text == row["output"]


def test_versus_link_opens_the_comparison(open_page):
    app = open_page("checkpoints", model="headlines", section="data", versus="headlines-no-pointer")
    assert "headlines minus headlines-no-pointer" in read_html(app)
