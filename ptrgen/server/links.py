"""Conversion between `ViewState` and URL query strings."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from pydantic import ValidationError

from ptrgen.core.errors import format_validation_error
from ptrgen.core.paths import UNNAMED_MODEL
from ptrgen.core.run_options import RunOptions
from ptrgen.data.examples import get_default_example, load_examples
from ptrgen.server.page_state import PageState
from ptrgen.server.pages import CALCULATOR_FIELDS, PAGES
from ptrgen.server.view_state import ViewState

MAX_QUERY_LENGTH = 8000  # characters; common proxies reject longer URLs

QueryParams = dict[str, str]


def parse_query(query: str) -> QueryParams:
    return dict(parse_qsl(query, keep_blank_values=True))


# (encode, decode) of the `PageState` fields that are not strings. A model id has no slash.
_CODECS: dict[str, tuple[Callable[[Any], str], Callable[[str], object]]] = {
    "compare": ("/".join, lambda value: tuple(dict.fromkeys(filter(None, value.split("/"))))),
    "runs": ("/".join, lambda value: tuple(filter(None, value.split("/")))),
    "columns": ("\t".join, lambda value: value.partition("\t")[::2]),
    "training": (urlencode, parse_query),
    "card_view": (urlencode, parse_query),
}


def encode_state(state: ViewState, page: str) -> str:
    """Encode all of `state` as a query string, so that a reload loses nothing."""
    params = _encode_page_state(state.page, PageState.model_fields) | _encode_run(state)
    # Without `own=1`, the text in a Lessons URL identifies a card, and a Start URL opens the
    # Step through page.
    return urlencode(
        params | {"own": "1"} if page in ("lessons", "start") else params, errors="replace"
    )


def encode_shared_state(state: ViewState, page: str) -> str:
    """Encode only the parts of `state` that `page` displays."""
    params = _encode_page_state(state.page, PAGES[page].state_fields)
    if page == "start":
        params["own"] = "1"
    return urlencode(
        params | _encode_run(state) if PAGES[page].shows_text else params, errors="replace"
    )


def _encode_page_state(page: PageState, field_names: Iterable[str]) -> QueryParams:
    params: QueryParams = {}
    for name, value in page.model_dump(include=set(field_names), exclude_defaults=True).items():
        if name == "calculator":
            params |= value
        elif name == "card":
            params[name] = str(value + 1)
        else:
            params[name] = _CODECS[name][0](value) if name in _CODECS else value
    return params


def _decode_page_state(params: Mapping[str, str], errors: list[str]) -> PageState:
    values: dict[str, Any] = {
        name: _CODECS[name][1](value) if name in _CODECS else value
        for name, value in params.items()
        if name in PageState.model_fields
    }
    if "card" in params:
        values["card"] = parse_index("card", params["card"], errors)
    calculator_keys = (f"hand_{name}" for name in CALCULATOR_FIELDS)
    values["calculator"] = {key: params[key] for key in calculator_keys if key in params}
    try:
        return PageState(**values)
    except ValidationError as error:
        for detail in error.errors():
            name = str(detail["loc"][0])
            errors.append(f"The link's {name}, {values.pop(name)[:20]!r}, is invalid.")
        return PageState(**values)


def _encode_run(state: ViewState) -> QueryParams:
    params = {"model": state.model, "text": state.text}
    if state.reference:
        params["reference"] = state.reference
    if state.reference_is_borrowed != _is_bundled_example(state.text, state.reference):
        params["borrowed"] = str(int(state.reference_is_borrowed))
    if state.recording:
        params["recording"] = str(state.recording + 1)
    return params | encode_state_diff(state, ViewState(state.model, state.text))


def encode_state_diff(state: ViewState, base: ViewState) -> QueryParams:
    """Encode the step, run, map and options in which `state` differs from `base`."""
    params = {}
    if state.step not in (None, base.step):
        params["step"] = str((state.step or 0) + 1)
    if state.run != base.run:
        params["run"] = state.run
    if state.map != base.map:
        params["map"] = state.map
    if state.options != base.options:
        params["what_if"] = state.options.model_dump_json(exclude_defaults=True)
    return params


def decode_state(
    params: Mapping[str, str], model_ids: Collection[str], has_host_model: bool = False
) -> tuple[ViewState, list[str]]:
    """Return the decoded state, and an error message for each invalid parameter.

    The default model is the first of `model_ids`. For a link with a text it is `UNNAMED_MODEL`,
    unless `has_host_model` says that the host selected the first with `--model`.
    """
    errors = []
    default_model = next(iter(model_ids))
    if "text" in params and not has_host_model and UNNAMED_MODEL in model_ids:
        default_model = UNNAMED_MODEL
    if (model := params.get("model", default_model)) not in model_ids:
        errors.append(f"There is no model {model[:60]!r} here, so this is {default_model}.")
        model = default_model
    if "text" in params:
        state = ViewState(model, params["text"])
    else:
        state = ViewState.from_example(get_default_example(model), model)
    reference = params.get("reference", state.reference)
    default_flag = str(int(_is_bundled_example(state.text, reference)))
    state = replace(
        state,
        reference=reference,
        reference_is_borrowed=params.get("borrowed", default_flag) == "1",
        recording=parse_index("recording", params.get("recording", "1"), errors) or 0,
        page=_decode_page_state(params, errors),
    )
    return apply_state_diff(state, params, errors), errors


def apply_state_diff(base: ViewState, params: Mapping[str, str], errors: list[str]) -> ViewState:
    """Apply the output of `encode_state_diff` to `base`, appending any messages to `errors`."""
    state = replace(base, map=params.get("map", base.map))
    if "step" in params:
        state = replace(state, step=parse_index("step", params["step"], errors))
    match params.get("run", base.run):
        case "free" | "fed" as run:
            state = replace(state, run=run)
        case invalid_run:
            errors.append(f"The link's run, {invalid_run[:20]!r}, is neither free nor fed.")
    if "what_if" in params:
        try:
            state = replace(state, options=RunOptions.model_validate_json(params["what_if"]))
        except ValidationError as error:
            errors.append(f"The link's what-if is invalid: {format_validation_error(error)}")
    return state


def parse_index(name: str, value: str, errors: list[str]) -> int | None:
    """Convert the one-based `value` of parameter `name` to a zero-based index.

    If it is invalid, append a message to `errors` and return None.
    """
    if re.fullmatch(r"[1-9][0-9]{0,3}", value):
        return int(value) - 1
    errors.append(f"The link's {name}, {value[:20]!r}, is not an integer from 1 to 9999.")
    return None


def _is_bundled_example(text: str, reference: str) -> bool:
    return any((e.text, e.reference) == (text, reference) for e in load_examples())
