"""Token blocking by `min_length` and `no_repeat_ngram`.

A blocked token cannot be selected. The remaining probabilities are not renormalized.
"""

from collections.abc import Iterable, Sequence

from ptrgen.core.run_options import SearchSettings
from ptrgen.core.trace import BlockReason


def find_blocked_ids(
    output_ids: Sequence[int], search: SearchSettings, stop_ids: Iterable[int]
) -> dict[int, BlockReason]:
    """Map each id that may not follow `output_ids` to the setting that blocks it."""
    blocked: dict[int, BlockReason] = {}
    if n := search.no_repeat_ngram:
        prefix = output_ids[len(output_ids) - n + 1 :]  # the first n - 1 tokens of the next n-gram
        for start in range(len(output_ids) - n + 1):
            if output_ids[start : start + n - 1] == prefix:
                blocked[output_ids[start + n - 1]] = "no_repeat_ngram"
    if len(output_ids) < search.min_length:
        blocked.update(dict.fromkeys(stop_ids, "min_length"))
    return blocked
