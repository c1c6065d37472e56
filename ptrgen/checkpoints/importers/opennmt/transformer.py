"""OpenNMT-py's Transformer with copy attention, for inference.

Its copy distribution is the first cross-attention head of the last decoder layer.
"""

import math
from typing import Literal, Self, cast

import torch
from jaxtyping import Bool, Float, Int
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, relu

from ptrgen.checkpoints.importers.layers import Linear
from ptrgen.checkpoints.importers.opennmt.network import CommonSettings, CopyNetwork
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import format_head_name
from ptrgen.inference.fast.log_space import compute_log_attention
from ptrgen.inference.protocol import Capabilities, Memory, State, StepOutput

_HiddenStates = Float[Tensor, "batch length size"]
_HeadStates = Float[Tensor, "batch heads _length head_size"]


class TransformerSettings(CommonSettings, frozen=True):
    enc_layers: int = Field(ge=1, le=32)
    # The defaults are the fixed values of releases that lack these options.
    heads: int = Field(default=8, ge=1, le=64)
    transformer_ff: int = Field(default=2048, ge=1, le=65_536)
    pos_ffn_activation_fn: Literal["relu", "gelu"] = "relu"
    norm_eps: float = Field(default=1e-6, gt=0, le=1)
    add_qkvbias: bool
    add_ffnbias: bool
    positions: int  # row count of the position encoding table; 0 if there is none

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if not self.src_word_vec_size == self.tgt_word_vec_size == self.dec_hid_size:
            raise ValueError("word_vec_size must equal the hidden size")
        if self.dec_hid_size % self.heads:
            raise ValueError("heads must divide the hidden size")
        return self


class _Embedding(nn.Embedding):
    positions: Float[Tensor, "positions 1 size"] | None

    def __init__(self, vocab_size: int, settings: TransformerSettings) -> None:
        super().__init__(vocab_size, settings.dec_hid_size)
        # The table comes from the checkpoint, since its formula differs between versions.
        table = (
            torch.empty(settings.positions, 1, settings.dec_hid_size)
            if settings.positions
            else None
        )
        self.register_buffer("positions", table)

    def embed(self, ids: Int[Tensor, "batch length"], start: int) -> _HiddenStates:
        if self.positions is None:
            return self(ids)
        if (end := start + ids.size(1)) > len(self.positions):
            raise InputError(
                f"This model has encodings for {len(self.positions):,} positions only."
            )
        return self(ids) * math.sqrt(self.embedding_dim) + self.positions[start:end, 0]


