"""The reader's position in the lessons, stored in `ViewState.page`.

Each card has its own view state. Only the reader's changes to it are stored, so an edited card
opens with its new initial state and the reader's own text is never overwritten. Answers are stored
in the browser.
"""

import hashlib
from dataclasses import replace

from ptrgen.data.examples import get_stage_models
from ptrgen.server import links
from ptrgen.server.view_state import ViewState

_HASHED_OPTIONS = (
    "hide", "p_gen", "p_gen_step", "p_gen_at", "hard", "unknown", "vocab_size", "start",
    "heads_off", "beam", "min_length", "max_length", "no_repeat_ngram", "truncate", "watch",
    "occlusion",
)  # fmt: skip


def navigate_to_card(state: ViewState, lesson: str, card: int = 0) -> ViewState:
    return state.with_page_state(lesson=lesson, card=card, card_view=None)


def restore_card_view(state: ViewState, initial_state: ViewState) -> ViewState:
    """Return the card's `initial_state` with the reader's stored changes applied."""
    stored = state.page.card_view
    # Version 1 links identify the card by model and text instead of a fingerprint.
    is_same_run = (
        stored.get("model") == initial_state.model and stored.get("text") == initial_state.text
    )
    if stored.get("of") != _compute_fingerprint(initial_state) and not is_same_run:
        return initial_state
    if stored.get("stage") in get_stage_models(initial_state.model).values():
        initial_state = replace(initial_state, model=stored["stage"])
    return links.apply_state_diff(initial_state, stored, errors=[])


def with_card_view(
    state: ViewState, initial_state: ViewState, current_state: ViewState
) -> ViewState:
    state_diff = links.encode_state_diff(current_state, initial_state)
    if current_state.model != initial_state.model:
        state_diff["stage"] = current_state.model
    if state_diff:
        state_diff["of"] = _compute_fingerprint(initial_state)
    return state.with_page_state(card_view=state_diff)


def _compute_fingerprint(state: ViewState) -> str:
    """Hash a card's initial `state`. Stored links hold the hash, so its input must not change."""
    options = ", ".join(f"{name}={getattr(state.options, name)!r}" for name in _HASHED_OPTIONS)
    text = (
        f"ViewState(model={state.model!r}, text={state.text!r}, reference={state.reference!r}, "
        f"reference_is_borrowed=True, run={state.run!r}, step={state.step}, map={state.map!r}, "
        f"options=RunOptions({options}), recording={state.recording}, choices={{}})"
    )
    return hashlib.sha256(text.encode()).hexdigest()[:8]
