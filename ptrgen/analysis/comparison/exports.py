"""Formats a comparison as text tables, as a table for a paper, and as an HTML report."""

import re
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ptrgen.analysis.comparison.token_alignment import format_token_table
from ptrgen.analysis.formatting import format_optional, render_html_table
from ptrgen.analysis.measures import MEASURES
from ptrgen.analysis.tables import to_csv
from ptrgen.core.errors import InputError

if TYPE_CHECKING:
    from ptrgen.analysis.comparison.result import Comparison

_REPORT_EXAMPLE_COUNT = 5  # per finding
_MIN_SIGNIFICANCE_TEXTS = 10  # the bootstrap is overconfident on fewer
_PAPER_MEASURES = ("rouge1", "rouge2", "rougeL", "exact_match", "chrf", "bleu", "length_ratio")
_COLUMN_FORMATS = {name: measure.format_spec for name, measure in MEASURES.items()} | {
    **dict.fromkeys(["words", "texts", "tokens"], ","),
    **dict.fromkeys(["writable", "recall"], ".0%"),
    **dict.fromkeys(["loss", "p_gen"], ".2f"),
    **dict.fromkeys(["gap", "switch", "pointer", "generator"], "+z.3f"),
}
_BREAKDOWN_TITLES = {
    "loss_gap": "Loss gap, on the reference tokens that both models can write",
    "kind": "Reference words, by kind",
    "frequency": "Reference words, by their frequency in the references",
    "length": "Scores, by source length",
}
_STYLE = """
    :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
    body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
    table { border-collapse: collapse; display: block; overflow-x: auto; margin-block: 0.5rem; }
    th, td { padding: 0.2rem 0.8rem 0.2rem 0; border-bottom: 1px solid #8884; vertical-align: top; }
    li, details { margin-block: 0.5rem; }
    details { margin-bottom: 2rem; }
    summary { cursor: pointer; }
"""


class FormattedTable(NamedTuple):
    name: str
    title: str
    rows: list[list[str]]  # starting with the header
    values: pd.DataFrame  # the same content as numbers, for export


def summarize_findings(comparison: Comparison) -> str:
    if comparison.findings:
        return "Findings, the largest effect first"
    return f"No difference beyond the noise on {comparison.text_count:,} texts"


def format_tables(comparison: Comparison) -> list[FormattedTable]:
    """Return the scores, the differing settings and the breakdowns, omitting empty tables."""
    tables = [_format_scores(comparison)]
    frames = {"settings": comparison.settings} | comparison.breakdowns
    titles = {"settings": "Settings that differ"} | _BREAKDOWN_TITLES
    for name, frame in frames.items():
        if frame.empty:
            continue
        values = frame.reset_index()
        rows = [[MEASURES[c].label if c in MEASURES and c != "loss" else c for c in values.columns]]
        for record in values.to_dict("records"):
            rows.append(
                [
                    value
                    if isinstance(value, str)
                    else format_optional(value, _COLUMN_FORMATS[column])
                    for column, value in zip(values.columns, record.values(), strict=True)
                ]
            )
        tables.append(FormattedTable(name, titles[name], rows, values))
    return tables


def _format_scores(comparison: Comparison) -> FormattedTable:
    first, *others = comparison.names
    rows = [["measure", *comparison.names, *(f"{first} minus {name}" for name in others)]]
    for measure, (label, format_spec) in MEASURES.items():
        if (scores := comparison.scores[measure]).notna().any():
            row = [label, *(format_optional(score, format_spec) for score in scores)]
            for name in others:
                interval = comparison.intervals.get((name, measure))
                row.append(interval.format(format_spec) if interval else "-")
            rows.append(row)
    title = "Scores, with 95% paired bootstrap intervals"
    return FormattedTable("scores", title, rows, comparison.differences.reset_index())


def format_example(comparison: Comparison, index: int) -> list[tuple[str, str]]:
    """Return the labelled text, references and outputs of the example `index`."""
    result = comparison.models[0].results[index]
    return [
        ("text", result.text),
        *(("reference", reference) for reference in result.references),
        *((model.name, model.results[index].output.text) for model in comparison.models),
    ]


