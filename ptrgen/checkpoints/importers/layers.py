"""Inference-only layers for the imported networks, with prepacked weights for speed."""

from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ptrgen.inference.fast.operators import pack_weight, project

_MIN_ROWS_PER_GROUP = 8
_MIN_PACKED_MULTIPLICATIONS = 200_000


class Linear(nn.Linear):
    """A linear layer that caches its packed weight. Do not modify or move it after first use."""

    @cached_property
    def _packed_parameters(self) -> tuple[Tensor, Tensor, Tensor | None]:
        return self.weight, pack_weight(self.weight), self.bias

    def forward(self, input: Tensor) -> Tensor:
        weight, packed_weight, bias = self._packed_parameters
        if input.numel() * self.out_features < _MIN_PACKED_MULTIPLICATIONS:
            return linear(input, weight, bias)
        return project(input, packed_weight, bias)


class LSTMCell(nn.LSTMCell):
    """An LSTM cell with one matmul for all gates. Do not modify or move it after first use."""

    @cached_property
    def _packed_parameters(self) -> tuple[Tensor, Tensor]:
        # tanh(x) = 2 sigmoid(2x) - 1, so doubling the cell gate's weights lets one sigmoid cover
        # all four gates.
        scale = self.bias_ih.new_tensor([1, 1, 2, 1]).repeat_interleave(self.hidden_size)
        weight = torch.cat([self.weight_ih, self.weight_hh], dim=1) * scale[:, None]
        return pack_weight(weight), (self.bias_ih + self.bias_hh) * scale

    def step(
        self,
        inputs: list[Float[Tensor, "batch _"]],
        hidden: Float[Tensor, "batch size"],
        cell: Float[Tensor, "batch size"],
    ) -> tuple[Float[Tensor, "batch size"], Float[Tensor, "batch size"]]:
        gates = project(torch.cat([*inputs, hidden], dim=1), *self._packed_parameters).sigmoid_()
        input_gate, forget_gate, cell_gate, output_gate = gates.chunk(4, dim=1)
        cell = (forget_gate * cell).sub_(input_gate).addcmul_(input_gate, cell_gate, value=2)
        return output_gate * cell.tanh(), cell


def run_encoder(
    rnn: nn.LSTM | nn.GRU,
    embedded: Float[Tensor, "batch source embed"],
    mask: Bool[Tensor, "batch source"],
) -> tuple[Float[Tensor, "batch source hidden"], list[Float[Tensor, "batch directions size"]]]:
    """Return the state at every position, and the final states of each layer and direction.

    The final states are [h] for a GRU and [h, c] for an LSTM.
    """
    if len(mask) == 1:
        states, final_states = rnn(embedded)
        return states, _to_batch_first(final_states)
    lengths = mask.sum(1).cpu()
    group_lengths, group_sizes = (
        part.tolist() for part in lengths.unique_consecutive(return_counts=True)
    )
    if len(group_lengths) > max(1, len(mask) // _MIN_ROWS_PER_GROUP):
        states, final_states = rnn(pack_padded_sequence(embedded, lengths, True, False))
        return pad_packed_sequence(states, True)[0], _to_batch_first(final_states)

    # Rows of equal length need no PackedSequence, which is several times slower on a CPU.
    groups = [
        rnn(rows[:, :n]) for rows, n in zip(embedded.split(group_sizes), group_lengths, strict=True)
    ]
    states = torch.cat([pad(part, (0, 0, 0, mask.size(1) - part.size(1))) for part, _ in groups])
    group_final_states = [_to_batch_first(final_states) for _, final_states in groups]
    return states, [torch.cat(parts) for parts in zip(*group_final_states, strict=True)]


def _to_batch_first(final_states: Tensor | tuple[Tensor, Tensor]) -> list[Tensor]:
    return [
        part.transpose(0, 1)
        for part in (final_states if isinstance(final_states, tuple) else [final_states])
    ]
