"""Sparse encoding of a Transformer's per-head attention maps, without negligible weights.

Hundreds of heads on a long text have millions of weights, and nearly all are close to zero.
"""

from typing import NamedTuple

from ptrgen.core.run_options import format_head_name
from ptrgen.core.trace import AttentionMap, Trace

_MIN_WEIGHT = 0.0005  # the player displays three decimals
_MAX_WEIGHT_COUNT = 250_000  # about 2 MB


class SparseMaps(NamedTuple):
    # Per step and head name, a flat list: [position, weight in thousandths, position, ...].
    steps: list[dict[str, list[int]]]
    notices: list[str]


def get_displayed_rows(trace: Trace, name: str) -> list[AttentionMap]:
    """Return the map `name`. A decoder-only model's rows end with the attention to the output."""
    rows = trace.map(name)
    if not trace.is_decoder_only:
        return rows
    shares = trace.get_output_attention(name)
    return [(*row, share) for row, share in zip(rows, shares, strict=True)]


def sparsify_head_maps(trace: Trace) -> SparseMaps:
    if not (names := [format_head_name(head) for head in trace.heads]):
        return SparseMaps([{} for _ in trace.steps], [])
    import numpy as np  # deferred, so that the first render does not wait for it

    maps = [get_displayed_rows(trace, name) for name in names]
    weights = np.array(maps, "float32").swapaxes(0, 1)  # step, head, position
    threshold, notices = _MIN_WEIGHT, []
    if np.count_nonzero(weights >= threshold) > _MAX_WEIGHT_COUNT:
        threshold = (
            np.ceil(np.partition(weights, -_MAX_WEIGHT_COUNT, axis=None)[-_MAX_WEIGHT_COUNT] * 1000)
            / 1000
        )
        notices.append(
            f"To keep this page light, a head's weights below {threshold:.3f} are left out, "
            "except its largest at each step. The trace and the copy scores have them all."
        )
    is_kept = (weights >= threshold) | (
        np.arange(weights.shape[2]) == weights.argmax(axis=2)[..., None]
    )
    pairs = np.stack([is_kept.nonzero()[2], (weights[is_kept] * 1000).round()], axis=1).astype(int)
    rows = iter(np.split(pairs.ravel(), 2 * is_kept.sum(axis=2).cumsum()))
    steps = [{name: next(rows).tolist() for name in names} for _ in trace.steps]
    return SparseMaps(steps, notices)