def _format_paper_table(comparison: Comparison, dagger: str) -> tuple[list[list[str]], str]:
    """Return the header and one row per model, and a note that explains `dagger`."""
    measures = [name for name in _PAPER_MEASURES if comparison.scores[name].notna().any()]
    has_enough_texts = comparison.text_count >= _MIN_SIGNIFICANCE_TEXTS
    rows = [["model", *(MEASURES[measure].label for measure in measures)]]
    for name, scores in zip(comparison.names, comparison.scores.to_dict("records"), strict=True):
        rows.append([name])
        for measure in measures:
            interval = comparison.intervals.get((name, measure))
            mark = dagger if has_enough_texts and interval and interval.is_significant else ""
            rows[-1].append(format_optional(scores[measure], MEASURES[measure].format_spec) + mark)
    note = (
        f"{dagger} differs from the first row: the 95% paired bootstrap interval over "
        f"{comparison.text_count:,} texts excludes 0."
    )
    return rows, note if has_enough_texts else "There are too few texts to test the differences."


def encode_latex_table(comparison: Comparison) -> bytes:
    (header, *rows), note = _format_paper_table(comparison, r"$^\dagger$")
    table = pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], header[1:])
    styler = table.style.format_index(escape="latex")
    latex = styler.to_latex(column_format="l" + "r" * len(table.columns), hrules=True)
    return f"% Needs \\usepackage{{booktabs}}. {note}\n{latex}".encode()


def encode_markdown_table(comparison: Comparison) -> bytes:
    rows, note = _format_paper_table(comparison, "†")
    rows = [[re.sub(r"[\\`*_<>|&$~\[\]]", r"\\\g<0>", row[0]), *row[1:]] for row in rows]
    rows.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return ("".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{note}\n").encode()


TABLE_ENCODERS: dict[str, Callable[[Comparison], bytes]] = {
    ".csv": lambda comparison: to_csv(comparison.scores.reset_index()),
    ".tex": encode_latex_table,
    ".md": encode_markdown_table,
}


def get_table_encoder(path: Path) -> Callable[[Comparison], bytes]:
    if path.suffix.lower() not in TABLE_ENCODERS:
        raise InputError(f"Cannot save {path.name}: the extension must be .csv, .tex or .md.")
    return TABLE_ENCODERS[path.suffix.lower()]


def render_summary(comparison: Comparison, with_links: bool) -> str:
    link = ' <a href="#finding-{}">Examples</a>' if with_links else ""
    items = "".join(
        f"<li>{escape(finding)}{link.format(number)}</li>"
        for number, finding in enumerate(comparison.findings, 1)
    )
    return "".join(
        [
            f"<h2>{summarize_findings(comparison)}</h2><ol>{items}</ol>",
            *(f"<p><i>{escape(notice)}</i></p>" for notice in comparison.notices),
            *(render_html_table(t.rows, caption=t.title) for t in format_tables(comparison)),
        ]
    )


def render_report(comparison: Comparison) -> str:
    title = escape(f"{', '.join(comparison.names)} on {comparison.text_count:,} texts")
    sections = [render_summary(comparison, with_links=True)]
    sections.append("<h2>Examples with the largest difference in ROUGE-1</h2>")
    sections.append(_render_examples(comparison, comparison.examples.index.tolist()))
    for number, finding in enumerate(comparison.findings, 1):
        sections.append(f'<h2 id="finding-{number}">Finding {number}</h2><p>{escape(finding)}</p>')
        sections.append(_render_examples(comparison, finding.examples))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>{''.join(sections)}</html>"
    )


def _render_examples(comparison: Comparison, indices: Sequence[int]) -> str:
    parts = []
    for index in indices[:_REPORT_EXAMPLE_COUNT]:
        parts.append(render_html_table(format_example(comparison, index), header=False))
        if comparison.models[0].results[index].references:
            tokens = render_html_table(format_token_table(comparison.trace_example(index)))
            parts.append(f"<details><summary>Token by token</summary>{tokens}</details>")
    return "".join(parts)
