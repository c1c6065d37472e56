"""View state without a browser: after any actions, the player, exports and links agree."""

import json
import re
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from ptrgen import InputError
from ptrgen.analysis import tables
from ptrgen.core.run_options import RunOptions
from ptrgen.course import progress
from ptrgen.data.examples import load_examples
from ptrgen.server import links
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.page_state import PageState
from ptrgen.server.pages import PAGES
from ptrgen.server.screen import Screen, reset_page_state
from ptrgen.server.view_state import ViewState
from ptrgen.viz.charts.heatmap import plot_attention_bands
from ptrgen.viz.player import standalone
from ptrgen.viz.player.payload import build_payload
from tests.support import make_scripted_model, make_tiny_model

MODELS = {
    "tiny": CachedModel("tiny", lambda: make_tiny_model(seed=9)),
    "no-pointer": CachedModel("no-pointer", lambda: make_tiny_model(pointer=False)),
    "news": CachedModel("news", make_tiny_model),  # the Start page compares these two
    "news-no-pointer": CachedModel("news-no-pointer", lambda: make_tiny_model(pointer=False)),
    "two": CachedModel(
        "two",
        lambda: make_scripted_model({None: {"cat": 0.6, "<eos>": 0.4}}, None, 0.9, [0.1, 0.2, 0.7]),
    ),
}
PLAYER_PAGES = [name for name, page in PAGES.items() if page.panels]
INITIAL_STATE = ViewState("tiny", "zorp met blick", "zorp sat")

texts = st.sampled_from(["zorp met blick", "the & cat", "Ünï41 %\n+"])
what_ifs = st.sampled_from(
    [None, {"hide": [0]}, {"beam": 2}, {"min_length": 3}, {"watch": "sat"},
     {"p_gen_at": [[1, 0.5]]}, {"start": ["cat"]}, {"unknown": ["met"]}, {"no_repeat_ngram": 1}]
)  # fmt: skip
cursors = st.fixed_dictionaries(
    {
        "step": st.integers(0, 9),
        "run": st.sampled_from(["free", "fed"]),
        "map": st.sampled_from(["attention", "copy_attention"]),
    }
)
actions = st.one_of(
    st.tuples(st.just("page"), st.sampled_from(PLAYER_PAGES)),
    st.tuples(st.just("with_text"), texts),
    st.tuples(st.just("with_reference"), st.sampled_from(["", "the cat", "quux"])),
    st.tuples(st.just("with_model"), st.sampled_from(list(MODELS))),
    st.tuples(st.just("with_options"), what_ifs),
    st.tuples(st.just("row"), texts),
    st.tuples(st.just("move"), cursors),
    st.tuples(st.just("choose"), st.sampled_from([{"checkpoint": "5"}, {"look_up": "a&b=c"}])),
)


def apply_action(state, page, action, value):
    match action:
        case "page":
            return reset_page_state(state, value), value
        case "row":
            return state.with_pair(value, "the mat"), page
        case "move":
            return Screen.from_state(state, page, MODELS).apply_cursor(value), page
        case "choose":
            return state.with_page_state(**value), page
    changed = getattr(state, action)(value)
    try:
        Screen.from_state(changed, page, MODELS)
    except InputError:  # invalid options leave the state unchanged, as in the app
        return state, page
    return changed, page


def get_displayed_values(view, cursor):
    """Return the output tokens and the row of map weights that the player displays at `cursor`."""
    steps = view["runs"]["fed" if view["only_fed"] else cursor["run"]]["steps"]
    return [step["text"] for step in steps], steps[cursor["step"]]["maps"][cursor["map"]]


@settings(max_examples=60)
@given(st.lists(actions, max_size=8))
def test_player_charts_exports_and_links_agree_after_any_actions(action_sequence):
    state, page = INITIAL_STATE, "step_through"
    for action, value in action_sequence:
        state, page = apply_action(state, page, action, value)
        screen = Screen.from_state(state, page, MODELS)
        words, weights = displayed = get_displayed_values(
            build_payload(screen.runs, screen.panels), screen.cursor
        )

        exported = json.loads(
            re.search(
                r'id="data">(.*?)</script>', standalone.render_document(screen.runs, screen.cursor)
            )[1]
        )
        assert get_displayed_values(exported["player"], exported["cursor"]) == displayed
        table = tables.build_attention_table(screen.trace, screen.map)
        assert table.word.tolist() == words
        assert [round(w, 5) for w in table.iloc[screen.step, 2:]] == weights

        assert links.decode_state(links.parse_query(links.encode_state(state, page)), MODELS) == (
            state,
            [],
        )
        shared, _ = links.decode_state(
            links.parse_query(links.encode_shared_state(state, page)), MODELS
        )
        restored = Screen.from_state(shared, page, MODELS)
        assert (restored.trace, restored.cursor) == (screen.trace, screen.cursor)
    screen = Screen.from_state(state, page, MODELS)
    (band,) = plot_attention_bands(screen.trace, 50, screen.map)
    labels = band.to_dict()["layer"][1]["encoding"]["y"]["scale"]["domain"]
    assert [label[5:].lstrip("*") for label in labels] == [s.text for s in screen.trace.steps]


def test_loss_page_forces_reference_run_without_storing_it():
    screen = Screen.from_state(INITIAL_STATE, "loss", MODELS)
    assert screen.trace.mode == "reference"
    updated_state = screen.apply_cursor(screen.cursor | {"step": 1})
    assert Screen.from_state(updated_state, "attention", MODELS).trace.mode == "greedy"


def test_paired_reference_is_cleared_on_text_change_after_reload():
    for pair in [
        ("a row", "its reference"),
        (load_examples()[0].text, load_examples()[0].reference),
    ]:
        state, _ = links.decode_state(
            links.parse_query(links.encode_state(INITIAL_STATE.with_pair(*pair), "loss")), MODELS
        )
        assert state.with_text("new").reference == ""
    assert INITIAL_STATE.with_text("new").reference == "zorp sat"


def test_projector_resets_to_first_step():
    state = reset_page_state(
        replace(INITIAL_STATE, step=4).with_options({"hide": [0]}), "projector"
    )
    assert Screen.from_state(state, "projector", MODELS).step == 0


def test_card_view_survives_link_round_trip_until_card_is_edited():
    card = ViewState("no-pointer", "the cat", step=1)
    moved = replace(card, step=3, options=RunOptions(hide=(0,)))
    state = progress.with_card_view(progress.navigate_to_card(INITIAL_STATE, "ids", 1), card, moved)
    state, _ = links.decode_state(links.parse_query(links.encode_state(state, "lessons")), MODELS)
    assert progress.restore_card_view(state, card) == moved
    assert progress.restore_card_view(state, edited := replace(card, step=2)) == edited
    assert replace(state, page=PageState()) == INITIAL_STATE
    assert "zorp" not in links.encode_shared_state(state, "lessons")
