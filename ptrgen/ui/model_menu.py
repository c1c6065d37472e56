"""The model menu: user-supplied models, the bundled tasks, the recordings, and more models."""

import streamlit as st

from ptrgen.core.paths import RECORDED_MODELS
from ptrgen.data.examples import load_model_families
from ptrgen.ui import escaped_text, models, session


@st.fragment
def render_model_menu() -> None:
    """Render the popover. Its content is built only while it is open."""
    if st.session_state.pop("model_was_picked", False):
        st.session_state.model = False
    current_model = session.get_view().model
    label = f"Model: {escaped_text.escape_markdown(current_model)}"
    popover = st.popover(label, key="model", on_change="rerun")
    if not popover.open:
        return
    available = models.get_available_models()
    recordings = {name: "a few texts; no download" for name in available if name in RECORDED_MODELS}
    user_models = {
        name: ""
        for name, model in available.items()
        if not model.bundled and name not in recordings
    }
    other_families = [family for family in load_model_families() if not family.task]
    with popover, st.container(gap="xxsmall", key="model-menu"):
        if user_models:
            _render_model_group("Your own models", user_models)
        for family in load_model_families():
            if family.task:
                _render_model_group(family.purpose, family.models)
        _render_model_group("Recordings of Transformers, which have no pointer", recordings)
        is_selected = any(current_model in family.models for family in other_families)
        with st.expander("More models", expanded=is_selected):
            for family in other_families:
                _render_model_group(family.purpose, family.models)


def _render_model_group(purpose: str, descriptions: dict[str, str]) -> None:
    escaped_text.render_note(purpose)
    with st.container(horizontal=True, gap="xxsmall"):
        for name, description in descriptions.items():
            _render_model_button(name, description)


def _render_model_button(name: str, description: str) -> None:
    view = session.get_view()
    label = f"**{escaped_text.escape_markdown(name)}**" + (
        f"  \n{description}" if description else ""
    )
    if not st.button(
        label, key=f"pick-{name}", type="primary" if name == view.model else "secondary"
    ):
        return
    session.set_view(session.apply_run_example(view.with_model_and_example(name)))
    st.session_state.model_was_picked = True
    st.rerun()
