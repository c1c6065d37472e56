"""The Compare page's model selector, and its comparison on one text."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.analysis.explanations import get_trace_notices
from ptrgen.analysis.output_errors import classify_output_errors, group_phrases_by_error
from ptrgen.analysis.sentences import is_article
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import RunOptions, format_head_name
from ptrgen.core.trace import Trace
from ptrgen.data.examples import find_model_family
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.ui import escaped_text, figures, models, player, session
from ptrgen.viz.charts.common import SERIES
from ptrgen.viz.player.trace_set import TraceSet

_MAX_MODELS = len(SERIES)  # each has its own colour
_MAX_COLUMNS = 3


def list_live_model_ids() -> list[str]:
    return [name for name, model in models.get_available_models().items() if not model.recording]


def render_model_selector() -> list[CachedModel]:
    """Return the selected models. The default is the current model's family."""
    view, available_ids = session.get_view(), list_live_model_ids()
    if view.page.compare is not None:
        requested_ids = list(view.page.compare)
    elif (family := find_model_family(view.model)) and len(family.models) > 1:
        # On a text, three models are in the paper's order: each extends the previous one.
        is_reversed = len(family.models) > 2 and view.page.compare_on == "text"
        requested_ids = list(family.models)[:: -1 if is_reversed else 1]
    else:
        requested_ids = sorted(available_ids, key=lambda name: name != view.model)[:2]
    if missing_ids := [model_id for model_id in requested_ids if model_id not in available_ids]:
        escaped_text.render_alert(f"There is no model {missing_ids[0][:60]!r} here to compare.")
    st.session_state.compared = [i for i in requested_ids if i in available_ids][:_MAX_MODELS]
    model_ids = st.multiselect(
        "Models",
        available_ids,
        key="compared",
        max_selections=_MAX_MODELS,
        on_change=lambda: session.set_page_state(compare=tuple(st.session_state.compared)),
        placeholder="Pick two or more models",
        label_visibility="collapsed",
    )
    return [models.get_model(model_id) for model_id in model_ids]


def render_text_comparison(cached_models: Sequence[CachedModel]) -> None:
    if not cached_models:
        raise InputError("Pick two or more models above.")
    view = session.get_view()
    options = RunOptions(truncate=view.options.truncate)
    trace_sets = [build_trace_set(m, view.text, view.reference, options) for m in cached_models]
    if trace_sets[0].reference_error:
        escaped_text.render_alert(trace_sets[0].reference_error)
    if has_article := is_article(first_trace := trace_sets[0].free):
        escaped_text.render_article(
            first_trace.typed_text,
            first_trace.source_spans[-1][1] if first_trace.unread_tokens else None,
        )
    for index, column in enumerate(_create_columns(len(trace_sets))):
        with column, st.container(key=f"compared-{'long' if has_article else 'short'}-{index}"):
            _render_output(trace_sets[index])
    escaped_text.render_note(
        "“Unknown” marks an <unk>. “Not in the source” marks a content word or number that the "
        "source lacks, right or wrong. “Repeat” marks words that came before. Each model runs "
        "with its own search settings, and without what-ifs. In a heatmap, a star marks a word "
        "that is out of vocabulary."
    )
    render_heatmaps([trace_set.free for trace_set in trace_sets])
    if forced_traces := [trace_set.fed for trace_set in trace_sets if trace_set.fed]:
        render_token_table(forced_traces)
    if has_article:
        from ptrgen.ui import paper_findings

        paper_findings.render_paper_findings(cached_models)


def render_token_table(traces: Sequence[Trace]) -> None:
    from ptrgen.analysis.comparison.token_alignment import build_token_table, format_token_table

    escaped_text.render_heading("The reference, token by token", "under teacher forcing")
    header, *rows = format_token_table(traces)
    figures.render_table(header, rows, "tokens", build_token_table(traces))


def render_heatmaps(traces: Sequence[Trace]) -> None:
    """Render each model's attention side by side, and buttons that export all as one figure."""
    from ptrgen.viz.charts.heatmap import plot_attention

    for index, column in enumerate(_create_columns(len(traces))):
        with column:
            escaped_text.render_note(traces[index].model)
            _render_attention(traces[index], index, min(len(traces), _MAX_COLUMNS))
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center", key="all-maps"):
        escaped_text.render_note("All heatmaps as one figure:")
        figures.render_image_buttons(lambda: plot_attention(traces), "compared-attention")


def _create_columns(count: int) -> list[DeltaGenerator]:
    """Return `count` equal columns, in rows of at most `_MAX_COLUMNS`."""
    row_length = min(count, _MAX_COLUMNS)
    rows = [st.columns(row_length, gap="medium") for _ in range(0, count, row_length)]
    return [column for row in rows for column in row][:count]


def _render_attention(trace: Trace, index: int, column_count: int) -> None:
    if is_article(trace):
        player.render_detached_player(TraceSet(trace), ["heatmap"], f"overview-{index}")
    elif trace.is_plain_transformer:
        best_head = format_head_name(compute_copy_scores([trace]).rank_heads()[0])
        figures.render_heatmap(trace, best_head, index, column_count)
        escaped_text.render_note(f"This is {best_head}, which has the highest copy score.")
    else:
        figures.render_heatmap(trace, column_index=index, column_count=column_count)


def _render_output(runs: TraceSet) -> None:
    trace, teacher_forced = runs.free, runs.fed
    pointer = "pointer" if trace.has_pointer else "no pointer"
    coverage = "coverage" if trace.has_coverage else "no coverage"
    architecture = f"a Transformer, {pointer}" if trace.heads else f"{pointer}, {coverage}"
    escaped_text.render_heading(trace.model, architecture)
    escaped_text.render_marked_phrases(group_phrases_by_error(trace))
    counts = Counter(filter(None, classify_output_errors(trace)))
    summary = ", ".join(f"{label}: {count}" for label, count in counts.items()) or "nothing marked"
    parts = [summary.capitalize(), f"attention overlap {trace.overlap:.2f}"]
    if teacher_forced:
        token_count = len(teacher_forced.words)
        writable_count = token_count - teacher_forced.misses
        parts.append(f"can write {writable_count} of {token_count} reference {trace.unit}s")
    escaped_text.render_note(" ".join([" · ".join(parts) + ".", *get_trace_notices(trace)]))
