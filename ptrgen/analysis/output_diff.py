"""Differences between two runs on the same source text."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from ptrgen.core.trace import Trace


def diff_tokens(old: Sequence[str], new: Sequence[str]) -> tuple[set[int], set[int]]:
    """Return the indices of the tokens deleted from `old` and of those inserted in `new`."""
    deleted, inserted = set(range(len(old))), set(range(len(new)))
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        deleted -= set(range(i, i + size))
        inserted -= set(range(j, j + size))
    return deleted, inserted


def find_first_divergence(free_trace: Trace, forced_trace: Trace) -> int | None:
    """Return the first step at which the free run differs from the reference, or None.

    Before that step, both traces have the same inputs and outputs.
    """
    step_pairs = enumerate(zip(free_trace.steps, forced_trace.steps, strict=False))
    return next(
        (
            t
            for t, (predicted, expected) in step_pairs
            if predicted.token != expected.token or expected.miss
        ),
        None,
    )
