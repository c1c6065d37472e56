"""Static bar charts of the player's switch, mixture, loss and coverage panels."""

import json
from collections.abc import Sequence

import altair as alt

from ptrgen.analysis.formatting import format_number
from ptrgen.core.errors import InputError
from ptrgen.core.trace import TOP_K, Trace
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.viz.charts.altair_figure import LayerFigure
from ptrgen.viz.charts.common import (
    COPY,
    GENERATE,
    MISS,
    NEUTRAL,
    SourceRange,
    check_step,
    check_width,
    format_axis_title,
    get_source_labels,
    get_step_labels,
    mark_oov,
    resolve_source_range,
    sanitize_label,
)

_ROW_HEIGHT, _DEFAULT_PLOT_WIDTH, _LABEL_WIDTH = 24, 360, 90
_MIXTURE_SERIES = ["generated", "copied"]


def plot_switch(trace: Trace, *, width: float | None = None) -> LayerFigure:
    """Plot p_gen at every step."""
    if not trace.has_pointer:
        raise InputError(f"{trace.model} has no pointer, so it has no switch to draw.")
    shares = [(step.p_gen or 0, step.p_copy or 0) for step in trace.steps]
    notes = [f"{p_gen:.2f}" for p_gen, _ in shares]
    titles = "the switch", "output"
    return _plot_stacked_bars(
        get_step_labels(trace), shares, notes, ["p_gen", "1 − p_gen"], titles, width
    )


def plot_mixture(trace: Trace, step: int, *, width: float | None = None) -> LayerFigure:
    """Plot the generated and copied probability of the top candidates at `step` (0-based)."""
    check_step(trace, step)
    trace_step = trace.full.steps[step]
    top_candidates = [
        w for rank, w in enumerate(trace_step.candidates) if rank < TOP_K or w.id == trace_step.id
    ]
    shares = [(w.generated, w.copied) for w in top_candidates]
    notes = [
        format_number(w.probability) + (", blocked" if w.blocked else "") for w in top_candidates
    ]
    words = [mark_oov(w.text, w.id >= trace.full.vocab_size) for w in top_candidates]
    return _plot_stacked_bars(
        words, shares, notes, _MIXTURE_SERIES, (f"P(word) at step {step + 1}", "word"), width
    )


def plot_loss(trace: Trace, *, width: float | None = None) -> LayerFigure:
    """Plot the loss and the kind of each target token."""
    rows = [
        {
            "row": t,
            "end": step.loss or 0,
            "kind": "miss" if step.miss else TARGET_KIND_LABELS[step.kind],
            "note": ("impossible" if step.loss is None else format_number(step.loss))
            + f"  {TARGET_KIND_LABELS[step.kind]}{', a miss' if step.miss else ''}",
        }
        for t, step in enumerate(trace.full.steps)
    ]
    kinds = [*TARGET_KIND_LABELS.values(), "miss"]
    base = _build_base_chart(rows, get_step_labels(trace), "target").encode(
        alt.X("end:Q", title="loss")
    )
    colours = alt.Scale(domain=kinds, range=[NEUTRAL, GENERATE, COPY, MISS, MISS])
    bars = base.mark_bar().encode(alt.Color("kind:N", scale=colours, legend=None))
    return _build_figure(bars, base, [str(row["note"]) for row in rows], width)


def plot_coverage(
    trace: Trace, step: int, *, width: float | None = None, source: SourceRange = None
) -> LayerFigure:
    """Plot each source token's coverage before `step` (0-based) and its attention at `step`."""
    check_step(trace, step)
    positions, words = resolve_source_range(trace, source), get_source_labels(trace)
    previous_coverage, current_attention = trace.coverage[step], trace.steps[step].attention
    amounts = [(previous_coverage[i], current_attention[i]) for i in positions]
    notes = [f"overlap {min(pair):.2f}" if min(pair) >= 0.005 else "" for pair in amounts]
    names = ["earlier steps", f"step {step + 1}"]
    labels = [words[i] for i in positions]
    return _plot_stacked_bars(
        labels, amounts, notes, names, ("attention", "source"), width, [NEUTRAL, COPY]
    )


def _build_figure(
    bars: alt.Chart, base: alt.Chart, notes: Sequence[str], width: float | None
) -> LayerFigure:
    """Layer `bars` and their notes. `width` is in points and includes the labels and notes."""
    check_width(width)
    plot_width = (
        max(40, width - _LABEL_WIDTH - 34 - 6 * max(map(len, notes)))
        if width
        else _DEFAULT_PLOT_WIDTH
    )
    return LayerFigure(
        layer=[bars, _build_notes_layer(base)], width=plot_width, height=alt.Step(_ROW_HEIGHT)
    )


def _build_base_chart(rows: Sequence[object], words: Sequence[str], title: str) -> alt.Chart:
    """Build a chart with one row per word.

    Vega-Lite merges equal labels, so the axis uses row indices and looks up each label.
    """
    label_expression = f"{json.dumps([sanitize_label(word) for word in words])}[datum.value]"
    axis = alt.Axis(
        labelExpr=label_expression,
        title=format_axis_title(title, words),
        labelFontSize=13,
        labelLimit=_LABEL_WIDTH,
        ticks=False,
        labelPadding=6,
    )
    return alt.Chart({"values": rows}).encode(alt.Y("row:O", axis=axis))


def _build_notes_layer(base: alt.Chart) -> alt.Chart:
    return base.mark_text(align="left", dx=5, fontSize=12).encode(x="end:Q", text="note:N")


def _plot_stacked_bars(
    words: Sequence[str],
    shares: Sequence[tuple[float, float]],
    notes: Sequence[str],
    series_names: Sequence[str],
    titles: tuple[str, str],  # x axis, y axis
    width: float | None,
    colours: Sequence[str] = (GENERATE, COPY),
) -> LayerFigure:
    rows = [
        {"row": i, "share": name, "start": start, "end": end, "note": text}
        for i, ((first, second), note) in enumerate(zip(shares, notes, strict=True))
        for name, start, end, text in zip(
            series_names, (0, first), (first, first + second), ("", note), strict=True
        )
    ]
    base = _build_base_chart(rows, words, titles[1])
    bars = base.mark_bar().encode(
        alt.X("start:Q", title=titles[0]).scale(
            domain=[0, max(1, *(round(sum(s), 3) for s in shares))]
        ),
        alt.X2("end:Q"),
        alt.Color("share:N")
        .scale(domain=series_names, range=colours)
        .legend(orient="top", title=None),
    )
    return _build_figure(bars, base, notes, width)
