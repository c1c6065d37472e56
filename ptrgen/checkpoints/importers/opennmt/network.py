"""OpenNMT-py's recurrent models with copy attention, and its copy generator, for inference."""

from functools import cached_property
from typing import Any, Literal

import torch
from jaxtyping import Bool, Float, Int
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from ptrgen.checkpoints.importers.layers import Linear, LSTMCell, run_encoder
from ptrgen.inference.fast.log_space import compute_log_attention
from ptrgen.inference.fast.operators import pack_weight, project
from ptrgen.inference.fast.recurrence import compute_additive_scores
from ptrgen.inference.protocol import DeferredLogitsNetwork, Memory, State, StepOutput

AttentionType = Literal["mlp", "general", "dot"]


class CommonSettings(BaseModel, frozen=True):
    """The size options that every architecture has, under OpenNMT-py's names."""

    src_vocab_size: int
    tgt_vocab_size: int
    src_word_vec_size: int = Field(ge=1, le=65_536)
    tgt_word_vec_size: int = Field(ge=1, le=65_536)
    dec_hid_size: int = Field(ge=2, le=65_536)
    dec_layers: int = Field(ge=1, le=32)


class RNNSettings(CommonSettings, frozen=True):
    encoder_type: Literal["brnn", "rnn"]
    rnn_type: Literal["LSTM", "GRU"] = "LSTM"
    input_feed: bool = True
    bridge: bool = False
    global_attention: AttentionType
    reuse_copy_attn: bool = False
    copy_attn_type: AttentionType


