from ptrgen.data.examples import get_default_example, list_tasks
from ptrgen.server.start_screen import apply_start_request, build_start_payload
from ptrgen.server.view_state import ViewState

STATE = ViewState("headlines", "Okonkwo won.", step=2)


def test_task_request_loads_its_example_unless_it_has_a_text():
    model = list_tasks()["Summary"]
    state = apply_start_request(STATE, {"task": model})
    assert (state.model, state.text, state.step) == (model, get_default_example(model).text, None)
    assert apply_start_request(STATE, {"task": model, "text": "Draft"}).text == "Draft"


def test_invalid_request_changes_nothing():
    assert apply_start_request(STATE, {"task": ["../model"], "text": 3}) == STATE


def test_payload_without_screen_keeps_text_and_message():
    payload = build_start_payload(STATE, None, ["Too long."])
    assert (payload["text"], payload["messages"]) == (STATE.text, ["Too long."])
    assert payload["is_editable"] and payload["player"] is None
