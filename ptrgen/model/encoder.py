"""The encoder: a bidirectional LSTM that gives one state h_i for each source position."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn


class Encoder(nn.Module):
    def __init__(self, embed_dim: int, encoder_dim: int, layers: int, dropout: float) -> None:
        super().__init__()
        input_dims = [embed_dim] + [encoder_dim] * (layers - 1)
        half_dim = encoder_dim // 2
        self.rightward = nn.ModuleList(nn.LSTM(n, half_dim, batch_first=True) for n in input_dims)
        self.leftward = nn.ModuleList(nn.LSTM(n, half_dim, batch_first=True) for n in input_dims)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, embedded: Float[Tensor, "batch source embed"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Float[Tensor, "batch source encoder"], Float[Tensor, "batch encoder"]]:
        """Return every h_i, and the concatenated final states of the two directions.

        The leftward LSTM reads each row reversed within its own length. Padding thus comes
        last in both directions, so it cannot affect the state of a real token.
        """
        rows = torch.arange(len(mask), device=mask.device)
        positions = torch.arange(mask.size(1), device=mask.device)
        last_index = mask.sum(1) - 1
        reversed_index = torch.where(mask, last_index[:, None] - positions, positions)[..., None]

        states = embedded
        for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
            inputs = self.dropout(states)
            right, _ = rightward(inputs)
            left, _ = leftward(inputs.gather(1, reversed_index.expand_as(inputs)))
            layer = torch.cat([right, left.gather(1, reversed_index.expand_as(left))], dim=-1)
            # Residual connections above the first layer keep depth from slowing convergence.
            states = layer if states is embedded else states + layer
        return states, torch.cat([right[rows, last_index], left[rows, last_index]], dim=-1)
