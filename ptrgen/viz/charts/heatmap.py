"""The attention heatmap, wrapped into bands so that every source token keeps its label."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt

from ptrgen.core.errors import InputError
from ptrgen.core.trace import ATTENTION, Trace
from ptrgen.viz.charts.altair_figure import VConcatFigure
from ptrgen.viz.charts.common import (
    COPY,
    GENERATE,
    NEUTRAL,
    SourceRange,
    check_width,
    format_axis_title,
    get_source_labels,
    get_step_labels,
    resolve_source_range,
    sanitize_label,
)

_MIN_VISIBLE_WEIGHT = 0.004  # lower weights are invisible; omitting them shrinks the spec
_MIN_COLUMNS = 16
_MARGIN = 90  # pixels for the labels of either axis
_INDEX_PREFIX_WIDTH = 5
_MIN_FONT_SIZE, _MAX_FONT_SIZE = 7.5, 13  # points; the minimum is legible in print
# Widths relative to the font size. A character that no pattern matches has width 1.
_CHARACTER_WIDTHS = {r"[ijlft.,:;'!]": 0.28, r"[r*()-]": 0.39, r"(?![mw])[a-z0-9]": 0.56}
_MIN_CELL_WIDTH = 0.92
_MAX_COMPACT_WIDTH = 300  # points; a column of a paper has no room for p_gen bars or a row title
_MAX_SHORT_STEP_COUNT = 30


class _Layout(NamedTuple):
    bands: list[range]  # the source positions of each band
    cell_width: float | None  # None fills the container, without titles, legend or p_gen
    row_height: float
    font_size: float
    label_width: float = _MARGIN  # of the step labels
    is_compact: bool = False


def plot_attention(
    trace: Trace | Sequence[Trace],
    columns: int = 50,
    name: str = ATTENTION,
    *,
    width: float | None = None,
    source: SourceRange = None,
) -> VConcatFigure:
    """Plot the map `name` with p_gen beside it, wrapped after `columns` source positions.

    If `width` (in points) is set, it wraps earlier where needed to keep the labels legible. Several
    traces are stacked under their models' names, with the source positions aligned.
    """
    check_width(width)
    traces = [trace] if isinstance(trace, Trace) else list(trace)
    if not traces or columns < 1:
        raise InputError("A heatmap needs at least one trace, and columns of at least 1.")
    charts = []
    for item in traces:
        layout = _plan_layout(traces, resolve_source_range(item, source), columns, width)
        bands = _build_bands(item, name, layout)
        if len(traces) > 1:
            title = alt.Title(sanitize_label(item.model), anchor="start", fontSize=layout.font_size)
            bands = [alt.VConcatChart(vconcat=bands, title=title, spacing=6)]
        charts += bands
    return VConcatFigure(vconcat=charts, spacing=6, padding=2)


def plot_attention_bands(trace: Trace, columns: int, name: str = ATTENTION) -> list[Any]:
    """Return one container-width chart per band of at most `columns` source positions."""
    layout = _plan_layout([trace], range(len(trace.source)), columns, None)
    return _build_bands(trace, name, layout._replace(cell_width=None))


def _plan_layout(
    traces: Sequence[Trace], positions: range, columns: int, width: float | None
) -> _Layout:
    """Choose the fewest bands that fit `width` at the minimum font size, then enlarge the font."""
    if width is None:
        is_short = max(len(trace.steps) for trace in traces) <= _MAX_SHORT_STEP_COUNT
        sizes = (22, 22, _MAX_FONT_SIZE) if is_short else (13, 13, 11)
        return _Layout(_split_into_bands(positions, columns), *sizes)
    is_compact = width <= _MAX_COMPACT_WIDTH
    # Widths in units of the font size. The label width includes its padding.
    labels = (label for trace in traces for label in get_step_labels(trace))
    label_size = min(max(map(_estimate_width, labels)) + 1.2, width / 2.5 / _MIN_FONT_SIZE)
    p_gen_size = 3.5 if is_compact else 6
    margin_size = label_size + (0 if is_compact else 2)
    margin_size += p_gen_size * any(trace.has_pointer for trace in traces)
    inner_width = width - 8
    max_columns = int((inner_width / _MIN_FONT_SIZE - margin_size) / _MIN_CELL_WIDTH)
    bands = _split_into_bands(positions, min(columns, max_columns))
    font_size = inner_width / (margin_size + 1.4 * len(bands[0]))
    font_size = min(max(font_size, _MIN_FONT_SIZE), 9 if is_compact else _MAX_FONT_SIZE)
    cell_width = (inner_width - margin_size * font_size) / len(bands[0])
    row_height = max(1.1 * font_size, min(cell_width, 1.7 * font_size))
    return _Layout(bands, cell_width, row_height, font_size, label_size * font_size, is_compact)


def _estimate_width(label: str) -> float:
    return sum(
        next((width for pattern, width in _CHARACTER_WIDTHS.items() if re.match(pattern, c)), 1)
        for c in sanitize_label(label)
    )


def _split_into_bands(positions: range, columns: int) -> list[range]:
    """Split `positions` into the fewest bands of at most `columns`, equal except for the last."""
    count = math.ceil(len(positions) / columns)
    length = math.ceil(len(positions) / count)
    return [positions[start : start + length] for start in range(0, len(positions), length)]


def _build_bands(trace: Trace, name: str, layout: _Layout) -> list[Any]:
    charts, height = [], layout.row_height * len(trace.steps)
    for band in layout.bands:
        layers = _build_heatmap_layers(trace, name, band, layout)
        if layout.cell_width is None:
            charts.append(alt.LayerChart(layer=layers, height=height + _MARGIN))
            continue
        width = layout.cell_width * len(band)
        layers += _build_p_gen_layers(trace, width, layout) if trace.has_pointer else []
        charts.append(alt.LayerChart(layer=layers, width=width, height=height))
    if trace.unread_tokens and layout.bands[-1].stop == len(trace.source):
        note = [
            "The model stopped reading here,",
            f"{trace.unread_tokens:,} tokens before the end.",
        ]
        charts[-1].title = alt.Title(
            note if layout.is_compact else " ".join(note),
            orient="bottom",
            anchor="end",
            fontSize=layout.font_size,
            fontWeight="normal",
        )
    return charts


def _prefix_with_index(words: Sequence[str]) -> list[str]:
    """Prefix each label with its position, because Vega-Lite merges equal labels."""
    return [f"{i + 1:<{_INDEX_PREFIX_WIDTH}}{sanitize_label(word)}" for i, word in enumerate(words)]


def _build_heatmap_layers(
    trace: Trace, name: str, band_range: range, layout: _Layout
) -> list[alt.Chart]:
    is_standalone = layout.cell_width is not None
    sources, outputs = get_source_labels(trace), get_step_labels(trace)
    words, steps = (
        _prefix_with_index(sources)[band_range.start : band_range.stop],
        _prefix_with_index(outputs),
    )
    cells = [
        {"step": steps[t], "source": word, "attention": weight}
        for t, row in enumerate(trace.map(name))
        for word, weight in zip(words, row[band_range.start : band_range.stop], strict=True)
        if weight >= _MIN_VISIBLE_WEIGHT
    ]

    def make_axis(angle: int, title: str | None) -> alt.Axis:
        return alt.Axis(
            labelExpr=f"slice(datum.value, {_INDEX_PREFIX_WIDTH})",
            labelAngle=angle,
            labelOverlap=False,
            labelBaseline="middle",
            labelFontSize=layout.font_size,
            labelLimit=0 if is_standalone and angle else layout.label_width - 4,  # 0 is no limit
            labelPadding=4,
            minExtent=0 if is_standalone and angle else layout.label_width,
            ticks=False,
            domain=False,
            title=title if is_standalone else None,
            titleFontSize=layout.font_size,
        )

    # Container-width bands are padded to one column count, so that their cells are equally wide.
    column_count = 0 if is_standalone else max(len(layout.bands[0]), _MIN_COLUMNS)
    padding_labels = [str(-i) for i in range(len(words), column_count)]
    source_title = format_axis_title("source", sources[layout.bands[0].start : band_range.stop])
    source_axis = make_axis(-90, source_title if band_range == layout.bands[-1] else None)
    x = alt.X(
        "source:O",
        scale=alt.Scale(domain=words + padding_labels, paddingInner=0.08),
        axis=source_axis,
    )
    step_title = "reference" if trace.mode == "reference" else "output"
    step_axis = make_axis(0, None if layout.is_compact else step_title)
    y = alt.Y("step:O", scale=alt.Scale(domain=steps, paddingInner=0.08), axis=step_axis)
    legend = alt.Legend(
        title=name.replace("_", " "),
        values=[0.2, 0.4, 0.6, 0.8, 1],
        symbolType="square",
        orient="top",
        labelFontSize=layout.font_size,
        titleFontSize=layout.font_size,
        symbolSize=layout.font_size**2,
        columnPadding=layout.font_size / 2,
        offset=6,
    )
    identity_scale = alt.Scale(domain=[0, 1], range=[0, 1])
    # Inline values, because Altair rejects a DataFrame of more than 5,000 rows.
    background = alt.Chart({"values": [{"source": word} for word in words]})
    heatmap = alt.Chart({"values": cells}).mark_rect(color=COPY)
    return [
        background.mark_rect(color=NEUTRAL, opacity=0.11).encode(x=x),
        heatmap.encode(
            x=x,
            y=y,
            opacity=alt.Opacity(
                "attention:Q", scale=identity_scale, legend=legend if is_standalone else None
            ),
            tooltip=["step:N", "source:N", alt.Tooltip("attention:Q", format=".3f")],
        ),
    ]


def _build_p_gen_layers(trace: Trace, left: float, layout: _Layout) -> list[alt.Chart]:
    """Build a p_gen bar and value per step, positioned in pixels to the right of the cells."""
    row_height, font_size = layout.row_height, layout.font_size
    start, bar_width = left + 3, 0 if layout.is_compact else 2.6 * font_size
    rows = [
        {
            "start": start,
            "split": start + bar_width * (step.p_gen or 0),
            "end": start + bar_width,
            "top": row_height * (t + 0.2),
            "bottom": row_height * (t + 0.8),
            "middle": row_height * (t + 0.5),
            "value": f"{step.p_gen:.2f}",
        }
        for t, step in enumerate(trace.steps)
    ]
    base = alt.Chart({"values": rows})

    def make_bars(colour: str, start: str, end: str) -> alt.Chart:
        x, x2, y, y2 = (alt.expr(f"datum.{field}") for field in (start, end, "top", "bottom"))
        return base.mark_rect(color=colour, x=x, x2=x2, y=y, y2=y2)

    numbers = base.mark_text(
        align="left", fontSize=font_size, x=start + bar_width + 3, y=alt.expr("datum.middle")
    )
    title = alt.Chart({"values": [{}]}).mark_text(
        text="p_gen",
        align="left",
        fontSize=font_size,
        fontWeight="bold",
        x=start,
        y=-0.7 * font_size,
    )
    return [
        make_bars(GENERATE, "start", "split"),
        make_bars(COPY, "split", "end"),
        numbers.encode(text="value:N"),
        title,
    ]
