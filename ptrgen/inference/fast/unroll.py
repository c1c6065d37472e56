"""Runs the native decoder over known inputs: a whole target in training, one token in search."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from ptrgen.inference.fast.log_space import compute_log_attention
from ptrgen.inference.fast.operators import apply_layer
from ptrgen.inference.fast.recurrence import (
    AdditiveScores,
    ContextVector,
    LinearProjection,
    make_step_function,
)
from ptrgen.model.attention import AdditiveScore, BilinearScore
from ptrgen.model.network import PointerGenerator

_MAX_CELL_ROWS = 4
_Vector = Float[Tensor, "batch hidden"]


class EncoderOutput(NamedTuple):
    states: Float[Tensor, "batch source encoder"]
    keys: Float[Tensor, "batch source size"]  # the part of the score that no step changes


class DecoderState(NamedTuple):
    hidden: Float[Tensor, "batch hidden"]
    cell: Float[Tensor, "batch hidden"]
    context: Float[Tensor, "batch encoder"]
    coverage: Float[Tensor, "batch source"]


class DecoderOutput(NamedTuple):
    x: Float[Tensor, "batch steps embed"]
    s: Float[Tensor, "batch steps hidden"]
    log_attention: Float[Tensor, "batch steps source"]
    context: Float[Tensor, "batch steps encoder"]


def encode(
    network: PointerGenerator,
    source_ids: Int[Tensor, "batch source"],
    mask: Bool[Tensor, "batch source"],
) -> tuple[EncoderOutput, DecoderState]:
    states, (hidden, cell) = network.encode(source_ids, mask)
    score = network.attention
    keys = (
        2 * apply_layer(score.W_h, states).float() if isinstance(score, AdditiveScore) else states
    )
    initial_zeros = torch.zeros_like(states[:, 0]), torch.zeros_like(mask, dtype=torch.float32)
    return EncoderOutput(states, keys), DecoderState(hidden[0], cell[0], *initial_zeros)


def unroll(
    network: PointerGenerator,
    previous_ids: Int[Tensor, "batch steps"],
    encoded: EncoderOutput,
    state: DecoderState,
    visible: Bool[Tensor, "batch source"],
) -> tuple[DecoderOutput, DecoderState]:
    x = network.dropout(network.embed(previous_ids))
    if network.feed_context is not None:
        with torch.autocast(x.device.type, enabled=False):
            return _unroll_with_input_feeding(network, x, encoded, state, visible)

    s, hidden, cell = _run_decoder_lstm(network.decoder, x, state)
    inputs, scores = _prepare_scores(network.attention, s, encoded.keys)
    coverage, steps = state.coverage, []
    with torch.autocast(x.device.type, enabled=False):
        for step in zip(*(part.float().unbind(1) for part in inputs), strict=True):
            steps.append(compute_log_attention(scores(*step, coverage), visible))
            if network.settings.coverage:
                coverage = coverage + steps[-1].exp()
    log_a = torch.stack(steps, dim=1)
    context = log_a.exp() @ encoded.states
    final_state = DecoderState(hidden, cell, context[:, -1], coverage)
    return DecoderOutput(x, s, log_a, context), final_state


def _run_decoder_lstm(
    lstm: nn.LSTM, x: Float[Tensor, "batch steps embed"], state: DecoderState
) -> tuple[Float[Tensor, "batch steps hidden"], _Vector, _Vector]:
    """Return every s_t, and the final hidden and cell states. No input depends on attention."""
    if x.size(1) == 1 and len(x) <= _MAX_CELL_ROWS and not lstm.training:
        # On a CPU, nn.LSTM repacks its weights at every call; lstm_cell does not.
        hidden, cell = torch.lstm_cell(x[:, 0], (state.hidden, state.cell), *lstm.parameters())
        return hidden[:, None], hidden, cell
    s, (hidden, cell) = lstm(x, (state.hidden[None], state.cell[None]))
    return s, hidden[0], cell[0]


def _prepare_scores(
    score: AdditiveScore | BilinearScore,
    s: Float[Tensor, "batch steps hidden"],
    keys: Float[Tensor, "batch source size"],
) -> tuple[list[Tensor], Callable[..., Float[Tensor, "batch source"]]]:
    """Return the score's inputs for all steps, and a function that adds one step's coverage."""
    if isinstance(score, AdditiveScore):
        return [apply_layer(score.W_s, s)], make_step_function(
            AdditiveScores(keys, score.v, score.w_cov)
        )
    matches = (score.query(s) * keys.size(2) ** -0.5) @ keys.mT
    if score.coverage is None:
        return [matches], lambda match, _: match
    return [matches, score.coverage(s)], torch.addcmul


def _unroll_with_input_feeding(
    network: PointerGenerator,
    embedded: Float[Tensor, "batch steps embed"],
    encoded: EncoderOutput,
    state: DecoderState,
    visible: Bool[Tensor, "batch source"],
) -> tuple[DecoderOutput, DecoderState]:
    """The paper's decoder: each step's input includes the previous step's context vector."""
    score, feed, lstm = network.attention, network.feed_context, network.decoder
    assert isinstance(score, AdditiveScore) and feed is not None
    w_input, w_hidden, b_input, b_hidden = lstm.parameters()
    compute_input = make_step_function(LinearProjection(feed.weight, feed.bias))
    compute_gates = make_step_function(
        LinearProjection(torch.cat([w_input, w_hidden], dim=1), b_input + b_hidden)
    )
    compute_query = make_step_function(LinearProjection(score.W_s.weight, score.W_s.bias))
    compute_scores = make_step_function(AdditiveScores(encoded.keys, score.v, score.w_cov))
    compute_context = make_step_function(ContextVector(encoded.states.float()))

    s, cell, context, coverage = (part.float() for part in state)
    steps = []
    for word in embedded.unbind(1):
        x = compute_input(torch.cat([word, context], dim=1))
        input_gate, forget_gate, cell_gate, output_gate = compute_gates(
            torch.cat([x, s], dim=1)
        ).chunk(4, dim=1)
        cell = torch.addcmul(forget_gate.sigmoid() * cell, input_gate.sigmoid(), cell_gate.tanh())
        s = output_gate.sigmoid() * cell.tanh()
        log_a = compute_log_attention(compute_scores(compute_query(s), coverage), visible)
        attention = log_a.exp()
        context, coverage = compute_context(attention), coverage + attention
        steps.append((x, s, log_a, context))
    unrolled = DecoderOutput(*(torch.stack(part, dim=1) for part in zip(*steps, strict=True)))
    return unrolled, DecoderState(s, cell, context, coverage)
