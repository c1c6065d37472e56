"""The first screen's payload and its requests, for the app and the static site."""

from collections.abc import Sequence

from ptrgen.data.examples import find_model_family, get_default_example, list_tasks
from ptrgen.server.screen import Screen
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.schema import Json, StartPayload


def build_start_payload(
    state: ViewState, screen: Screen | None, messages: Sequence[str] = ()
) -> Json:
    """Build the payload. `screen` is None if `state` cannot be traced, and `messages` says why."""
    family = find_model_family(state.model)
    content = {
        "tasks": [{"label": label, "model": model} for label, model in list_tasks().items()],
        "task": (family and family.task) or None,
        "text": state.text,
        "is_editable": screen is None or screen.runs.live,
        "messages": messages,
        "player": screen and _build_player_payload(screen),
        "cursor": screen and screen.cursor,
        "autoplay": state.step is None,
    }
    return StartPayload.model_validate(content).model_dump()


def _build_player_payload(screen: Screen) -> Json:
    panels = ("source", "output") if screen.trace.attention_only else screen.panels
    return build_payload(screen.runs, panels, list_unavailable=False)


def apply_start_request(state: ViewState, request: Json) -> ViewState:
    """Apply the `task` and the `text` of a browser's `RunRequest`."""
    if (model := str(request.get("task"))) in list_tasks().values():
        example = get_default_example(model)
        state = state.with_model(model).with_pair(example.text, example.reference)
    text = request.get("text")
    return state.with_text(text) if isinstance(text, str) and text != state.text else state