class _Attention(nn.Module):
    def __init__(self, kind: AttentionType, size: int) -> None:
        super().__init__()
        self.kind = kind
        if kind == "mlp":
            self.linear_context = Linear(size, size, bias=False)
            self.linear_query = Linear(size, size)
            self.v = nn.Linear(size, 1, bias=False)
        elif kind == "general":
            self.linear_in = Linear(size, size, bias=False)
        self.linear_out = Linear(2 * size, size, bias=kind == "mlp")

    @cached_property
    def _doubled_v(self) -> Float[Tensor, " size"]:
        return 2 * self.v.weight[0]

    def compute_keys(
        self, encoder_states: Float[Tensor, "batch source size"]
    ) -> Float[Tensor, "batch source size"]:
        return self.linear_context(encoder_states).mul_(2) if self.kind == "mlp" else encoder_states

    def forward(
        self,
        query: Float[Tensor, "batch size"],
        keys: Float[Tensor, "batch source size"],
        visible: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch source"]:
        if self.kind == "mlp":
            scores = compute_additive_scores(
                keys, self.linear_query.forward(query), self._doubled_v
            )
        else:
            projected_query = self.linear_in(query) if self.kind == "general" else query
            scores = (projected_query[:, None] @ keys.mT)[:, 0]
        return compute_log_attention(scores, visible)


class CopyNetwork(DeferredLogitsNetwork):
    """Base class with the generator and the switch, which both take the decoder output."""

    switch_term_names = ("output", "bias")
    has_coverage = False  # OpenNMT-py's coverage_attn option does not affect the attention

    def _add_generator(self, settings: CommonSettings, pad_id: int) -> None:
        self._pad_id = pad_id
        self.generator = nn.Linear(settings.dec_hid_size, settings.tgt_vocab_size)
        self.switch = nn.Linear(settings.dec_hid_size, 1)

    def compute_logits(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch vocab"]:
        return project(features, *self._generator_parameters)

    @cached_property
    def _generator_parameters(self) -> tuple[Tensor, Tensor]:
        bias = self.generator.bias.clone()
        bias[self._pad_id] = -torch.inf
        return pack_weight(self.generator.weight), bias

    @cached_property
    def _switch_parameters(self) -> tuple[Tensor, Tensor]:
        """Weight and bias of a linear layer that outputs the terms of p_gen's logit.

        They are negated because OpenNMT-py's gate is the probability of copying.
        """
        return pad(-self.switch.weight, (0, 0, 0, 1)), pad(-self.switch.bias, (1, 0))


class OpenNMTNetwork(CopyNetwork):
    def __init__(self, settings: RNNSettings, pad_id: int) -> None:
        super().__init__()
        self.settings = settings
        size, layer_count = settings.dec_hid_size, settings.dec_layers
        bidirectional = settings.encoder_type == "brnn"
        encoder_size = size // 2 if bidirectional else size
        self._is_lstm, self._input_feed = settings.rnn_type == "LSTM", settings.input_feed
        encoder_class, cell_class = (nn.LSTM, LSTMCell) if self._is_lstm else (nn.GRU, nn.GRUCell)
        states_per_layer = 2 if self._is_lstm else 1
        bridge_count = states_per_layer if settings.bridge else 0
        self.source_embedding = nn.Embedding(settings.src_vocab_size, settings.src_word_vec_size)
        self.encoder: nn.LSTM | nn.GRU = encoder_class(
            settings.src_word_vec_size,
            encoder_size,
            layer_count,
            batch_first=True,
            bidirectional=bidirectional,
        )
        self.bridge = nn.ModuleList(
            nn.Linear(encoder_size * layer_count, encoder_size * layer_count)
            for _ in range(bridge_count)
        )
        self.target_embedding = nn.Embedding(settings.tgt_vocab_size, settings.tgt_word_vec_size)
        input_feed_size = size if settings.input_feed else 0
        input_sizes = [settings.tgt_word_vec_size + input_feed_size] + [size] * (layer_count - 1)
        self.decoder = nn.ModuleList(cell_class(width, size) for width in input_sizes)
        self.attention = _Attention(settings.global_attention, size)
        self.copy_attention = (
            None if settings.reuse_copy_attn else _Attention(settings.copy_attn_type, size)
        )
        self._add_generator(settings, pad_id)

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        encoder_states, final_states = run_encoder(
            self.encoder, self.source_embedding(source_ids), mask
        )
        batch_size, layer_count = len(mask), self.settings.dec_layers
        if self.settings.bridge:
            # As in OpenNMT-py, each row is reshaped to the bridge's width, ignoring layer
            # boundaries.
            final_states = [
                bridge(part.reshape(batch_size, -1, layer_count * part.size(2))).relu()
                for bridge, part in zip(self.bridge, final_states, strict=True)
            ]
        # H, and c for an LSTM.
        states_by_type = [
            part.reshape(batch_size, layer_count, -1).unbind(1) for part in final_states
        ]
        keys = [
            a.compute_keys(encoder_states)
            for a in (self.attention, self.copy_attention)
            if a is not None
        ]
        states_by_layer = [part for layer in zip(*states_by_type, strict=True) for part in layer]
        return (encoder_states, *keys), (torch.zeros_like(states_by_layer[0]), *states_by_layer)

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        (encoder_states, keys, *copy_keys), (output, *previous_states) = memory, state
        embeddings, layers, attention, copy_attention = self._step_modules
        inputs, next_states = [embeddings.index_select(0, previous_ids)], list[Tensor]()
        if self._input_feed:
            inputs.append(output)
        if self._is_lstm:
            for lstm, hidden, cell in zip(
                layers, previous_states[::2], previous_states[1::2], strict=True
            ):
                next_states += lstm.step(inputs, hidden, cell)
                inputs = [next_states[-2]]
        else:
            for gru, hidden in zip(layers, previous_states, strict=True):
                next_states.append(gru(torch.cat(inputs, dim=1), hidden))
                inputs = [next_states[-1]]

        (top_hidden,) = inputs
        log_weights = attention.forward(top_hidden, keys, visible)
        context = log_weights.exp().unsqueeze(1).bmm(encoder_states).squeeze(1)
        output = attention.linear_out.forward(torch.cat([context, top_hidden], dim=1))
        output = output if attention.kind == "mlp" else output.tanh()
        log_copy_weights = copy_attention(output, *copy_keys, visible) if copy_attention else None

        switch_terms = linear(output, *self._switch_parameters)
        step_output = StepOutput(log_weights, None, switch_terms, log_copy_weights, features=output)
        return step_output, (output, *next_states)

    @cached_property
    def _step_modules(self) -> tuple[Tensor, list[Any], _Attention, _Attention | None]:
        """Cached, because `nn.Module` attribute lookups take a tenth of a small model's step."""
        layers = list(self.decoder)
        return self.target_embedding.weight, layers, self.attention, self.copy_attention