class _MultiHeadAttention(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.heads, size = settings.heads, settings.dec_hid_size
        self.linear_keys = Linear(size, size, bias=settings.add_qkvbias)
        self.linear_values = Linear(size, size, bias=settings.add_qkvbias)
        self.linear_query = Linear(size, size, bias=settings.add_qkvbias)
        self.final_linear = Linear(size, size, bias=settings.add_qkvbias)

    def project_keys_values(self, x: _HiddenStates) -> tuple[_HeadStates, _HeadStates]:
        return self._split_heads(self.linear_keys(x)), self._split_heads(self.linear_values(x))

    def forward(
        self,
        x: _HiddenStates,
        keys: _HeadStates,
        values: _HeadStates,
        visible: Bool[Tensor, "batch keys"],
    ) -> tuple[_HiddenStates, Float[Tensor, "batch heads length keys"]]:
        """Return the attention output and the log attention weights of each head."""
        queries = self._split_heads(self.linear_query(x)) / math.sqrt(keys.size(-1))
        log_weights = compute_log_attention(queries @ keys.mT, visible[:, None, None])
        return self.final_linear(
            (log_weights.exp() @ values).transpose(1, 2).flatten(2)
        ), log_weights

    def _split_heads(self, x: _HiddenStates) -> _HeadStates:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


class _FeedForward(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self.w_1 = Linear(settings.dec_hid_size, settings.transformer_ff, bias=settings.add_ffnbias)
        self.w_2 = Linear(settings.transformer_ff, settings.dec_hid_size, bias=settings.add_ffnbias)
        self._activation = relu if settings.pos_ffn_activation_fn == "relu" else gelu

    def forward(self, x: _HiddenStates) -> _HiddenStates:
        return x + self.w_2(self._activation(self.w_1(self.layer_norm(x))))


class _EncoderLayer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.layer_norm = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self.self_attn = _MultiHeadAttention(settings)
        self.feed_forward = _FeedForward(settings)

    def forward(self, x: _HiddenStates, mask: Bool[Tensor, "batch source"]) -> _HiddenStates:
        normed = self.layer_norm(x)
        attended, _ = self.self_attn(normed, *self.self_attn.project_keys_values(normed), mask)
        return self.feed_forward(x + attended)


class _DecoderLayer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.layer_norm_1 = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self.self_attn = _MultiHeadAttention(settings)
        self.layer_norm_2 = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self.context_attn = _MultiHeadAttention(settings)
        self.feed_forward = _FeedForward(settings)

    def forward(
        self, x: _HiddenStates, source: Memory, past: State, visible: Bool[Tensor, "batch source"]
    ) -> tuple[_HiddenStates, Float[Tensor, "batch heads source"], State]:
        """Run one decoder step. `source` and `past` are each a (keys, values) pair."""
        normed = self.layer_norm_1(x)
        current = self.self_attn.project_keys_values(normed)
        keys, values = (torch.cat(pair, dim=2) for pair in zip(past, current, strict=True))
        self_attention_mask = visible.new_ones(len(x), keys.size(2))
        x = x + self.self_attn(normed, keys, values, self_attention_mask)[0]
        attended, log_weights = self.context_attn(self.layer_norm_2(x), *source, visible)
        return self.feed_forward(x + attended), log_weights[:, :, 0], (keys, values)


class OpenNMTTransformer(CopyNetwork):
    capabilities = Capabilities(defers_logits=True, has_heads=True)

    def __init__(self, settings: TransformerSettings, pad_id: int) -> None:
        super().__init__()
        self.settings = settings
        self.source_embedding = _Embedding(settings.src_vocab_size, settings)
        self.encoder = nn.ModuleList(_EncoderLayer(settings) for _ in range(settings.enc_layers))
        self.encoder_norm = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self.target_embedding = _Embedding(settings.tgt_vocab_size, settings)
        self.decoder = nn.ModuleList(_DecoderLayer(settings) for _ in range(settings.dec_layers))
        self.decoder_norm = nn.LayerNorm(settings.dec_hid_size, settings.norm_eps)
        self._add_generator(settings, pad_id)

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        """Return each decoder layer's cross-attention keys and values, and its empty cache."""
        x = self.source_embedding.embed(source_ids, 0)
        for layer in self.encoder:
            x = layer(x, mask)
        x = self.encoder_norm(x)
        layers = cast(list[_DecoderLayer], self.decoder)
        memory = tuple(
            part for layer in layers for part in layer.context_attn.project_keys_values(x)
        )
        return memory, tuple(part[:, :, :0] for part in memory)

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        x = self.target_embedding.embed(previous_ids[:, None], start=state[0].size(2))
        next_state, maps = list[Tensor](), {}
        for i, layer in enumerate(self.decoder):
            layer_slice = slice(2 * i, 2 * i + 2)
            x, log_weights, past = layer(x, memory[layer_slice], state[layer_slice], visible)
            next_state += past
            for head, weights in enumerate(log_weights.exp().unbind(1)):
                maps[format_head_name((i, head))] = weights
        output = self.decoder_norm(x[:, 0])
        switch_terms = linear(output, *self._switch_parameters)
        step_output = StepOutput(log_weights[:, 0], None, switch_terms, maps=maps, features=output)
        return step_output, tuple(next_state)
