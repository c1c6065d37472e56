"""Top-k selection from the final distribution without sorting the whole vocabulary."""

import math
from collections.abc import Collection, Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor

from ptrgen.inference.fast.operators import MAX_CACHED_ELEMENTS
from ptrgen.inference.incremental_decoder import StepTensors

_BLOCK_SIZE = 128  # must exceed the maximum beam width
_MAJORITY_PROBABILITY = 0.5001  # 0.5 plus a margin for rounding error
_MAX_DIRECT_TOP_K_ELEMENTS = 16_000

_TopK = tuple[Float[Tensor, "rows count"], Int[Tensor, "rows count"]]


def select_top_k(
    step: StepTensors, size: int, count: int, blocked: Sequence[Collection[int]] = ()
) -> _TopK:
    """Return the `count` largest probabilities and their ids, with `blocked` ids set to 0."""
    size, row_count = math.ceil(size / _BLOCK_SIZE) * _BLOCK_SIZE, step.logits.size(0)
    chunk_rows = max(1, MAX_CACHED_ELEMENTS // size) if step.logits.is_cpu else row_count
    results = []
    for start in range(0, row_count, chunk_rows):
        rows = slice(start, start + chunk_rows)
        chunk = step if row_count <= chunk_rows else step.select_rows(rows)
        table = _zero_blocked(chunk.compute_final_distribution(size), blocked[rows])
        results.append(_compute_blockwise_top_k(table, count))
    if len(results) == 1:
        return results[0]
    values, ids = map(torch.cat, zip(*results, strict=True))
    return values, ids


def find_dominant_copies(step: StepTensors) -> list[tuple[int, float] | None]:
    """Return per row the (id, copy probability) of a position with over 0.5 of the mass, or None.

    No other token can outrank it, so greedy search can skip the generator for that row.
    """
    log_weights, positions = step.log_copy_attention.max(dim=1, keepdim=True)
    columns = step.source_ids.gather(1, positions), log_weights, step.switch_logit
    dominant_copies: list[tuple[int, float] | None] = []
    for (token_id,), (log_weight,), logit in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        copied = math.exp(log_weight) / (1 + math.exp(logit)) if logit < 0 else 0
        dominant_copies.append((token_id, copied) if copied > _MAJORITY_PROBABILITY else None)
    return dominant_copies


def _zero_blocked(
    table: Float[Tensor, "rows size"], blocked: Sequence[Collection[int]]
) -> Float[Tensor, "rows size"]:
    size = table.size(1)
    if flat_indices := [row * size + i for row, ids in enumerate(blocked) for i in ids]:
        table.view(-1)[flat_indices] = 0
    return table


def _compute_blockwise_top_k(table: Float[Tensor, "rows size"], count: int) -> _TopK:
    """Run `topk` on only the blocks with the largest maxima, since it is slow on long rows."""
    if table.numel() <= _MAX_DIRECT_TOP_K_ELEMENTS:
        return table.topk(count)
    blocks = table.unflatten(1, (-1, _BLOCK_SIZE))
    block_indices = blocks.amax(dim=2).topk(min(count, blocks.size(1))).indices[..., None]
    ids = (block_indices * _BLOCK_SIZE + torch.arange(_BLOCK_SIZE, device=table.device)).flatten(1)
    values, columns = table.gather(1, ids).topk(count)
    return values, ids.gather(1, columns)
