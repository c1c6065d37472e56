"""The switch that divides each step between generating and copying."""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class CopySwitch(nn.Module):
    """p_gen = sigmoid(w_c . c_t + w_s . s_t + w_x . x_t + b) (equation 8)."""

    TERMS = ("context", "state", "input", "bias")

    def __init__(self, hidden_dim: int, embed_dim: int, context_dim: int | None = None) -> None:
        super().__init__()
        self.w_c = nn.Linear(context_dim or hidden_dim, 1, bias=False)
        self.w_s = nn.Linear(hidden_dim, 1, bias=False)
        self.w_x = nn.Linear(embed_dim, 1, bias=False)
        self.b = nn.Parameter(torch.zeros(1))

    def compute_terms(
        self,
        context: Float[Tensor, "*batch encoder"],
        decoder_state: Float[Tensor, "*batch hidden"],
        decoder_input: Float[Tensor, "*batch embed"],
    ) -> Float[Tensor, "*batch 4"]:
        """Return the four summands of the sigmoid's logit, in the order of `TERMS`."""
        weighted = [self.w_c(context), self.w_s(decoder_state), self.w_x(decoder_input)]
        return torch.cat([*weighted, self.b.expand_as(weighted[0])], dim=-1)

    def forward(
        self,
        context: Float[Tensor, "*batch encoder"],
        decoder_state: Float[Tensor, "*batch hidden"],
        decoder_input: Float[Tensor, "*batch embed"],
    ) -> Float[Tensor, "*batch 1"]:
        return (
            self.compute_terms(context, decoder_state, decoder_input)
            .sum(-1, keepdim=True)
            .sigmoid()
        )
