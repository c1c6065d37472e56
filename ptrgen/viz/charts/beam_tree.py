"""Beam search drawn as a tree of kept and dropped hypotheses."""

from collections import Counter
from html import escape

import plotly.graph_objects as go

from ptrgen.core.errors import InputError
from ptrgen.core.trace import Trace
from ptrgen.viz.charts.common import NEUTRAL, check_width
from ptrgen.viz.charts.plotly_figure import PlotlyFigure

_STYLES = {  # marker, line width, dash, opacity
    "dropped": ("x-thin-open", 1, "dot", 0.6),
    "kept": ("circle-open", 1.5, "solid", 0.9),
    "ended": ("square-open", 1.5, "solid", 0.9),
    "cut off": ("triangle-right-open", 1.5, "solid", 0.9),
    "the output": ("circle", 4, "solid", 1.0),
}
_MAX_VISIBLE_STEPS = 14
_MAX_LABEL_LENGTH = 20
_MIN_COLUMN_WIDTH, _CHARACTER_WIDTH = 80, 8  # pixels


def plot_beam_tree(trace: Trace, *, width: float | None = None) -> PlotlyFigure:
    """Plot the beam search tree: one column per step, most probable hypothesis at the top."""
    check_width(width)
    if not (nodes := trace.beam_tree):
        raise InputError("This trace has no beam tree; it requires a beam of 2 or more.")
    node_count_by_step: Counter[int] = Counter()
    coordinates: dict[int | None, tuple[int, int]] = {None: (0, 0)}
    for i, node in enumerate(nodes):
        coordinates[i] = node.step + 1, node_count_by_step[node.step]
        node_count_by_step[node.step] += 1

    statuses = [node.fate.replace("_", " ") for node in nodes]
    path_index: int | None = statuses.index("won")
    while path_index is not None:
        statuses[path_index], path_index = "the output", nodes[path_index].parent

    edges, points = [], []
    for status, (symbol, line_width, dash, opacity) in _STYLES.items():
        node_indices = [i for i, other in enumerate(statuses) if other == status]
        endpoints = [
            endpoint
            for i in node_indices
            for endpoint in (coordinates[nodes[i].parent], coordinates[i], (None, None))
        ]
        legend_options = {"legendgroup": status, "name": status}
        edges.append(
            go.Scatter(
                x=[x for x, _ in endpoints],
                y=[y for _, y in endpoints],
                mode="lines",
                line={"color": NEUTRAL, "width": line_width, "dash": dash},
                opacity=opacity * 0.6,
                hoverinfo="skip",
                showlegend=False,
                **legend_options,
            )
        )
        points.append(
            go.Scatter(
                x=[coordinates[i][0] for i in node_indices],
                y=[coordinates[i][1] for i in node_indices],
                mode="markers+text",
                # Escaped because Plotly parses a token such as <b> as an HTML tag.
                text=[escape(nodes[i].text[:_MAX_LABEL_LENGTH], quote=False) for i in node_indices],
                textposition="top center",
                textfont={"size": 14, "weight": 700 if status == "the output" else 400},
                marker={
                    "symbol": symbol,
                    "color": NEUTRAL,
                    "size": 10,
                    "line": {"width": 2, "color": NEUTRAL},
                },
                opacity=opacity,
                customdata=[
                    (n.probability, n.log_probability, n.log_probability / (n.step + 1))
                    for n in (nodes[i] for i in node_indices)
                ],
                hovertemplate="%{text}: P = %{customdata[0]:.3f}<br>"
                "log P of the hypothesis = %{customdata[1]:.2f}, per step %{customdata[2]:.3f}",
                **legend_options,
            )
        )
    row_count = max(node_count_by_step.values())
    label_length = min(_MAX_LABEL_LENGTH, max(len(node.text) for node in nodes))
    column_width = max(_MIN_COLUMN_WIDTH, _CHARACTER_WIDTH * label_length)
    return PlotlyFigure(
        [*edges, *points],
        layout={
            "width": width,
            "meta": {"width": 120 + column_width * len(node_count_by_step)},  # fits every step
            "height": 110 + 42 * row_count,
            "margin": {"l": 0, "r": 0, "t": 30, "b": 40},
            "dragmode": "pan",
            "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "reversed"},
            "xaxis": {
                "title": "step",
                "dtick": 1,
                "range": [0, min(len(node_count_by_step), _MAX_VISIBLE_STEPS) + 0.6],
            },
            "yaxis": {"visible": False, "range": [row_count - 0.6, -0.8], "fixedrange": True},
        },
    )
