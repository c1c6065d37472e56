"""Adapts any encoder-decoder of the transformers library to the `Network` protocol.

The memory is the encoder output and every layer's cross-attention keys and values. The state is
every layer's self-attention keys and values.
"""

from collections.abc import Collection
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, PreTrainedModel
from transformers.modeling_outputs import MoEModelOutput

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


class EncoderDecoderNetwork(nn.Module):
    capabilities = Capabilities(has_heads=True, can_ablate_heads=True, row_memory_factor=8)
    switch_term_names = ()
    has_coverage = False
    model: PreTrainedModel

    def __init__(
        self, model: PreTrainedModel, start_id: int, heads_off: Collection[Head] = ()
    ) -> None:
        super().__init__()
        self.model, self._start_id, self._heads_off = model, start_id, heads_off

    def ablate_heads(self, heads: Collection[Head]) -> Network:
        return EncoderDecoderNetwork(self.model, self._start_id, heads)

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        check_source_length(source_ids.size(1), get_position_limit(self.model.config, "encoder"))
        encoded = self.model.get_encoder()(input_ids=source_ids, attention_mask=mask.long())
        encoder_states = encoded.last_hidden_state
        # transformers projects the cross-attention keys and values in a decoder step, so run one.
        start_ids = torch.full_like(source_ids[:, 0], self._start_id)
        cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        head_counts = [
            a.size(1) for a in self._decode(start_ids, encoder_states, mask, cache).cross_attentions
        ]
        cross_cache = flatten_cache(cache.cross_attention_cache)
        values = cross_cache[1::2]
        check_heads_exist(self._heads_off, head_counts)
        for layer, head in self._heads_off:
            if values[layer].size(1) != head_counts[layer]:
                raise InputError(
                    "This model's heads share their values, so none can be turned off."
                )
            values[layer][:, head] = 0
        empty_cache = tuple(part[:, :, :0] for part in flatten_cache(cache.self_attention_cache))
        return (encoder_states, *cross_cache), empty_cache

    def step(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        encoder_states, *cross_cache = memory
        max_positions = get_position_limit(self.model.config, "decoder")
        if max_positions and state[0].size(2) >= max_positions:
            raise InputError(f"This model can generate at most {max_positions:,} tokens.")
        cache = EncoderDecoderCache(build_cache(state), build_cache(cross_cache))
        output = self._decode(previous_ids, encoder_states, visible, cache)
        layer_attentions = [weights[:, :, -1] for weights in output.cross_attentions]
        step_output = build_step_output(layer_attentions, output.logits[:, -1])
        return step_output, flatten_cache(cache.self_attention_cache)

    def _decode(
        self,
        ids: Int[Tensor, " batch"],
        encoder_states: Float[Tensor, "batch source size"],
        visible: Bool[Tensor, "batch source"],
        cache: EncoderDecoderCache,
    ) -> Any:
        return self.model(
            # This class has the fields of `BaseModelOutput`, and those that expert models read.
            encoder_outputs=MoEModelOutput(last_hidden_state=encoder_states),
            attention_mask=visible.long(),
            decoder_input_ids=ids[:, None],
            cache=cache,
            use_cache=True,
            output_attentions=True,
        )
