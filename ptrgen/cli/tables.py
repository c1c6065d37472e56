"""Render traces, evaluations, comparisons and inspections as Rich tables."""

from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ptrgen.analysis.explanations import get_trace_notices
from ptrgen.analysis.formatting import MISS_NOTE, format_number, format_optional
from ptrgen.core.trace import FullTrace, Step
from ptrgen.text.oov import TARGET_KIND_LABELS

if TYPE_CHECKING:
    from ptrgen.analysis.comparison.result import Comparison
    from ptrgen.analysis.evaluation import Evaluation
    from ptrgen.analysis.inspection import Inspection
    from ptrgen.checkpoints.card import ModelCard

_GENERATE_COLOR, _COPY_COLOR = "dodger_blue2", "dark_orange"
_BAR_WIDTH = 8
_MAX_EXAMPLE_CHARACTERS = 300


def build_trace_table(trace: FullTrace) -> Group:
    is_teacher_forced = trace.mode == "reference"
    mode_headers = ["kind", ">loss"] if is_teacher_forced else ["", "looks at"]
    table = _create_table(trace.unit, ">id", ">p_gen", ">P", ">copied", *mode_headers)
    for step in trace.steps:
        attended_token = trace.source_text[step.peak_position]
        table.add_row(
            Text(step.text, style=_COPY_COLOR if step.is_copied else _GENERATE_COLOR),
            str(step.id),
            format_optional(step.p_gen),
            format_number(step.probability, 3),
            format_optional(step.copy_share, ".0%"),
            *(
                [TARGET_KIND_LABELS[step.kind], _format_loss(step)]
                if is_teacher_forced
                else [_draw_copy_share_bar(step), attended_token]
            ),
        )
    oov_entries = enumerate(trace.oov_words, trace.vocab_size)
    oov_summary = ", ".join(
        f"{word} ({oov_id})" if trace.has_pointer else word for oov_id, word in oov_entries
    )
    lines = [f"Unknown words: {oov_summary or 'none'}"]
    if is_teacher_forced:
        lines.append(f"Mean loss: {format_optional(trace.loss)}")
    else:
        lines.append(f"Search: {trace.search}")
    for t, step in enumerate(trace.steps, 1):
        if (top := step.candidates[0]).blocked:
            probability = format_number(top.probability)
            lines.append(f"Step {t}: {top.text} ({probability}) is blocked by {top.blocked}.")
    lines += get_trace_notices(trace)
    return Group(Text(trace.text, style="bold"), table, *map(Text, lines))


def build_evaluation_table(evaluation: Evaluation) -> Group:
    heading = (
        f"Texts: {evaluation.pairs:,}; rows left out: {evaluation.left_out:,}; {evaluation.search}"
    )
    notes = [f"{name}: {signature}" for name, signature in evaluation.signatures.items()]
    tables: Sequence[Sequence[Sequence[str]]] = (
        evaluation.build_scores_table(),
        [("measure", ""), *evaluation.format_metrics()],
        evaluation.build_kind_table(),
    )
    lines = (Text(note, style="dim") for note in [*notes, MISS_NOTE, *evaluation.notices])
    return Group(Text(heading, style="bold"), *map(_build_numeric_table, tables), *lines)


def build_comparison_table(comparison: Comparison) -> Group:
    """Render the tables, then the findings, which stay on screen. One text shows its tokens."""
    from ptrgen.analysis.comparison import exports, token_alignment

    def build_example_table(index: int) -> Table:
        table = _create_table(f"Example {index}", "")
        for label, text in exports.format_example(comparison, index):
            table.add_row(label, shorten(text, _MAX_EXAMPLE_CHARACTERS, placeholder=" ..."))
        return table

    parts: list[RenderableType] = []
    if comparison.text_count == 1:
        parts.append(build_example_table(0))
        if comparison.models[0].results[0].references:
            rows = token_alignment.format_token_table(comparison.trace_example(0))
            parts.append(_build_numeric_table(rows))
        return Group(*parts, *map(Text, comparison.notices))
    for table in exports.format_tables(comparison):
        parts += [Text(table.title, style="bold"), _build_numeric_table(table.rows)]
    parts += [Text(notice, style="dim") for notice in comparison.notices]
    parts.append(Text(f"\n{exports.summarize_findings(comparison)}", style="bold"))
    for number, finding in enumerate(comparison.findings, 1):
        indices = ", ".join(map(str, finding.examples[:5]))
        parts.append(Text(f"{number}. {finding} Examples: {indices}."))
    if comparison.findings:
        parts.append(build_example_table(comparison.findings[0].examples[0]))
    return Group(*parts)


def _build_numeric_table(rows: Sequence[Sequence[str]]) -> Table:
    """`rows[0]` holds the headers. The first column holds labels; the rest are right-aligned."""
    table = _create_table(rows[0][0], *(f">{header}" for header in rows[0][1:]))
    for row in rows[1:]:
        table.add_row(*row)
    return table


def build_inspection_table(name: str, inspection: Inspection, card: ModelCard) -> Group:
    metadata_table = _create_table(name, "")
    for row in (inspection.facts | card.format_facts()).items():
        metadata_table.add_row(*row)
    parameter_table = _create_table("part", ">parameters")
    for component, count in inspection.parameters.items():
        parameter_table.add_row(component, f"{count:,}")
    health_table = _create_table("Health", f"on {inspection.checked_on}")
    for check in inspection.health:
        if check.finding:
            finding = Text.assemble((f"{check.finding}. ", "bold red"), check.evidence)
            health_table.add_row(f"! {check.name}", finding + f"\nLikely cause. {check.cause}")
        else:
            health_table.add_row(f"✓ {check.name}", check.evidence)
    tables = (
        [metadata_table, parameter_table, health_table]
        if inspection.parameters
        else [metadata_table, health_table]
    )
    if inspection.copy_scores:
        tables.append(_build_numeric_table(inspection.copy_scores))
    return Group(*tables)


def _create_table(*headers: str) -> Table:
    """Create an empty table. A `>` prefix on a header right-aligns its column."""
    columns = (
        Column(
            header.removeprefix(">"),
            justify="right" if header[:1] == ">" else "left",
            overflow="fold",
        )
        for header in headers
    )
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _format_loss(step: Step) -> str:
    if step.loss is None:
        return "impossible"
    return f"miss ({format_number(step.loss)})" if step.miss else format_number(step.loss)


def _draw_copy_share_bar(step: Step) -> Text:
    if step.copy_share is None:
        return Text()
    copy_width = round(step.copy_share * _BAR_WIDTH)
    return Text.assemble(
        ("░" * (_BAR_WIDTH - copy_width), _GENERATE_COLOR), ("█" * copy_width, _COPY_COLOR)
    )
