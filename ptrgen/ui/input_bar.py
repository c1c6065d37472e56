"""The input bar of a page: text, reference, examples, model, search settings and Share."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ptrgen.data.examples import (
    find_example,
    find_model_family,
    list_examples,
    suggest_model,
)
from ptrgen.server import history, links
from ptrgen.server.screen import Screen
from ptrgen.ui import escaped_text, model_menu, models, run_status, search_menu, session, sharing

_MAX_SINGLE_LINE_LENGTH = 160  # characters
_MAX_LABEL_LENGTH = 60
_MAX_RUN_EXAMPLES = 12


def render_input_bar(
    title: str,
    subtitle: str | None = None,
    single_model: bool = True,
    get_screen: Callable[[], Screen] | None = session.build_screen,
) -> None:
    """Render the page title and the input widgets.

    With `subtitle=None`, the subtitle describes the current example. `get_screen` returns what the
    Share menu exports.
    """
    view = session.get_view()
    is_live = not single_model or not session.get_current_model().recordings
    if subtitle is None:
        subtitle = ""
        if example := find_example(view.text, view.model):
            subtitle = f"{example.shows} {example.in_the_app}".strip()
    escaped_text.render_title(title, subtitle)

    st.session_state.update(text=view.text, reference=view.reference)
    alignment = "top" if is_live else "center"
    with st.container(horizontal=True, gap="xsmall", key="inputs", vertical_alignment=alignment):  # type: ignore[arg-type]
        if is_live:
            _render_text_inputs()
        else:
            escaped_text.render_paragraph(
                "This is a recording of one run. New text and what-ifs need the model."
            )
            _render_recording_selector()
        with st.container(horizontal=True, gap="xsmall", key="menus", width="content"):
            if is_live:
                _render_examples_menu()
            if single_model:
                model_menu.render_model_menu()
            if single_model and is_live:
                search_menu.render_search_menu()
            sharing.render_share_menu(session.get_view, get_screen)

    with st.container(gap="xsmall"):  # a stable element index avoids remounting the player
        session.render_warnings()
        run_status.render_run_status()
        if is_live and (suggested_model := suggest_model(view.model, view.text)):
            _render_model_suggestion(suggested_model)
        if len(links.encode_state(view, session.get_page_name())) > links.MAX_QUERY_LENGTH:
            escaped_text.render_note(
                "This text is too long for a link. Share has the player as an HTML file."
            )


def render_page_title(title: str, subtitle: str) -> None:
    """Render the title and pending warnings of a page that has no input bar."""
    escaped_text.render_title(title, subtitle)
    session.render_warnings()


def _render_text_inputs() -> None:
    def on_text_change() -> None:
        session.set_view(session.get_view().with_text(st.session_state.text))

    def on_reference_change() -> None:
        session.set_view(session.get_view().with_reference(st.session_state.reference))

    model = session.get_current_model()
    # A prompt may have several lines, such as documents and a question.
    is_prompt = (
        not (model.bundled or model.recordings) and model.model.engine.capabilities.is_decoder_only
    )
    text_hint = (
        "Type a prompt and press Ctrl+Enter" if is_prompt else "Type any text and press Enter"
    )
    fields = (
        ("Text", text_hint, on_text_change),
        ("Reference", "What should it write?", on_reference_change),
    )
    for label, placeholder, on_change in fields:
        widget_arguments: dict[str, Any] = {
            "key": label.lower(),
            "placeholder": placeholder,
            "on_change": on_change,
        }
        # Prefer text_input, which submits on Enter as new users expect; long text needs text_area.
        value = st.session_state[label.lower()]
        if len(value) > _MAX_SINGLE_LINE_LENGTH or "\n" in value or (label == "Text" and is_prompt):
            st.text_area(label, height=68, label_visibility="collapsed", **widget_arguments)
        else:
            st.text_input(label, label_visibility="collapsed", **widget_arguments)


def _render_recording_selector() -> None:
    def on_change() -> None:
        session.set_view(session.get_view().with_recording(st.session_state.recording - 1))

    if (recording_count := len(models.get_model(session.get_view().model).recordings)) > 1:
        st.session_state.recording = min(session.get_view().recording + 1, recording_count)
        label = f"Recording (1 to {recording_count:,})"
        st.number_input(label, 1, recording_count, key="recording", on_change=on_change, width=160)


def _render_examples_menu() -> None:
    """Render the Examples menu: a run's own validation pairs, or else bundled examples."""
    view = session.get_view()
    run_pairs = history.read_examples(session.get_current_model())[:_MAX_RUN_EXAMPLES]
    examples = list_examples(view.model)
    labels = [escaped_text.escape_markdown(source[:_MAX_LABEL_LENGTH]) for source, _ in run_pairs]

    def on_select() -> None:
        index, view = st.session_state.example, session.get_view()
        if run_pairs:
            session.set_view(view.with_pair(*run_pairs[index]))
        else:  # a model without a family stays selected
            model = examples[index].model if find_model_family(view.model) else view.model
            session.set_view(view.with_example(examples[index], model))

    labels = labels or [example.title for example in examples]
    st.menu_button(
        "Examples",
        range(len(labels)),
        format_func=labels.__getitem__,
        key="example",
        on_click=on_select,
    )


def _render_model_suggestion(suggested_model: str) -> None:
    view = session.get_view()
    current_family, suggested_family = (
        find_model_family(view.model),
        find_model_family(suggested_model),
    )
    if current_family and suggested_family and view.text.strip():
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="offer"):
            escaped_text.render_note(
                f"The model “{view.model}” is for {current_family.takes}, "
                f"and “{suggested_model}” for {suggested_family.takes}."
            )
            suggested_view = view.with_model(suggested_model).with_page_state(compare=None)
            st.button(
                f"Use {suggested_model}",
                size="small",
                on_click=session.set_view,
                args=(suggested_view,),
            )
