"""Summaries of a trace's reliance: by part of the answer, and against the copy share."""

import math
from collections.abc import Iterable
from itertools import groupby, pairwise
from statistics import correlation, fmean
from typing import NamedTuple

from ptrgen.core.trace import COPY_SHARE_THRESHOLD, Trace


class AnswerPart(NamedTuple):
    """A run of output words that depend on the same source parts."""

    start: int  # step indices; `end` is exclusive
    end: int
    shares: tuple[float, ...]  # for each source part, the largest share that a word loses

    @property
    def parts(self) -> list[int]:
        """The source parts whose share exceeds `COPY_SHARE_THRESHOLD`, the largest first."""
        indices = [i for i, share in enumerate(self.shares) if share > COPY_SHARE_THRESHOLD]
        return sorted(indices, key=lambda i: -self.shares[i])


class Agreement(NamedTuple):
    """How well reliance matches the copy share, over the output tokens that the source holds."""

    token_count: int
    correlation: float | None  # Pearson's; None if either measure is constant
    mean_difference: float  # absolute
    same_side_share: float  # of tokens with both measures on one side of `COPY_SHARE_THRESHOLD`


def compute_part_dependence(trace: Trace) -> list[AnswerPart]:
    """Split the output by the `source_parts` that it depends on. This shows use, not truth."""
    if not trace.source_parts:
        return []
    starts = [t for t, step in enumerate(trace.words) if t == 0 or step.space_before]
    words = []
    for start, end in pairwise([*starts, len(trace.words)]):
        # A word's probability is the product of those of its tokens.
        columns = zip(*(step.part_reliance for step in trace.steps[start:end]), strict=True)
        shares = tuple(1 - math.prod(1 - share for share in column) for column in columns)
        words.append(AnswerPart(start, end, shares))
    runs = [list(run) for _, run in groupby(words, key=lambda word: set(word.parts))]
    return [
        AnswerPart(
            run[0].start, run[-1].end, tuple(map(max, zip(*(w.shares for w in run), strict=True)))
        )
        for run in runs
    ]


def compute_reliance_agreement(traces: Iterable[Trace]) -> Agreement:
    """Compare the two measures. Tokens that the source lacks are left out: both are 0 there."""
    pairs = [
        (step.reliance, step.copy_share)
        for trace in traces
        for step in trace.words
        if step.reliance is not None and step.copy_share is not None and step.token in trace.source
    ]
    if not pairs:
        return Agreement(0, None, 0.0, 0.0)
    reliances, copy_shares = zip(*pairs, strict=True)
    both_vary = len(set(reliances)) > 1 and len(set(copy_shares)) > 1
    return Agreement(
        token_count=len(pairs),
        correlation=correlation(reliances, copy_shares) if both_vary else None,
        mean_difference=fmean(abs(a - b) for a, b in pairs),
        same_side_share=fmean(
            (a > COPY_SHARE_THRESHOLD) == (b > COPY_SHARE_THRESHOLD) for a, b in pairs
        ),
    )
