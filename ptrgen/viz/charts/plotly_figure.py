"""A Plotly figure that can be exported without a browser.

Plotly's own export launches one. These figures contain only lines, markers and labels, so they are
converted to Vega-Lite instead.
"""

from html import unescape
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from ptrgen.viz.charts.common import sanitize_label
from ptrgen.viz.charts.export import FORMATS, ExportableFigure

DASHES = {
    "solid": [1, 0],
    "dot": [2, 3],
    "dash": [8, 4],
    "dashdot": [8, 3, 2, 3],
    "longdash": [16, 5],
}
_SHAPES = {"x": "cross", "x-thin": "cross"}


class PlotlyFigure(ExportableFigure, go.Figure):  # type: ignore[misc]
    _ipython_display_ = _repr_html_ = None  # Plotly's versions load a remote script

    def write_image(self, *arguments: Any, **options: Any) -> None:
        """Save without Kaleido if the only argument is a path; otherwise defer to Plotly."""
        is_path_only = len(arguments) == 1 and not options and isinstance(arguments[0], str | Path)
        if is_path_only and Path(arguments[0]).suffix[1:] in FORMATS:
            return self.save(arguments[0])
        return super().write_image(*arguments, **options)

    def _to_svg_or_spec(self) -> dict[str, Any]:
        layout = self.layout
        legend_traces = [t for t in self.data if t.showlegend is not False and "markers" in t.mode]
        legend_traces = [trace for trace in legend_traces if len(trace.x)]
        names = [unescape(trace.name or "") for trace in legend_traces]
        legend_encoding = {
            "field": "name",
            "type": "nominal",
            "legend": {"orient": "bottom", "title": None, "columns": 3},
        }
        marker_encoding = {
            "color": legend_encoding
            | {"scale": {"domain": names, "range": [_get_colour(t) for t in legend_traces]}},
            "shape": legend_encoding
            | {"scale": {"domain": names, "range": [_get_marker_shape(t) for t in legend_traces]}},
        }
        y_range = sorted(layout.yaxis.range) if layout.yaxis.range else None
        y_scale = (
            {"domain": y_range, "reverse": y_range != list(layout.yaxis.range), "nice": False}
            if y_range
            else {}
        )
        y_axis = None if layout.yaxis.visible is False else {"title": None}
        x_axis = {
            "title": layout.xaxis.title.text,
            "tickMinStep": 1,
            "tickCount": 6 if y_axis else 99,
            "grid": y_axis is not None,
        }
        # A trace's `meta` names its run, which its dash style identifies.
        dashes = {unescape(t.meta): DASHES[t.line.dash] for t in self.data if t.meta}
        dash_encoding = legend_encoding | {
            "field": "run",
            "scale": {"domain": list(dashes), "range": list(dashes.values())},
        }
        line_encoding = {"strokeDash": dash_encoding} if dashes else {}
        layers = [
            layer
            for trace in self.data
            for layer in _convert_trace(trace, marker_encoding, line_encoding)
        ]
        layers += [
            {
                "data": {"values": [{}]},
                "mark": {"type": "text", "text": annotation.text, "fontSize": 14},
            }
            for annotation in layout.annotations
        ]
        for layer in layers[: len(layers) - len(layout.annotations)]:
            layer["encoding"] |= {
                "x": {
                    "field": "x",
                    "type": "quantitative",
                    "axis": x_axis,
                    "scale": {"nice": False, "padding": 20},
                },
                "y": {"field": "y", "type": "quantitative", "axis": y_axis, "scale": y_scale},
            }
        return {
            "title": layout.title.text or "",
            "width": layout.width or (layout.meta or {}).get("width", 560),
            "height": layout.height + 60,
            "autosize": {"type": "fit", "contains": "padding"},
            "layer": layers,
        }


def _get_colour(trace: Any) -> str:
    return trace.marker.color or trace.line.color


def _get_marker_shape(trace: Any) -> str:
    name = (trace.marker.symbol or "circle").removesuffix("-open")
    return _SHAPES.get(name, name)


def _convert_trace(
    trace: Any, marker_encoding: dict[str, Any], line_encoding: dict[str, Any]
) -> list[dict[str, Any]]:
    """Convert a Plotly trace to Vega-Lite layers. A None or NaN point starts a new segment."""
    rows, segment = [], 0
    labels = {"name": unescape(trace.name or ""), "run": unescape(trace.meta or "")}
    for i, (x, y) in enumerate(zip(trace.x, trace.y, strict=True)):
        if x is None or y != y:  # NaN
            segment += 1
            continue
        text = sanitize_label(unescape(trace.text[i])) if trace.text else ""
        rows.append({"x": x, "y": y, "segment": segment, "text": text} | labels)
    line, font = trace.line, trace.textfont
    marks = {
        "lines": (
            {
                "type": "line",
                "color": line.color,
                "strokeWidth": line.width,
                "strokeDash": DASHES.get(line.dash, []),
            },
            {"detail": {"field": "segment"}} | line_encoding,
        ),
        "markers": (
            {"type": "point", "filled": "open" not in (trace.marker.symbol or ""), "size": 50},
            marker_encoding,
        ),
        "text": (
            {"type": "text", "dy": -13, "fontSize": 12, "fontWeight": font.weight or 400},
            {"text": {"field": "text"}},
        ),
    }
    return [
        {
            "data": {"values": rows},
            "mark": mark | {"opacity": trace.opacity or 1},
            "encoding": dict(encoding),
        }
        for mode, (mark, encoding) in marks.items()
        if rows and mode in trace.mode
    ]
