"""The Share menu: exports the current view as a link, an HTML player, figures and tables."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.server import links
from ptrgen.server.pages import PAGES
from ptrgen.server.screen import Screen
from ptrgen.server.view_state import ViewState
from ptrgen.ui import escaped_text, figures, models, session
from ptrgen.viz.player import standalone

if TYPE_CHECKING:
    import pandas as pd


@st.fragment
def render_share_menu(
    get_view: Callable[[], ViewState], get_screen: Callable[[], Screen | None] | None
) -> None:
    """Render the popover. Its content is built only while open, for the player's current step."""
    popover = st.popover("Share", key="share", on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(gap="xsmall", key="sharing"):
        _render_link(get_view())
        try:
            if get_screen and (screen := get_screen()):
                _render_downloads(screen)
        except InputError as error:
            escaped_text.render_alert(str(error))


def _render_link(view: ViewState) -> None:
    if (
        len(query := links.encode_shared_state(view, session.get_page_name()))
        > links.MAX_QUERY_LENGTH
    ):
        escaped_text.render_note("This text is too long for a link. The HTML file holds all of it.")
        return
    if PAGES[session.get_page_name()].shows_text and view.model not in models.get_shared_models():
        escaped_text.render_note("Only you have this model, so for others the link opens another.")
    st.code(f"{st.context.url}?{query}", language=None, wrap_lines=False)


def _render_downloads(screen: Screen) -> None:
    from ptrgen import plots
    from ptrgen.analysis import tables

    trace, step, teacher_forced = screen.trace, screen.step, screen.runs.fed
    with _create_row("The player, as one file that works offline"):
        build_html = partial(standalone.render_document, screen.runs, screen.cursor)
        figures.render_download_button("HTML", build_html, "player.html")
    with _create_row("Every number, as a trace"):
        figures.render_download_button("JSON", trace.to_json, "trace.json")

    step_number, name = step + 1, screen.map.replace("_", " ").capitalize()
    _render_figure_row(name, "attention", lambda: plots.attention(trace, name=screen.map))
    if not trace.attention_only and not trace.heads:
        _render_figure_row(
            f"The network at step {step_number}", "network", lambda: plots.network(trace, step)
        )
    if not trace.attention_only and trace.has_pointer:
        _render_figure_row(
            f"The flow at step {step_number}", "flow", lambda: plots.flow(trace, step)
        )
    if trace.beam_tree:
        _render_figure_row("The beam's tree", "beam-tree", lambda: plots.beam_tree(trace))
    if trace.has_pointer:
        _render_figure_row("p_gen at each step", "switch", lambda: plots.switch(trace))
    if not trace.attention_only:
        _render_figure_row(
            f"The best {trace.unit}s at step {step_number}",
            "mixture",
            lambda: plots.mixture(trace, step),
        )
    _render_figure_row(
        f"Coverage at step {step_number}", "coverage", lambda: plots.coverage(trace, step)
    )
    if teacher_forced:
        _render_figure_row("Loss on the reference", "loss", lambda: plots.loss(teacher_forced))
        _render_table_row(
            f"Each {trace.unit} of the reference",
            "loss",
            lambda: tables.build_steps_table(teacher_forced),
        )
    _render_table_row("Each step", "steps", lambda: tables.build_steps_table(trace))
    _render_table_row(
        f"{name} weights", "attention", lambda: tables.build_attention_table(trace, screen.map)
    )
    _render_table_row(
        "Extended vocabulary", "vocabulary", lambda: tables.build_vocabulary_table(trace)
    )


def _render_figure_row(title: str, name: str, build: Callable[[], object]) -> None:
    with _create_row(title):
        figures.render_image_buttons(build, name, key="menu")


def _render_table_row(title: str, name: str, build: Callable[[], pd.DataFrame]) -> None:
    with _create_row(title):
        figures.render_csv_button(build, name)


def _create_row(title: str) -> st.delta_generator.DeltaGenerator:
    row = st.container(horizontal=True, vertical_alignment="center", gap="xxsmall")
    with row:
        escaped_text.render_paragraph(title)
    return row
