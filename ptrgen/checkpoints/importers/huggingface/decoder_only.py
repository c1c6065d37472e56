"""Adapts any decoder-only model of the transformers library to the `Network` protocol.

The prompt is the source. Its last token is the input of the first step, and the state is every
layer's keys and values. The vocabulary has one entry more than the model, which serves as `<unk>`:
a prompt position that holds it is left out, as if the prompt did not contain it.
"""

from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar
from copy import copy
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import DynamicCache, PreTrainedModel

from ptrgen.checkpoints.importers.huggingface.layers import (
    build_cache,
    build_step_output,
    check_heads_exist,
    check_source_length,
    flatten_cache,
    get_position_limit,
)
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import Head
from ptrgen.inference.protocol import Capabilities, Memory, Network, State, StepOutput
from ptrgen.text.vocabulary import Vocabulary

_OUTPUT_PROJECTION_NAMES = ("o_proj", "out_proj", "c_proj", "dense")
_MAX_PASS_TOKENS = 256  # per batch of source variants; more rows would mostly add padding
# The heads that the current thread's forward pass ablates. The model itself is shared.
_ablated_heads = ContextVar[Collection[Head]]("ablated_heads", default=())


class _Sequence(NamedTuple):
    """A prompt followed by target tokens, for one forward pass."""

    row: int
    ids: list[int]
    queries: list[int]  # the positions whose next token is scored
    targets: list[int]  # that token, for each query
    cached_length: int = 0  # the leading positions that equal the original's


