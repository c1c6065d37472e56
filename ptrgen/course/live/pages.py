"""The app's pages on the live site. All of a page's state is in its link."""

from collections.abc import Mapping
from urllib.parse import urlencode

from ptrgen.core.errors import InputError
from ptrgen.core.run_options import SEARCH_SETTING_RANGES, SearchOptions
from ptrgen.course.calculator_inputs import DEFAULT_INPUTS
from ptrgen.course.calculator_payload import build_calculator_payload
from ptrgen.course.live.payloads import (
    LinkRequest,
    LinkResponse,
    PageAction,
    PageControls,
    PageRequest,
    PageResponse,
    SearchField,
)
from ptrgen.data.examples import list_examples, load_examples, load_model_families
from ptrgen.server import links
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.screen import Screen
from ptrgen.server.start_screen import apply_start_request, build_start_payload
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player.schema import StartPayload

PAGE_NAMES = (
    "start", "network", "step_through", "attention", "switch", "vocabulary", "loss", "calculator",
)  # fmt: skip

Models = Mapping[str, CachedModel]


def build_page(request: PageRequest, models: Models) -> PageResponse:
    """Apply the request's actions in order, and build the page of the resulting state."""
    page, state, messages = _decode_query(request.query, models)
    for action in request.actions:
        page = action.get("page", page)
        try:
            state = _apply_action(state, action, page, models)
        except InputError as error:
            messages.append(str(error))
    response = PageResponse(query=_encode_query(page, state), page=page)
    if page == "calculator":
        inputs = DEFAULT_INPUTS.apply_link_params(state.page.calculator)
        response.calculator = build_calculator_payload(inputs)
        return response
    screen = None
    try:
        screen = Screen.from_state(state, page, models)
        messages += filter(None, [screen.runs.reference_error])
    except InputError as error:
        messages.append(str(error))
    payload = build_start_payload(state, screen, list(dict.fromkeys(messages)))
    payload["autoplay"] &= page == "start"
    response.screen = StartPayload.model_validate(payload)
    response.controls = _build_controls(state, models[state.model])
    return response


def build_link(request: LinkRequest, models: Models) -> LinkResponse:
    page, state, _ = _decode_query(request.query, models)
    state = _apply_action(state, {"cursor": request.cursor}, page, models)
    return LinkResponse(query=_encode_query(page, state))


def _decode_query(query: str, models: Models) -> tuple[str, ViewState, list[str]]:
    """Return the page's name, the view state, and a message for each invalid parameter."""
    params = links.parse_query(query)
    state, messages = links.decode_state(params, models)
    if (page := params.get("page", "start")) not in PAGE_NAMES:
        messages.append(f"There is no page {page[:60]!r} on this site.")
        page = "start"
    return page, state, messages


def _encode_query(page: str, state: ViewState) -> str:
    return f"{urlencode({'page': page})}&{links.encode_state(state, page='')}"


def _apply_action(state: ViewState, action: PageAction, page: str, models: Models) -> ViewState:
    """Raises `InputError` if the model rejects the action's `changes`."""
    if "cursor" in action:
        state = Screen.from_state(state, page, models).apply_cursor(dict(action["cursor"]))
    state = apply_start_request(state, dict(action))
    if "example" in action:
        example = load_examples()[action["example"]]
        state = state.with_example(example, example.model)
    if "model" in action:
        state = state.with_model_and_example(action["model"])
    if action.get("reference", state.reference) != state.reference:
        state = state.with_reference(action["reference"])
    if "calculator_fields" in action:
        edits = DEFAULT_INPUTS.encode_edits(action["calculator_fields"])
        state = state.with_page_state(calculator=edits)
    if "changes" in action:
        state = state.with_options(action["changes"])
        models[state.model].trace(state.text, options=state.options)
    return state


def _build_controls(state: ViewState, model: CachedModel) -> PageControls:
    defaults = model.model.engine.search
    return PageControls(
        model=state.model,
        models={
            name: description
            for family in load_model_families()
            for name, description in family.models.items()
        },
        examples=[(load_examples().index(e), e.title) for e in list_examples(state.model)],
        reference=state.reference,
        search_fields=[
            SearchField(
                name=name,
                description=SearchOptions.model_fields[name].description or "",
                minimum=minimum,
                maximum=maximum,
                default=getattr(defaults, name),
                value=getattr(state.options, name),
            )
            for name, (minimum, maximum) in SEARCH_SETTING_RANGES.items()
        ],
    )
