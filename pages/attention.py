"""The Attention page: attention weights, coverage and occlusion."""

from dataclasses import replace

import streamlit as st

from ptrgen.analysis.challenges import check_lost_name
from ptrgen.analysis.sentences import is_article
from ptrgen.core.run_options import RunOptions
from ptrgen.server.screen import Screen
from ptrgen.ui import challenge, escaped_text, figures, input_bar, player, session, shell


def render_heatmaps(screen: Screen) -> None:
    """Render the heatmap of the selected map, beside that of the run without what-ifs."""
    traces = {"Every step": screen.trace}
    if original := screen.original:
        if screen.map not in original.map_names:  # the original run has no occlusion map
            state = replace(screen.state, options=RunOptions(occlusion=True))
            original = session.build_screen(state).trace
        traces = {"Original": original, "What if": screen.trace}
    subtitle = f"a row for each step, a column for each source {screen.trace.unit}"
    subtitle += "; a star marks what is out of vocabulary" if screen.trace.oov_words else ""
    for index, (column, title) in enumerate(zip(st.columns(len(traces)), traces, strict=True)):
        with column:
            escaped_text.render_heading(title, "" if index else subtitle)
            figures.render_heatmap(traces[title], screen.map, index, column_count=len(traces))


with shell.page_context("attention"):
    input_bar.render_input_bar(
        "Where does it look?",
        "At each step, attention spreads a total of 1 over what the model reads.",
    )
    runs = (screen := session.build_screen()).runs
    if is_article(screen.trace):  # too large to draw word by word
        player.render_player(replace(screen, panels=["heatmap", *screen.panels]))
    elif screen.trace.heads:  # the head grid comes first, and selects the map
        player.render_player(screen)
        render_heatmaps(screen)
    else:
        render_heatmaps(screen)
        player.render_player(screen)
    if runs.live:
        challenge.render_challenge(check_lost_name(runs.free, runs.original and runs.original.free))
