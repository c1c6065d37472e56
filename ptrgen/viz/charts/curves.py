"""Validation curves of one or several training runs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from itertools import cycle

import plotly.graph_objects as go

from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.tokens import TargetKind
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.viz.charts.common import COPY, GENERATE, MISS, NEUTRAL, SERIES
from ptrgen.viz.charts.plotly_figure import DASHES, PlotlyFigure

Curves = Sequence[CurvePoint]
Runs = Mapping[str, Curves]  # by name; the last run is drawn with solid lines
_Series = tuple[str, str, str, list[float]]  # name, colour, marker, values

_STYLES: dict[TargetKind, tuple[str, str]] = {
    "source_only": (COPY, "circle"),
    "vocab_only": (GENERATE, "triangle-up"),
    "both": (NEUTRAL, "square"),
}
_MISS_LABELS = {"source_only": "source only: a miss", "neither": "neither: a miss"}


def plot_loss_by_kind(runs: Runs) -> PlotlyFigure:
    """Plot the loss per target kind.

    A target that the model cannot output is scored as <unk>, so its loss can be misleadingly low.
    It is drawn as a miss.
    """

    def iter_series(points: Curves) -> Iterator[_Series]:
        for kind in points[0].loss_by_kind:
            values = [point.loss_by_kind.get(kind, math.nan) for point in points]
            if kind == "neither" or (kind == "source_only" and not points[0].p_gen_by_kind):
                yield _MISS_LABELS[kind], MISS, "x" if kind == "source_only" else "cross", values
            else:
                yield TARGET_KIND_LABELS[kind], *_STYLES[kind], values

    return _build_figure("Loss, by kind of target", runs, iter_series, is_probability=False)


def plot_p_gen_by_kind(runs: Runs) -> PlotlyFigure:
    def iter_series(points: Curves) -> Iterator[_Series]:
        for kind in (kind for kind in points[0].p_gen_by_kind if kind in _STYLES):
            values = [point.p_gen_by_kind.get(kind, math.nan) for point in points]
            yield TARGET_KIND_LABELS[kind], *_STYLES[kind], values

    figure = _build_figure("p_gen, by kind of target", runs, iter_series, is_probability=True)
    if not figure.data and any(runs.values()):
        figure.add_annotation(
            text="No pointer, so no switch",
            showarrow=False,
            font_size=16,
            xref="paper",
            yref="paper",
            x=0.5,
            y=0.5,
        )
    return figure


def plot_target_probability(runs: Runs) -> PlotlyFigure:
    def iter_series(points: Curves) -> Iterator[_Series]:
        has_pointer = bool(points[0].p_gen_by_kind)
        style = (
            ("with a pointer", COPY, "circle") if has_pointer else ("without a pointer", MISS, "x")
        )
        yield *style, [point.probability for point in points]

    return _build_figure("Probability of the right word", runs, iter_series, is_probability=True)


def plot_total_loss(runs: Runs) -> PlotlyFigure:
    """Plot one run's training and validation loss, or the validation loss of several runs."""
    if len(runs) > 1:
        traces = [
            _build_trace(points, (escape(name), colour, "diamond", [p.valid_loss for p in points]))
            for (name, points), colour in zip(runs.items(), cycle(SERIES), strict=False)
        ]
        return PlotlyFigure(traces, layout=_build_layout("Validation loss", is_probability=False))

    def iter_series(points: Curves) -> Iterator[_Series]:
        yield "training", NEUTRAL, "square-open", [point.train_loss for point in points]
        yield "validation", NEUTRAL, "diamond", [point.valid_loss for point in points]

    return _build_figure("Loss", runs, iter_series, is_probability=False)


# The keys are public: those of `plots.curves`, and the names of downloaded files.
CURVE_PLOTS: dict[str, Callable[[Runs], PlotlyFigure]] = {
    "total_loss": plot_total_loss,
    "loss_by_kind": plot_loss_by_kind,
    "p_gen_by_kind": plot_p_gen_by_kind,
    "right_word": plot_target_probability,
}


def _build_figure(
    title: str,
    runs: Runs,
    iter_series: Callable[[Curves], Iterator[_Series]],
    is_probability: bool,
) -> PlotlyFigure:
    """Draw each series in its colour, and each run in its dash style."""
    traces: list[go.Scatter] = []
    run_legend = []
    for (name, points), dash in zip(reversed(list(runs.items())), cycle(DASHES), strict=False):
        if not (run_series := list(iter_series(points)) if points else []):
            continue
        run_name = escape(name) if len(runs) > 1 else None
        for series in run_series:
            is_new = all(trace.name != series[0] for trace in traces)
            trace = _build_trace(points, series)
            traces.append(trace.update(showlegend=is_new, line_dash=dash, meta=run_name))
        if run_name:
            for trace in traces[-len(run_series) :]:
                trace.hovertemplate = f"%{{meta}}, {trace.hovertemplate}"
            line = {"color": NEUTRAL, "dash": dash}
            run_legend.append(
                go.Scatter(x=[None], y=[None], name=run_name, mode="lines", line=line)
            )
    return PlotlyFigure(traces + run_legend, layout=_build_layout(title, is_probability))


def _build_trace(points: Curves, series: _Series) -> go.Scatter:
    name, colour, marker, values = series
    return go.Scatter(
        x=[point.step for point in points],
        y=values,
        name=name,
        legendgroup=name,
        mode="lines+markers",
        line={"color": colour, "width": 2.5},
        # Markers on every point would obscure the dash style.
        marker={"symbol": marker, "size": 8, "maxdisplayed": 7},
        hovertemplate="step %{x:,}: %{y:.3f}",
    )


def _build_layout(title: str, is_probability: bool) -> dict[str, object]:
    return {
        "title": {"text": title, "font": {"size": 15}, "x": 0, "y": 0.98, "yanchor": "top"},
        "height": 250,
        "margin": {"l": 30, "r": 8, "t": 30, "b": 70},
        "showlegend": True,
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        "uirevision": title,  # preserves the zoom when points are added
        "xaxis": {"title": {"text": "step", "standoff": 8}, "rangemode": "nonnegative"},
        "yaxis": {"range": [-0.04, 1.04]} if is_probability else {"rangemode": "tozero"},
    }