class DecoderOnlyNetwork(nn.Module):
    switch_term_names = ()
    has_coverage = False

    def __init__(self, model: PreTrainedModel, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.model, self._hidden_id, self._filler_id = model, vocabulary.unk, vocabulary.sos
        self._heads_off: Collection[Head] = ()
        config = model.config.get_text_config(decoder=True)
        self._position_limit = get_position_limit(config, "decoder")
        self._head_counts = [config.num_attention_heads] * config.num_hidden_layers
        projections = [
            child
            for module in model.modules()
            for name, child in module.named_children()
            if "Attention" in type(module).__name__ and name in _OUTPUT_PROJECTION_NAMES
        ]
        for layer, projection in enumerate(projections):
            hook = partial(_zero_ablated_heads, layer, config.num_attention_heads)
            projection.register_forward_pre_hook(hook)
        self.capabilities = Capabilities(
            has_heads=True,
            can_ablate_heads=len(projections) == config.num_hidden_layers,
            scores_in_one_pass=True,
            is_decoder_only=True,
            row_memory_factor=16,
        )

    def ablate_heads(self, heads: Collection[Head]) -> Network:
        check_heads_exist(heads, self._head_counts)
        network = copy(self)
        network._heads_off = heads
        return network

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        """Cache the prompt, except its last token. Hidden positions and padding move left."""
        check_source_length(source_ids.size(1), self._position_limit)
        is_kept, order = (mask & (source_ids != self._hidden_id)).byte().sort(dim=1, stable=True)
        is_kept[:, -1] = 1  # the filler stands for a prompt that is hidden entirely
        ids, cache = self._fill_hidden(source_ids.gather(1, order)), DynamicCache()
        positions = (is_kept.cumsum(dim=1) - 1).clamp(min=0)
        inputs = {"attention_mask": is_kept.long(), "position_ids": positions}
        self._run(self.model.base_model, ids, cache, **inputs)
        state = tuple(part[:, :, :-1] for part in flatten_cache(cache))
        return (order, is_kept.bool(), ids[:, -1]), state

    def step(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        (order, is_kept, last_prompt_ids), source_length = memory, visible.size(1)
        output_length = state[0].size(2) + 1 - source_length
        ids = self._fill_hidden(previous_ids) if output_length else last_prompt_ids
        positions = is_kept.sum(dim=1, keepdim=True) + output_length - 1
        if self._position_limit and positions.max() >= self._position_limit:
            raise InputError(
                f"This model's limit is {self._position_limit:,} tokens for the text and the "
                "output together. Shorten the text, or lower max_length."
            )
        mask = pad((is_kept & visible.gather(1, order)).long(), (0, output_length), value=1)
        inputs = {"attention_mask": mask, "position_ids": positions, "output_attentions": True}
        output = self._run(self.model, ids[:, None], cache := build_cache(state), **inputs)
        columns = torch.stack(output.attentions)[:, :, :, -1, :source_length]
        weights = torch.zeros_like(columns).scatter_(3, order[:, None].expand_as(columns), columns)
        logits = pad(output.logits[:, -1], (0, 1), value=-torch.inf)
        return build_step_output(weights.unbind(), logits), flatten_cache(cache)

    def score_source_variants(
        self, sources: Sequence[list[int]], target_ids: list[int], steps: Sequence[Sequence[int]]
    ) -> Iterator[tuple[int, list[float]]]:
        """Each variant runs only from its first hidden position to its last scored step."""
        targets = [self._filler_id if i == self._hidden_id else i for i in target_ids]
        sequences = []
        for row, (source_ids, row_steps) in enumerate(zip(sources, steps, strict=True)):
            prompt = [i for i in source_ids if i != self._hidden_id] or [self._filler_id]
            queries = [len(prompt) - 1 + t for t in row_steps]
            ids = prompt + targets[: row_steps[-1]]
            sequences.append(_Sequence(row, ids, queries, [targets[t] for t in row_steps]))
        original, cache = sequences[0], DynamicCache()
        yield from self._score_batch([original], cache)
        for batch in _batch_variants(original, sequences[1:]):
            length = batch[0].cached_length
            prefix = [t[:, :, :length].expand(len(batch), -1, -1, -1) for t in flatten_cache(cache)]
            yield from self._score_batch(batch, build_cache(prefix))

    def _score_batch(
        self, batch: Sequence[_Sequence], cache: DynamicCache
    ) -> Iterator[tuple[int, list[float]]]:
        """Rows are padded on the right, where the causal mask hides the padding."""
        start, end = batch[0].cached_length, max(len(sequence.ids) for sequence in batch)
        rows = [s.ids[start:] + [self._filler_id] * (end - len(s.ids)) for s in batch]
        queries = sorted({query for sequence in batch for query in sequence.queries})
        ids, kept = (torch.tensor(v, device=self.model.device) for v in (rows, queries))
        logits = self._run(self.model, ids, cache, logits_to_keep=kept - start).logits
        for sequence, row_logits in zip(batch, logits, strict=True):
            log_probabilities = row_logits[list(map(queries.index, sequence.queries))].log_softmax(
                1
            )
            target_rows = range(len(sequence.targets))
            yield sequence.row, log_probabilities[target_rows, sequence.targets].tolist()

    def _fill_hidden(self, ids: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
        return ids.masked_fill(ids == self._hidden_id, self._filler_id)

    def _run(
        self,
        module: nn.Module,
        ids: Int[Tensor, "batch length"],
        cache: DynamicCache,
        **inputs: Any,
    ) -> Any:
        with _ablated_heads.set(self._heads_off):
            return module(input_ids=ids, cache=cache, use_cache=True, **inputs)


def _batch_variants(original: _Sequence, variants: list[_Sequence]) -> Iterator[list[_Sequence]]:
    """Group the variants that start to differ from `original` at about the same position."""

    def find_cached_length(variant: _Sequence) -> int:
        pairs = zip(variant.ids[: variant.queries[0]], original.ids, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    variants = [v._replace(cached_length=find_cached_length(v)) for v in variants]
    batch: list[_Sequence] = []
    for variant in sorted(variants, key=lambda v: v.cached_length):
        end = max(len(sequence.ids) for sequence in [*batch, variant])
        if batch and (len(batch) + 1) * (end - batch[0].cached_length) > _MAX_PASS_TOKENS:
            yield batch
            batch = []
        batch.append(variant)
    if batch:
        yield batch


def _zero_ablated_heads(
    layer: int, head_count: int, _: nn.Module, inputs: tuple[Tensor, ...]
) -> tuple[Tensor] | None:
    """Forward pre-hook of an attention's output projection, whose input is the joined heads."""
    if not (heads := [head for head_layer, head in _ablated_heads.get() if head_layer == layer]):
        return None
    by_head = inputs[0].unflatten(-1, (head_count, -1)).clone()
    by_head[..., heads, :] = 0
    return (by_head.flatten(-2),)
