"""Conversions between the transformers library's per-layer values and the `Network` protocol."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from transformers import DynamicCache

from ptrgen.core.errors import InputError
from ptrgen.core.run_options import Head, format_head_name
from ptrgen.inference.protocol import StepOutput


def flatten_cache(cache: Any) -> tuple[Tensor, ...]:
    """Return the keys and values of each layer in turn, as one flat tuple."""
    return tuple(part for layer in cache.layers for part in (layer.keys, layer.values))


def build_cache(tensors: Sequence[Tensor]) -> DynamicCache:
    """Invert `flatten_cache`. The cache starts empty because its constructor copies tensors."""
    pairs = list(zip(tensors[::2], tensors[1::2], strict=True))
    cache: Any = DynamicCache([(keys[:, :, :0], values[:, :, :0]) for keys, values in pairs])
    for layer, (keys, values) in zip(cache.layers, pairs, strict=True):
        layer.keys, layer.values = keys, values
    return cache


def build_step_output(
    layer_attentions: Sequence[Float[Tensor, "batch _heads source"]],
    logits: Float[Tensor, "batch vocab"],
) -> StepOutput:
    """Return a map for each head, and their mean as the step's attention."""
    maps = {
        format_head_name((layer, head)): weights
        for layer, heads in enumerate(layer_attentions)
        for head, weights in enumerate(heads.unbind(dim=1))
    }
    mean_attention = torch.cat(tuple(layer_attentions), dim=1).mean(dim=1)
    return StepOutput(mean_attention.log(), logits, None, maps=maps)


def check_heads_exist(heads: Collection[Head], head_counts: Sequence[int]) -> None:
    for layer, head in heads:
        if not (layer < len(head_counts) and head < head_counts[layer]):
            raise InputError(f"This model has no {format_head_name((layer, head))}.")


def get_position_limit(config: Any, side: str) -> int | None:
    """Return how many tokens the "encoder" or the "decoder" has position embeddings for."""
    config = getattr(config, side, None) or config  # a model joined from two has two configs
    limit = getattr(config, f"max_{side}_position_embeddings", None) or getattr(
        config, "max_position_embeddings", None
    )
    # RoBERTa and its relatives number positions from 2.
    return limit - 2 if limit and config.model_type.endswith(("roberta", "camembert")) else limit


def check_source_length(token_count: int, limit: int | None) -> None:
    if limit and token_count > limit:
        raise InputError(
            f"The text has {token_count:,} tokens, and this model's limit is {limit:,}. Set "
            "truncate, among the search settings, to use only its start."
        )
