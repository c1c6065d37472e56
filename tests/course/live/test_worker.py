"""The worker's requests, with the real torch."""

import json

import pytest

import ptrgen
from ptrgen.course.live import worker
from ptrgen.course.live.pattern_translation import translate_pattern
from ptrgen.data.examples import list_examples
from ptrgen.server.links import parse_query

QUERY = "page=step_through&model=headlines&text=Zorp+won+the+race."


def send_request(**request):
    return json.loads(worker.handle_request(json.dumps(request), lambda _: None))


def request_page(query, *actions):
    return send_request(kind="page", query=query, actions=actions)


def test_link_reproduces_page_after_actions():
    actions = [{"text": "Qux left."}, {"reference": "Qux leaves"}, {"changes": {"beam": 2}}]
    response = request_page(QUERY, *actions)
    assert response["screen"]["player"]["beam"] == 2
    assert (response["screen"]["text"], response["controls"]["reference"]) == (
        "Qux left.",
        "Qux leaves",
    )
    assert request_page(response["query"]) == response


def test_example_is_selected_by_its_listed_index():
    index, title = request_page(QUERY)["controls"]["examples"][1]
    example = next(e for e in list_examples("headlines") if e.title == title)
    assert request_page(QUERY, {"example": index})["screen"]["text"] == example.text


def test_rejected_what_if_keeps_previous_state():
    response = request_page(QUERY, {"changes": {"hide": [99]}})
    assert response["screen"]["messages"] == [
        "Cannot hide position 99: valid positions are 0 to 4."
    ]
    assert response["screen"]["player"] == request_page(QUERY)["screen"]["player"]


def test_oversized_text_gives_message_of_app():
    with pytest.raises(ptrgen.InputError) as error_info:
        ptrgen.load("headlines").trace(text := "a " * 5000)
    screen = request_page(QUERY, {"text": text})["screen"]
    assert (screen["messages"], screen["text"]) == ([str(error_info.value)], text)


def test_invalid_link_opens_start_page_with_messages():
    response = request_page("page=train&model=nobody&text=Hi")
    assert response["page"] == "start"
    assert [message[:17] for message in response["screen"]["messages"]] == [
        "There is no model",
        "There is no page ",
    ]


def test_cursor_is_written_to_link():
    cursor = {"step": 1, "run": "free", "map": "attention"}
    assert (
        parse_query(send_request(kind="link", query=QUERY, cursor=cursor)["query"])["step"] == "2"
    )


def test_absent_model_is_requested(monkeypatch):
    monkeypatch.setattr(worker, "list_bundled_models", dict)
    monkeypatch.setattr(worker, "get_models", worker.get_models.__wrapped__)
    assert request_page(QUERY) == {"kind": "missing_model", "model": "headlines"}


def test_untranslatable_pattern_fails_at_build_time():
    with pytest.raises(ValueError, match=r"Cannot translate \\b"):
        translate_pattern(r"\bword")
