"""The menu of search settings. Each setting defaults to the model's value."""

import streamlit as st

from ptrgen.core.run_options import SEARCH_SETTING_RANGES, SearchSettings
from ptrgen.ui import escaped_text, session

_LABELS = {
    "beam": "Beam (1 is greedy search)",
    "min_length": "Minimum length",
    "max_length": "Maximum length",
    "no_repeat_ngram": "Block repeated n-grams of this length (0 is off)",
    "truncate": "Truncate the source to this many tokens (0 is off)",
}


@st.fragment
def render_search_menu() -> None:
    """Render the popover. Its content needs the loaded model, so it is built only while open."""
    if st.session_state.pop("search_was_set", False):
        st.session_state.search = False
    popover = st.popover("Decoding", key="search", on_change="rerun")
    if not popover.open:
        return
    view, engine = session.get_view(), session.get_current_model().model.engine
    requested: SearchSettings | dict[str, int] | None = None
    with popover:
        program_defaults = engine.origin.program_search
        if program_defaults and st.button(
            f"Use the defaults of {engine.origin.architecture}: {program_defaults}"
        ):
            requested = program_defaults
        with st.form(f"search-{view.model}-{hash(view.options)}", border=False):
            escaped_text.render_note(f"The model's own: {engine.search}.")
            form_values = {}
            for name in SEARCH_SETTING_RANGES:
                default, value = getattr(engine.search, name), getattr(view.options, name)
                form_values[name] = st.number_input(
                    _LABELS[name], *SEARCH_SETTING_RANGES[name], default if value is None else value
                )
            with st.container(horizontal=True):
                if st.form_submit_button("Run", type="primary"):
                    requested = form_values
                if st.form_submit_button("Use the model's own"):
                    requested = engine.search
    if requested:
        model_defaults, values = dict(engine.search), dict(requested)
        changes = {
            name: None if values[name] == model_defaults[name] else values[name]
            for name in SEARCH_SETTING_RANGES
        }
        session.set_view(session.try_apply_options(view, changes))
        st.session_state.search_was_set = True
        st.rerun()
