"""Page state and links, through the real pages but without a browser."""

from ptrgen.core.run_options import RunOptions
from ptrgen.data.examples import list_examples
from tests.ui.actions import get_view, navigate_to, read_alerts, read_html, read_player_data

TEXT = "Dr. Chen announced the results."


def test_text_and_page_state_survive_navigation(open_page):
    app = open_page("vocabulary", text=TEXT)
    app.text_input(key="look_up").set_value("zorp").run()
    navigate_to(app, "network")
    navigate_to(app, "vocabulary")
    assert [app.text_input(key=key).value for key in ("text", "look_up")] == [TEXT, "zorp"]


def test_example_keeps_search_settings_and_drops_what_ifs(open_page):
    app = open_page("network", text=TEXT, what_if='{"beam": 2, "hide": [0]}')
    examples = list_examples("headlines")
    example = next(e for e in examples if e.model == "headlines-no-pointer")
    view = get_view(app.menu_button(key="example").click(examples.index(example)).run())
    assert (view.model, view.text) == (example.model, example.text)
    assert view.options == RunOptions(beam=2)


def test_step_beyond_shortened_output_is_lowered(open_page):
    app = open_page("network", text=TEXT, step=5, what_if='{"max_length": 2}')
    assert get_view(app).step == 1
    assert read_alerts(app) == "The link is for step 5, but this run ends at 2."


def test_invalid_link_part_is_reported_and_rest_opens(open_page):
    app = open_page("network", model="nothing", text=TEXT, what_if='{"beam": 99}')
    assert "There is no model 'nothing' here, so this is headlines." in read_alerts(app)
    assert "beam is 99" in read_alerts(app)
    assert (get_view(app).text, get_view(app).options) == (TEXT, RunOptions())


def test_long_text_suggests_html_export_instead_of_link(open_page):
    app = open_page("switch", model="headlines-no-pointer")
    app.text_input(key="text").set_value("Ljubljanaaaaaa " * 600).run()
    assert "Share has the player as an HTML file" in read_html(app)


def test_checkpoint_applies_only_to_checkpoints_page(open_page):
    app = open_page("checkpoints", text=TEXT, section="training", checkpoint=10, step=5)
    assert (read_player_data(app)["model"]) == "step-000010"
    assert read_player_data(navigate_to(app, "network"))["model"] == "headlines"


def test_model_menu_lists_older_families_under_more_models(open_page):
    app = open_page("network", model="articles")
    app.session_state.model = True
    (expander,) = app.run().expander
    assert expander.label == "More models"
    assert {button.key for button in expander.button} == {
        f"pick-{name}"
        for name in ("headlines", "headlines-no-pointer", "titles", "titles-no-coverage")
    }
    view = get_view(app.button(key="pick-titles").click().run())
    assert (view.model, view.text) == ("titles", list_examples("titles")[0].text)


def test_step_through_draws_beam_tree(open_page):
    assert len(open_page("step_through", text=TEXT, what_if='{"beam": 2}').get("plotly_chart")) == 1
