"""The Compare page on a data set: findings, scores, breakdowns, examples and training curves."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from ptrgen.analysis.comparison import exports
from ptrgen.analysis.comparison.result import Comparison
from ptrgen.analysis.formatting import make_names_unique
from ptrgen.api import compare_models
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import SearchOptions
from ptrgen.core.trace_source import ProgressCallback
from ptrgen.server import history, scheduler
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import compare, dataset_jobs, escaped_text, figures, session

_SECTIONS = {
    "scores": "Scores",
    "gap": "Where the gap comes from",
    "examples": "Examples",
    "curves": "Training curves",
}


def render_dataset_comparison(cached_models: Sequence[CachedModel]) -> None:
    if len(cached_models) < 2:
        raise InputError("Pick two or more models above.")
    search = SearchOptions(truncate=session.get_view().options.truncate)
    models = [cached_model.model.with_search(search) for cached_model in cached_models]
    dataset = dataset_jobs.render_dataset_selector([model.engine for model in models])

    def compute_comparison(on_progress: ProgressCallback) -> Comparison:
        cases = dataset_jobs.select_cases(dataset, cached_models[0].model.engine, "compare")
        if "comparison" in st.session_state:  # these index the previous comparison
            session.set_page_state(finding=None, example=None)
        return compare_models(models, cases, on_progress=on_progress)

    comparison = dataset_jobs.get_or_compute(
        "comparison", (tuple(cached_models), dataset, search), compute_comparison
    )
    escaped_text.render_heading(
        "Findings", f"on {comparison.text_count:,} {dataset_jobs.describe_dataset(dataset)}"
    )
    _render_findings(comparison)
    section = st.segmented_control(
        "Section",
        list(_SECTIONS),
        format_func=_SECTIONS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **session.bind_page_state("compare_section"),
    )
    if section == "scores":
        _render_tables(comparison, ["scores", "settings"])
        _render_export_buttons(comparison)
    elif section == "gap":
        _render_tables(comparison, list(comparison.breakdowns))
    elif section == "examples":
        _render_examples(comparison)
    else:
        _render_curves(cached_models)


def _render_findings(comparison: Comparison) -> None:
    if not comparison.findings:
        escaped_text.render_paragraph("The models differ by no more than the noise.")
    for number, finding in enumerate(comparison.findings, 1):
        with st.container(horizontal=True, key=f"finding-{number}"):
            escaped_text.render_paragraph(f"{number}. {finding}")
            st.button(
                f"Examples of {number}",
                size="small",
                on_click=partial(
                    session.set_page_state, compare_section="examples", finding=number, example=None
                ),
            )
    for notice in comparison.notices:
        escaped_text.render_note(notice)


def _render_tables(comparison: Comparison, names: list[str]) -> None:
    for table in exports.format_tables(comparison):
        if table.name in names:
            escaped_text.render_heading(table.title)
            figures.render_table(table.rows[0], table.rows[1:], table.name, table.values)
    if "loss_gap" in names:
        escaped_text.render_note(
            "A part's share of the gap is the change in loss from swapping in the other model's "
            "output for that part. Loss is over the writable words. Recall is the share of the "
            "words that the output holds. p_gen is under teacher forcing."
        )


def _render_export_buttons(comparison: Comparison) -> None:
    escaped_text.render_heading("For a paper", "a table with one row for each model")
    labels = {".csv": "Table as CSV", ".tex": "Table as LaTeX", ".md": "Table as Markdown"}
    with st.container(horizontal=True, gap="xsmall"):
        for suffix, encode_table in exports.TABLE_ENCODERS.items():
            content = partial(encode_table, comparison)
            figures.render_download_button(labels[suffix], content, f"comparison{suffix}")
        figures.render_download_button("Report as HTML", comparison.to_html, "comparison.html")
        figures.render_download_button("All as JSON", comparison.to_json, "comparison.json")


def _render_examples(comparison: Comparison) -> None:
    page, table = session.get_page_state(), comparison.examples
    subtitle = "the largest difference in ROUGE-1 first"
    if page.finding and 1 <= page.finding <= len(comparison.findings):
        table = table.loc[comparison.findings[page.finding - 1].examples]
        subtitle = f"{len(table):,} of finding {page.finding}, the largest difference first"
        st.button("Show all examples", on_click=lambda: session.set_page_state(finding=None))
    escaped_text.render_heading("Examples", f"{subtitle}; click a row to open it below")
    columns = [f"{name} {field}" for field in ("output", "rouge1") for name in comparison.names]
    visible_columns = [c for c in ["difference", "reference", *columns, "text"] if c in table]
    row_index = figures.render_selectable_table(
        table, "examples", visible_columns, selection_key=str(page.finding)
    )
    if row_index is not None:
        session.set_page_state(example=int(table.index[row_index]))
    index = session.get_page_state().example
    if index is None or index not in table.index:
        index = int(table.index[0])
    _render_example(comparison, index)


def _render_example(comparison: Comparison, index: int) -> None:
    labels, texts = zip(*exports.format_example(comparison, index), strict=True)
    escaped_text.render_heading(f"Example {index}", "numbered from 0 in the order of the data")
    escaped_text.render_definition_list(dict(zip(make_names_unique(labels), texts, strict=True)))
    with scheduler.run_job():
        traces = comparison.trace_example(index)
    if traces[0].mode == "reference":
        compare.render_token_table(traces)
    escaped_text.render_heading("Attention")
    compare.render_heatmaps(traces)


def _render_curves(cached_models: Sequence[CachedModel]) -> None:
    curves = {cached_model.id: history.read_curves(cached_model) for cached_model in cached_models}
    if runs := {name: points for name, points in curves.items() if points}:
        figures.render_training_curves(runs, with_total=True)
    for name in [name for name in curves if name not in runs]:
        escaped_text.render_note(f"{name} does not hold the curves of its training.")
