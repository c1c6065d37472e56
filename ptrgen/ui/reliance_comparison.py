"""The Switch page's comparison of reliance, a measurement, with p_gen and the copy share."""

from collections.abc import Sequence

import streamlit as st

from ptrgen.analysis.formatting import format_number
from ptrgen.analysis.reliance import compute_reliance_agreement
from ptrgen.core.trace import COPY_SHARE_THRESHOLD, Trace
from ptrgen.ui import escaped_text, figures
from ptrgen.viz.charts.reliance_scatter import plot_reliance_agreement


def render_reliance_comparison(trace: Trace, survey_traces: Sequence[Trace]) -> None:
    """Tabulate `trace`. Measure the agreement on `survey_traces`, or on `trace` if empty."""
    escaped_text.render_heading(
        "Could we tell without a switch?",
        "A Transformer has none, so its copying has to be measured.",
    )
    escaped_text.render_paragraph(
        f"A {trace.unit}'s reliance is the share of its probability that it loses when the source "
        "positions that hold it are hidden. It is 0 if the source lacks it."
    )
    table_column, chart_column = st.columns(2, gap="large")
    with table_column:
        rows = [
            (step.text, *map(_format_share, (step.p_gen, step.copy_share, step.reliance)))
            for step in trace.words
        ]
        figures.render_table([trace.unit, "p_gen", "copy share", "reliance"], rows, "reliance")
    traces = survey_traces or [trace]
    if not (agreement := compute_reliance_agreement(traces)).token_count:
        return
    with chart_column:
        figures.render_altair_chart(plot_reliance_agreement(traces), "reliance-agreement")
    scope = f"{len(survey_traces)} bundled texts" if survey_traces else "this text"
    sentences = [
        f"On {scope}, reliance and the copy share are on the same side of {COPY_SHARE_THRESHOLD} "
        f"for {agreement.same_side_share:.0%} of the {agreement.token_count} output {trace.unit}s "
        f"that the source holds. They differ by {agreement.mean_difference:.2f} on average."
    ]
    if agreement.correlation is not None:
        sentences.append(f"Their correlation is {agreement.correlation:.2f}.")
    sentences.append("The generator reads the source too, so a generated word can also rely on it.")
    escaped_text.render_paragraph(" ".join(sentences))


def _format_share(share: float | None) -> str:
    return "–" if share is None else format_number(share)
