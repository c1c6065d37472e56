"""Per-session view state, and its synchronization with the browser's URL."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import streamlit as st

from ptrgen.core import migrations
from ptrgen.core.errors import InputError
from ptrgen.core.paths import APP_ROOT
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS
from ptrgen.server import history, links
from ptrgen.server.cached_model import CachedModel, progress_callback
from ptrgen.server.config import get_server_config
from ptrgen.server.page_state import PageState
from ptrgen.server.screen import Screen, reset_page_state
from ptrgen.server.view_state import ViewState
from ptrgen.ui import components, escaped_text, models

_PROGRESS_DELAY_SECONDS = 0.3


def get_view() -> ViewState:
    return st.session_state.view


def set_view(state: ViewState) -> None:
    st.session_state.view = state


def get_page_state() -> PageState:
    return get_view().page


def set_page_state(**changes: object) -> None:
    set_view(get_view().with_page_state(**changes))


def bind_page_state(name: str, default: object = None) -> dict[str, Any]:
    """Return the arguments that bind a widget to the `PageState` field `name`.

    The widget shows `default` while that field is None.
    """
    value = getattr(get_page_state(), name)
    st.session_state[name] = default if value is None else value
    return {"key": name, "on_change": lambda: set_page_state(**{name: st.session_state[name]})}


def get_page_name() -> str:
    return st.session_state.page


def get_current_model() -> CachedModel:
    return models.get_model(get_view().model).select(get_view().recording)


def build_screen(state: ViewState | None = None) -> Screen:
    """Return the current page's screen for `state`, by default the session's view."""
    state, page_name = state or get_view(), get_page_name()
    model = models.get_model(state.model)
    if page_name == "checkpoints":
        model = history.select_checkpoint(model, state.page.checkpoint)
    with _show_progress():
        screen = Screen.from_state(
            state, page_name, models.get_shared_models() | {state.model: model}
        )
    if state is get_view() and state.step is not None:  # a shorter output lowers the step
        set_view(replace(state, step=screen.step))
    return screen


@contextmanager
def _show_progress() -> Iterator[None]:
    """Show the progress of occlusion or reliance, once it has taken a noticeable time."""
    progress_bar, visible_from = st.empty(), time.monotonic() + _PROGRESS_DELAY_SECONDS

    def on_progress(fraction: float) -> None:
        if time.monotonic() >= visible_from:
            progress_bar.progress(fraction, "Hiding each part of the source in turn")

    with progress_callback.set(on_progress):
        yield
    progress_bar.empty()


def queue_warning(message: str) -> None:
    """Queue `message` for the top of the page, since a widget callback cannot render."""
    st.session_state.setdefault("warnings", []).append(message)


def render_warnings() -> None:
    for message in st.session_state.pop("warnings", []):
        escaped_text.render_alert(message)


def enter_page(page_name: str) -> None:
    """Initialize or update the view state at the start of the page `page_name`.

    The query parameters are read on a session's first run, and after Back or Forward navigation
    (the menu changes pages without a query). At all other times Streamlit's copy of them is stale.
    """
    previous_page, st.session_state.page = st.session_state.get("page"), page_name
    if previous_page is None or (previous_page != page_name and st.query_params):
        _restore_from_link(st.query_params.to_dict())
    elif previous_page != page_name:
        set_view(reset_page_state(get_view(), page_name))
    if (
        get_view().model not in models.get_shared_models()
        and get_view().model not in models.get_saved_models()
    ):  # deleted
        set_view(get_view().with_model(next(iter(models.get_shared_models()))))


def apply_run_example(state: ViewState) -> ViewState:
    """Replace an example's text with the first validation pair of the model's run, if any."""
    pairs = history.read_examples(models.get_model(state.model))
    return state.with_pair(*pairs[0]) if pairs and state.reference_is_borrowed else state


def open_in_step_through(state: ViewState) -> None:
    """Set the view to `state` and switch to the Step through page."""
    set_view(state)
    switch_page("step_through")


def switch_page(page_name: str) -> None:
    """Switch to the page `page_name` without resetting any view state."""
    st.session_state.page = page_name
    st.switch_page(APP_ROOT / "pages" / f"{page_name}.py")


def try_apply_options(state: ViewState, changes: Mapping[str, object] | None) -> ViewState:
    """Return `state` with `changes` applied to its what-ifs and search settings.

    If the model rejects the new options, queue a warning and return `state` unchanged.
    """
    try:
        changed = state.with_options(changes)
        if changed.options.affects_output or changed.options.watch:
            # Skip occlusion here: the page runs it with a progress bar.
            options = changed.options.model_copy(update={"occlusion": False})
            cached_model = models.get_model(state.model).select(state.recording)
            cached_model.trace(state.text, options=options)
    except InputError as error:
        queue_warning(str(error))
        return state
    return changed


def sync_url(key: str) -> None:
    """Write the view state to the URL.

    The browser also keeps the query, and sends it back if the server has lost this session.
    """

    def on_restore() -> None:
        _restore_from_link(links.parse_query(str(st.session_state[key].restore)))
        st.rerun()

    key = f"unseen-address-{key}"
    query = links.encode_state(get_view(), get_page_name())
    data = {
        "query": query,
        "fits": len(query) <= links.MAX_QUERY_LENGTH,
        "page": get_page_name(),
        "session": st.session_state.setdefault("session_id", secrets.token_hex(8)),
    }
    components.mount_component("address", key, data, on_restore_change=on_restore)


def _restore_from_link(link: Mapping[str, str]) -> None:
    if get_page_name() == "lessons":
        link = migrations.migrate_lesson_link(link)
    state, errors = links.decode_state(
        link, models.get_available_models(), has_host_model=bool(get_server_config().models)
    )
    for message in errors:
        queue_warning(message)
    if "text" not in link:
        state = apply_run_example(state)
    set_view(try_apply_options(replace(state, options=DEFAULT_RUN_OPTIONS), dict(state.options)))
    st.session_state.step_is_linked = "step" in link
