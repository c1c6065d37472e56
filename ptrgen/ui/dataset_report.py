"""The "On a data set" section: a model's evaluation on bundled or uploaded pairs."""

from functools import partial
from typing import NamedTuple

import pandas as pd
import streamlit as st

from ptrgen.analysis.evaluation import Evaluation, summarize_results
from ptrgen.analysis.example_results import ExampleResult, evaluate_examples, sort_worst_first
from ptrgen.analysis.formatting import MISS_NOTE
from ptrgen.analysis.inspection import Inspection
from ptrgen.analysis.tables import build_results_table
from ptrgen.api import Model
from ptrgen.core.run_options import SearchOptions
from ptrgen.core.trace_source import ProgressCallback, ignore_progress
from ptrgen.ui import compare, dataset_jobs, escaped_text, figures, model_overview, session
from ptrgen.ui.data_files import SelectedDataset
from ptrgen.viz.charts.p_gen_distribution import plot_p_gen_histogram


class _DatasetReport(NamedTuple):
    summary: Evaluation
    results: list[ExampleResult]  # sorted worst first
    inspection: Inspection | None  # None for the bundled examples


def render_dataset_report() -> None:
    view, cached_model = session.get_view(), session.get_current_model()
    other_ids = [name for name in compare.list_live_model_ids() if name != view.model]
    if view.page.versus in other_ids:
        compared_ids = view.model, view.page.versus
        session.set_page_state(compare=compared_ids, compare_on="data", versus=None)
        session.switch_page("compare")
    search = SearchOptions(**view.options.model_dump(include=set(SearchOptions.model_fields)))
    dataset = dataset_jobs.render_dataset_selector([cached_model.model.with_search(search).engine])
    if dataset or search != SearchOptions():
        report = dataset_jobs.get_or_compute(
            "report",
            (cached_model, dataset, search),
            partial(_build_report, cached_model.model, dataset, search),
        )
    else:
        report = cached_model.get_or_compute(_build_default_report)  # shared by all sessions
    summary = report.summary
    subtitle = f"{summary.pairs:,} {dataset_jobs.describe_dataset(dataset)}; {summary.search}"
    escaped_text.render_heading("As a whole", subtitle)
    for notice in summary.notices:
        escaped_text.render_alert(notice)
    table_column, selector_column = st.columns([8, 4], gap="large")
    with table_column:
        if summary.rouge1 is not None:
            header, *rows = summary.build_scores_table()
            figures.render_table(header, rows, "scores")
    with selector_column:
        versus_binding = session.bind_page_state("versus")
        st.selectbox("Compare with another model", other_ids, None, **versus_binding)
        escaped_text.render_note(" ".join(f"{k}: {v}" for k, v in summary.signatures.items()))
    _render_token_statistics(report)
    _render_results_table(report.results)
    if report.inspection:
        model_overview.render_health_checks(report.inspection)


def _build_default_report(model: Model) -> _DatasetReport:
    return _build_report(model, None, SearchOptions(), ignore_progress)


def _build_report(
    model: Model,
    dataset: SelectedDataset | None,
    search: SearchOptions,
    on_progress: ProgressCallback,
) -> _DatasetReport:
    cases = dataset_jobs.select_cases(dataset, model.engine, "evaluate")
    model = model.with_search(search)
    results = evaluate_examples(model.engine, cases, on_progress)
    summary = summarize_results(
        model.engine, results, dataset.file.skipped_row_count if dataset else 0
    )
    inspection = model.inspect(cases) if dataset else None
    return _DatasetReport(summary, sort_worst_first(results), inspection)


def _render_token_statistics(report: _DatasetReport) -> None:
    totals_column, kinds_column, histogram_column = st.columns([3, 5, 4], gap="large")
    with totals_column:
        escaped_text.render_definition_list(dict(report.summary.format_metrics()), is_numeric=True)
    with kinds_column:
        header, *rows = report.summary.build_kind_table()
        values = pd.DataFrame({"kind": k, **dict(v)} for k, v in report.summary.kinds.items())
        figures.render_table(header, rows, "kinds", values)
        escaped_text.render_note(MISS_NOTE)
    with histogram_column:
        words = (word for result in report.results for word in result.output_tokens)
        if p_gens := [
            (w.p_gen, w.kind in ("both", "source_only")) for w in words if w.p_gen is not None
        ]:
            figures.render_altair_chart(plot_p_gen_histogram(p_gens), "p_gen-histogram")
        else:
            escaped_text.render_note(
                "There is no p_gen to show: the model has no switch, or wrote no words."
            )


def _render_results_table(results: list[ExampleResult]) -> None:
    escaped_text.render_heading(
        "One by one, worst first", "click a row to open it in the player, or a header to sort"
    )
    row_index = figures.render_selectable_table(build_results_table(results), "results")
    if row_index is not None:
        result = results[row_index]
        session.open_in_step_through(
            session.get_view().with_pair(result.text, next(iter(result.references), ""))
        )
