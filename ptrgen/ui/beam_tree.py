"""The beam search tree below the player."""

import streamlit as st

from ptrgen.core.trace import Trace
from ptrgen.ui import escaped_text, figures


def render_beam_tree(trace: Trace) -> None:
    """Render every step at a width that fits its labels. A narrower screen scrolls sideways."""
    from ptrgen.viz.charts.beam_tree import plot_beam_tree  # Plotly would delay the first render

    figure = plot_beam_tree(trace)
    step_count = 1 + max(node.step for node in trace.beam_tree)
    figure.update_layout(dragmode=False, xaxis={"range": [0, step_count + 0.6], "fixedrange": True})
    st.html(
        "<style>.st-key-figure-beam-tree { overflow-x: auto; }"
        f".st-key-beam-tree {{ min-width: {figure.layout.meta['width']}px; }}</style>"
    )
    escaped_text.render_note(
        "Each column holds one step's hypotheses, the most probable at the top."
    )
    figures.render_plotly_chart(figure, "beam-tree")
