"""DataFrames of traces and evaluation results, and CSV export."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from ptrgen.analysis.formatting import encode_csv
from ptrgen.core.trace import ATTENTION, Trace

if TYPE_CHECKING:
    from ptrgen.analysis.example_results import ExampleResult


def build_results_table(results: Iterable[ExampleResult]) -> pd.DataFrame:
    """Return one row per result, omitting columns that have no values."""
    rows = [
        {
            "ROUGE-1": result.scores.get("rouge1"),
            "loss": result.loss,
            "mean p_gen": result.p_gen,
            "repeats": result.repeat_count,
            "<unk>": result.unk_count,
            "cut off": "yes" if result.output.cut_off else "no",
            "output": result.output.text,
            "reference": result.references[0] if result.references else None,
            "text": result.text,
        }
        for result in results
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def build_steps_table(trace: Trace) -> pd.DataFrame:
    """Return one row per step. Step numbers are 1-based, as in the UI."""
    table = trace.to_pandas().drop(columns="attention").reset_index()
    table["step"] += 1
    if not trace.attention_only:
        table["switch_push"] = pd.Series([step.switch_push for step in trace.steps])
    return table


def build_attention_table(trace: Trace, name: str = ATTENTION) -> pd.DataFrame:
    """Return the map `name`, with one row per step and one column per source position."""
    rows = [(t + 1, trace.steps[t].text, *row) for t, row in enumerate(trace.map(name))]
    return pd.DataFrame(rows, columns=["step", "word", *trace.source_text])


def build_vocabulary_table(trace: Trace) -> pd.DataFrame:
    """Return one row per source position. Ids that the model does not use are omitted."""
    columns = {
        "position": range(1, len(trace.source) + 1),
        "word": trace.source_text,
        "token": trace.source,
        "read as": trace.encoder_ids,
        "copied as": trace.source_ids if trace.has_pointer else None,
        "unknown": [token in trace.oov_words for token in trace.source],
    }
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def to_csv(table: pd.DataFrame) -> bytes:
    cells = table.astype(object).where(table.notna(), "")
    return encode_csv([table.columns, *cells.itertuples(index=False)])
