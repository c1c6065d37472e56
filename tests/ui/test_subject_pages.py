"""The Attention, Switch, Vocabulary and Loss pages."""

import pytest

from ptrgen.analysis.formatting import format_number
from ptrgen.core.paths import RECORDED_MODELS
from ptrgen.core.run_options import RunOptions
from tests.ui.actions import click_button, get_view, read_alerts, read_html, read_player_data

TEXT = "Dr. Chen announced the results."


def read_reference_steps(app):
    return read_player_data(app)["runs"]["fed"]["steps"]


def test_loss_scores_own_output_without_reference(open_page, headlines):
    app = open_page("loss", text=TEXT)
    expected = [step.token for step in headlines.trace(TEXT).steps]
    assert [step["token"] for step in read_reference_steps(app)] == expected
    assert (read_alerts(app), get_view(app).reference) == ("", "")


@pytest.mark.parametrize("text", [TEXT, "A quokka met Dr. Chen."])
def test_loss_offers_references_that_a_new_text_clears(open_page, headlines, text):
    app = click_button(open_page("loss", text=text), "Its output with a word that it cannot write")
    assert sum(step["miss"] for step in read_reference_steps(app)) == 1
    assert get_view(click_button(app, "Its own output")).reference == headlines.trace(text).text
    assert get_view(app.text_input(key="text").set_value("Zorp won.").run()).reference == ""


def test_attention_draws_occlusion_of_both_runs(open_page):
    what_if = '{"hide": [1], "occlusion": true}'
    app = open_page("attention", text=TEXT, map="occlusion", what_if=what_if)
    assert read_alerts(app) == ""
    assert [len(column.get("vega_lite_chart")) for column in app.columns] == [1, 1]


def test_lookup_explains_special_tokens(open_page):
    app = open_page("vocabulary", text=TEXT, look_up="<eos> <pad> aardvark")
    assert read_html(app, "ptrgen-table").endswith(
        "<eos> 3 – generated, to end the output <pad> 0 – never written "
        "aardvark <unk> 1 – never written"
    )


@pytest.mark.parametrize(
    ("page_name", "solution"),
    [
        ("attention", {"what_if": '{"hide": [0]}'}),
        ("switch", {"text": "Arsenal beat Tottenham 3-1.", "what_if": '{"p_gen": 1}'}),
        ("vocabulary", {"what_if": '{"vocab_size": 4}'}),
        ("loss", {"reference": "Zyxtron Labs to open factory in Ljubljana"}),
    ],
)
def test_challenge_is_checked_against_run(open_page, page_name, solution):
    assert "Not yet." in read_html(open_page(page_name, model="headlines"), "ptrgen-challenge")
    app = open_page(page_name, model="headlines", **solution)
    assert "Solved." in read_html(app, "ptrgen-challenge")


def test_switch_sets_reliance_beside_p_gen_and_copy_share(open_page, headlines):
    app = open_page("switch", text=TEXT)
    expected_rows = (
        " ".join([step.text, *map(format_number, (step.p_gen, step.copy_share, step.reliance))])
        for step in headlines.trace(TEXT, reliance=True).words
    )
    assert read_html(app, "ptrgen-table").endswith(" ".join(expected_rows))
    assert "On 30 bundled texts, reliance and the copy share are on the same side" in read_html(app)
    assert get_view(app).options == RunOptions()


def test_survey_mode_is_page_state(open_page):
    app = open_page("switch", text=TEXT, survey="fed")
    forced_summary = read_html(app, "ptrgen-text")
    app.segmented_control(key="survey").set_value("free").run()
    assert get_view(app).page.survey == "free"
    assert read_html(app, "ptrgen-text") != forced_summary


def test_solving_a_challenge_is_announced_once(open_page):
    app = open_page("loss", model="news")
    app.text_input(key="reference").set_value("Zyxtron to open new factory in Ljubljana").run()
    assert [toast.value for toast in app.toast] == ["You solved this page's challenge."]
    assert not app.run().toast


@pytest.mark.parametrize("model", RECORDED_MODELS)
@pytest.mark.parametrize("page_name", ["attention", "switch", "vocabulary"])
def test_recording_has_player_but_no_inputs_or_challenge(open_page, page_name, model):
    app = open_page(page_name, model=model, recording=2)
    assert read_player_data(app)["model"] == model
    assert (list(app.text_input), read_alerts(app), read_html(app, "ptrgen-challenge")) == (
        [],
        "",
        "",
    )


@pytest.mark.parametrize("page_name", ["attention", "switch", "vocabulary", "loss", "network"])
def test_page_renders_beside_the_offer_of_another_model(open_page, page_name):
    app = open_page(page_name, model="titles-no-coverage", text="Zorp won.")
    assert "Use news" in [button.label for button in app.button]
    assert not app.exception
