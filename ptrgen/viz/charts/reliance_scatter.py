"""A scatter plot of reliance against the copy share."""

from collections.abc import Iterable

import altair as alt
import pandas as pd

from ptrgen.core.trace import Trace
from ptrgen.viz.charts.common import COPY, NEUTRAL


def plot_reliance_agreement(traces: Iterable[Trace]) -> alt.LayerChart:
    """Plot each output token that its source holds. Full agreement is the diagonal."""
    rows = [
        (step.text, step.copy_share, step.reliance)
        for trace in traces
        for step in trace.words
        if step.token in trace.source
    ]
    x = alt.X("copy_share:Q", title="copy share").scale(domain=[0, 1]).axis(tickCount=5)
    y = alt.Y("reliance:Q", title="reliance").scale(domain=[0, 1]).axis(tickCount=5)
    diagonal = (
        alt.Chart(pd.DataFrame({"copy_share": [0, 1], "reliance": [0, 1]}))
        .mark_line(color=NEUTRAL, strokeDash=[4, 4])
        .encode(x, y)
    )
    shares = [alt.Tooltip(f"{name}:Q", format=".2f") for name in ("copy_share", "reliance")]
    dots = (
        alt.Chart(pd.DataFrame(rows, columns=["word", "copy_share", "reliance"]))
        .mark_point(filled=True, size=38, opacity=0.6, color=COPY)
        .encode(x, y, tooltip=["word:N", *shares])
    )
    return alt.LayerChart(
        layer=[diagonal, dots], height=290, title="Output words that the source holds"
    )
