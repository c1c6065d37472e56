"""Aligns several models' teacher-forced traces of one reference, token by token."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

import pandas as pd

from ptrgen.analysis.formatting import format_optional
from ptrgen.core.trace import Trace


def build_token_table(traces: Sequence[Trace]) -> pd.DataFrame:
    """Return each model's loss, p_gen and attention peak, with one row per token and model.

    Tokens that start at the same letter of the reference share a position, so models with
    different tokenizers align too. A miss has no loss of its own.
    """
    rows = defaultdict(list)
    for trace in traces:
        letter_counts = (
            sum(map(str.isalnum, trace.get_text_range(t, t + 1))) for t in range(len(trace.words))
        )
        occurrences: Counter[int] = Counter()
        for step, offset in zip(trace.steps, accumulate(letter_counts, initial=0), strict=False):
            occurrences[offset] += 1
            rows[offset, occurrences[offset]].append(
                {
                    "model": trace.model,
                    "token": step.text,
                    "miss": step.miss,
                    "loss": None if step.miss else step.loss,
                    "p_gen": step.p_gen,
                    "looks at": trace.source_text[step.peak_position],
                    "attention": step.attention[step.peak_position],
                }
            )
    return pd.DataFrame(
        {"position": position} | row
        for position, key in enumerate(sorted(rows), 1)
        for row in rows[key]
    )


def format_token_table(traces: Sequence[Trace]) -> list[list[str]]:
    """Return a header row, then one row per position, with the models side by side."""
    header = ["token"]
    for trace in traces:
        header += [f"{trace.model}: loss", "p_gen", "looks at"]
    rows = [header]
    for _, group in build_token_table(traces).groupby("position"):
        cells = {trace.model: ["", "", ""] for trace in traces}
        for row in group.to_dict("records"):
            cells[row["model"]] = [
                "miss" if row["miss"] else format_optional(row["loss"]),
                format_optional(row["p_gen"]),
                f"{row['looks at']} ({row['attention']:.0%})",
            ]
        tokens = " / ".join(group["token"].unique())
        rows.append([tokens, *(cell for model_cells in cells.values() for cell in model_cells)])
    return rows
