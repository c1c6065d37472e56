"""Charts and tables, each with its download buttons."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from ptrgen.analysis.formatting import encode_csv
from ptrgen.core import limits
from ptrgen.core.trace import ATTENTION, Trace
from ptrgen.server import scheduler
from ptrgen.ui import escaped_text
from ptrgen.viz.charts.export import FORMATS, Format, export_figure

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

    from ptrgen.viz.charts.curves import Runs
    from ptrgen.viz.charts.plotly_figure import PlotlyFigure

_FULL_WIDTH_TOKEN_COUNT = 72
_MAX_NARROW_TOKEN_COUNT = 26


def render_download_button(
    label: str, build_content: Callable[[], bytes | str], file_name: str, key: str = ""
) -> None:
    """Render a download button. `build_content` runs as a job, and only when it is clicked."""
    _render_deferred_button(label, scheduler.run_job()(build_content), file_name, key)


def _render_deferred_button(
    label: str, export: Callable[[], bytes | str], file_name: str, key: str
) -> None:
    key = f"save-{key}-{file_name}"
    st.download_button(label, export, file_name, key=key, on_click="ignore", size="small")


def render_image_buttons(build_figure: Callable[[], object], name: str, key: str = "") -> None:
    def export_image(image_format: Format) -> bytes:
        with scheduler.run_job():
            figure = build_figure()
        with scheduler.run_image_export():
            return export_figure(figure, image_format, limits.EXPORT_TIMEOUT_SECONDS)

    for image_format in FORMATS:
        _render_deferred_button(
            image_format.upper(), partial(export_image, image_format), f"{name}.{image_format}", key
        )


def render_csv_button(build_frame: Callable[[], pd.DataFrame], name: str) -> None:
    def export_csv() -> bytes:
        from ptrgen.analysis.tables import to_csv

        return to_csv(build_frame())

    render_download_button("CSV", export_csv, f"{name}.csv")


def create_toolbar(name: str) -> st.delta_generator.DeltaGenerator:
    """Return a right-aligned row for download buttons."""
    return st.container(
        horizontal=True, horizontal_alignment="right", gap="xxsmall", key=f"corner-{name}"
    )


def render_altair_chart(chart: alt.Chart | alt.LayerChart, name: str) -> None:
    with st.container(key=f"figure-{name}", gap=None):
        with create_toolbar(name):
            render_image_buttons(lambda: chart, name)
        st.altair_chart(chart, width="stretch")


def render_heatmap(
    trace: Trace,
    name: str = ATTENTION,
    column_index: int = 0,
    column_count: int = 1,
) -> None:
    """Render the full heatmap of the map `name`, sized for one of `column_count` equal columns."""
    from ptrgen.viz.charts.heatmap import plot_attention, plot_attention_bands

    tokens_per_band = _FULL_WIDTH_TOKEN_COUNT // column_count - 4 * (column_count - 1)
    size = "wide" if column_count == 1 and len(trace.source) > _MAX_NARROW_TOKEN_COUNT else "narrow"
    with create_toolbar(f"attention-{column_index}"):
        render_image_buttons(
            lambda: plot_attention(trace, name=name), "attention", key=str(column_index)
        )
    with st.container(key=f"bands-{size}-{column_index}"):
        for band in plot_attention_bands(trace, tokens_per_band, name):
            st.altair_chart(band, width="stretch")


def render_plotly_chart(figure: PlotlyFigure, name: str) -> None:
    with st.container(key=f"figure-{name}", gap=None):
        with create_toolbar(name):
            render_image_buttons(lambda: figure, name)
        st.plotly_chart(figure, key=name, config={"displayModeBar": False})


def render_table(
    headers: Sequence[str],
    rows: Sequence[Sequence[object]],
    name: str,
    values: pd.DataFrame | None = None,
) -> None:
    """Render `rows`. The CSV has `values` instead, if the formatted cells are not plain numbers."""
    with st.container(key=f"figure-{name}", gap=None):
        with create_toolbar(name):
            if values is None:
                render_download_button("CSV", lambda: encode_csv([headers, *rows]), f"{name}.csv")
            else:
                render_csv_button(lambda: values, name)
        escaped_text.render_table(headers, rows)


def render_selectable_table(
    table: pd.DataFrame, name: str, columns: list[str] | None = None, selection_key: str = ""
) -> int | None:
    """Render a sortable table of `columns`. Return the position of a row that was just opened.

    A change of `selection_key` clears the selected cell.
    """
    key = f"{name}{selection_key}"

    def open_selected_row() -> None:
        if cells := st.session_state[key].selection.cells:
            st.session_state.opened_row = cells[0][0]

    with create_toolbar(name):
        render_csv_button(lambda: table, f"ptrgen-{name}")
    number_column = st.column_config.NumberColumn(format="%.2f")
    st.dataframe(
        table.set_axis(range(1, len(table) + 1)).rename_axis("row"),
        column_order=columns,
        column_config=dict.fromkeys(table.select_dtypes("float").columns, number_column),
        on_select=open_selected_row,
        selection_mode="single-cell",
        key=key,
    )
    # The grid is not keyboard-accessible, so a row can also be opened by its number.
    with st.form("row", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        row_number = st.number_input("Row", 1, len(table), width=140)
        if st.form_submit_button("Open this row"):
            return row_number - 1
    return st.session_state.pop("opened_row", None)


def render_training_curves(runs: Runs, with_total: bool = False) -> None:
    from ptrgen.viz.charts.curves import CURVE_PLOTS

    names = "loss_by_kind", "p_gen_by_kind", "total_loss" if with_total else "right_word"
    for column, name in zip(st.columns(3), names, strict=True):
        with column:
            render_plotly_chart(CURVE_PLOTS[name](runs), name)
