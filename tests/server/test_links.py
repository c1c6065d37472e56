"""Links that earlier releases made must keep opening their views. The queries here are literal."""

from dataclasses import replace

import pytest

from ptrgen.core.run_options import RunOptions
from ptrgen.course import progress
from ptrgen.server import links
from ptrgen.server.page_state import PageState
from ptrgen.server.view_state import ViewState

MODEL_IDS = ["news", "headlines", "titles"]


def decode_query(query, **arguments):
    state, errors = links.decode_state(links.parse_query(query), MODEL_IDS, **arguments)
    assert errors == []
    return state


def test_released_link_restores_every_run_field():
    query = (
        "model=titles&text=Zo%C3%AB+%26+Zorp+sat&reference=Zorp&borrowed=1&recording=2&step=3"
        "&run=fed&map=occlusion"
        "&what_if=%7B%22hide%22%3A%5B1%5D%2C%22beam%22%3A4%2C%22occlusion%22%3Atrue%7D"
    )
    options = RunOptions(hide=(1,), beam=4, occlusion=True)
    expected = ViewState(
        "titles", "Zoë & Zorp sat", "Zorp", True, "fed", 2, "occlusion", options, 1
    )
    assert decode_query(query) == expected
    assert links.encode_state(expected, "attention") == query


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        ("switch", "survey=fed", {"survey": "fed"}),
        (
            "vocabulary",
            "second_text=A+b&look_up=&in_pieces=Zorp",
            {"second_text": "A b", "look_up": "", "in_pieces": "Zorp"},
        ),
        (
            "compare",
            "compare=news%2Ftitles&findings=bundled",
            {"compare": ("news", "titles"), "findings": "bundled"},
        ),
        ("compare", "compare=", {"compare": ()}),
        (
            "checkpoints",
            "section=data&checkpoint=50&data=pairs&columns=title%09body+text&versus=news",
            {"section": "data", "checkpoint": "50", "data": "pairs", "versus": "news"}
            | {"columns": ("title", "body text")},
        ),
        (
            "train",
            "training=pointer%3DFalse%26words%3D50",
            {"training": {"pointer": "False", "words": "50"}},
        ),
        (
            "calculator",
            "hand_text=a+b&hand_p_gen=0",
            {"calculator": {"hand_p_gen": "0", "hand_text": "a b"}},
        ),
        ("lessons", "lesson=ids&card=1", {"lesson": "ids", "card": 0}),
    ],
)
def test_released_link_restores_page_state(page, query, expected):
    state = decode_query(query)
    assert state.page == PageState(**expected)
    assert links.encode_shared_state(state, page).startswith(query)


@pytest.mark.parametrize(
    ("fingerprint", "card"),
    [
        ("86abfe6a", ViewState("headlines", 'Zoë\'s "cat" sat', "Zoë", True, "fed", 1)),
        (
            "f0384724",
            ViewState(
                "flan-t5-small-recorded", "a b", "", True, "free", 0, "layer 2, head 3",
                RunOptions(
                    heads_off=((1, 2),), p_gen=0.5, p_gen_at=((1, 0.25),), unknown=("a",), beam=2,
                    watch="b", occlusion=True,
                ),
                2,
            ),
        ),
    ],
)  # fmt: skip
def test_released_card_view_matches_its_card(fingerprint, card):
    state = decode_query(
        "lesson=ids&card=2&card_view=step%3D4%26what_if%3D%257B%2522hide%2522%253A%255B0%255D%257D"
        f"%26of%3D{fingerprint}"
    )
    expected = replace(card, step=3, options=RunOptions(hide=(0,)))
    assert progress.restore_card_view(state, card) == expected


@pytest.mark.parametrize(
    ("query", "has_host_model", "expected"),
    [
        ("", False, "news"),
        ("step=2", False, "news"),
        ("text=Zorp+sat", False, "headlines"),
        ("text=Zorp+sat", True, "news"),
        ("text=Zorp+sat&model=titles", False, "titles"),
    ],
)
def test_link_with_text_and_no_model_means_headlines(query, has_host_model, expected):
    assert decode_query(query, has_host_model=has_host_model).model == expected


def test_invalid_page_parameter_is_reported_and_others_apply():
    params = links.parse_query("section=nowhere&card=0&survey=fed&calculator=x")
    state, errors = links.decode_state(params, MODEL_IDS)
    assert state.page == PageState(survey="fed")
    assert errors == [
        "The link's card, '0', is not an integer from 1 to 9999.",
        "The link's section, 'nowhere', is invalid.",
    ]
