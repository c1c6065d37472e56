"""Copy and induction scores: how much each attention head of a Transformer acts as a pointer."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ptrgen.analysis.formatting import render_html_table
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import Head, format_head_name
from ptrgen.core.tokens import group_positions_by_text, strip_subword_marks
from ptrgen.core.trace import Trace

INDUCTION_SCORE = "induction score"


class CopyScores(NamedTuple):
    """Each head's mean attention on the output token, over steps that output a source token."""

    scores: Mapping[Head, float]
    step_count: int  # number of steps averaged; 0 if unrecorded
    measure: str = "copy score"

    def rank_heads(self) -> list[Head]:
        """Return the heads by descending score."""
        return sorted(self.scores, key=lambda head: -self.scores[head])

    def top(self, count: int) -> list[Head]:
        return sorted(self.rank_heads()[:count])

    def others(self, count: int) -> list[Head]:
        """Return the `count` lowest-scoring heads, as a control for ablating `top(count)`."""
        return sorted(self.rank_heads()[::-1][:count])

    def build_table(self) -> list[list[str]]:
        """Return a header row, then one row per layer. Labels are 1-based, like map names."""
        layer_count, head_count = (1 + max(head[axis] for head in self.scores) for axis in (0, 1))
        rows = [
            [f"layer {i + 1}", *(f"{self.scores.get((i, j), 0):.2f}" for j in range(head_count))]
            for i in range(layer_count)
        ]
        return [[self.measure, *(f"head {j + 1}" for j in range(head_count))], *rows]

    def _repr_html_(self) -> str:
        caption = f"Over {self.step_count:,} steps that copy a token" if self.step_count else ""
        return render_html_table(self.build_table(), caption=caption)


def compute_copy_scores(traces: Iterable[Trace]) -> CopyScores:
    totals: dict[Head, float] = {}
    step_count = 0
    for trace in traces:
        if not trace.heads:
            raise InputError(
                f"{trace.model} has no attention heads. Copy scores need a Transformer."
            )
        names = {head: format_head_name(head) for head in trace.heads}
        totals = dict.fromkeys(names, 0.0) | totals
        copyable = (
            i
            for i, is_marker in enumerate(trace.source_marker_mask)
            if not is_marker and i != trace.sink_position
        )
        positions = group_positions_by_text(trace.source, copyable, trace.tokenizer)
        for step in trace.words:
            if token_positions := positions.get(strip_subword_marks(step.token, trace.tokenizer)):
                step_count += 1
                for head, name in names.items():
                    totals[head] += sum(step.other_maps[name][i] for i in token_positions)
    return CopyScores(
        {head: total / (step_count or 1) for head, total in totals.items()}, step_count
    )


def find_best_copy_head(trace: Trace) -> Head | None:
    """Return the head with the highest copy score, or None if no step copies or has heads."""
    scores = compute_copy_scores([trace]) if trace.heads else None
    return scores.rank_heads()[0] if scores and scores.step_count else None


def get_induction_scores(trace: Trace) -> CopyScores | None:
    """Return the induction scores that a recording stores, if any."""
    if not trace.induction_scores:
        return None
    return CopyScores(
        dict(zip(trace.heads, trace.induction_scores, strict=True)), 0, INDUCTION_SCORE
    )
