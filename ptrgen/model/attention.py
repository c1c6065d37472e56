"""Attention over the source positions. The pointer reuses these weights to copy."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn


class AdditiveScore(nn.Module):
    """e_i = v . tanh(W_h h_i + W_s s_t + b) (equation 1).

    With coverage, w_cov cov_i joins the sum inside the tanh (equation 11).
    """

    def __init__(self, encoder_dim: int, hidden_dim: int, size: int, coverage: bool) -> None:
        super().__init__()
        self.W_h = nn.Linear(encoder_dim, size, bias=False)
        self.W_s = nn.Linear(hidden_dim, size)  # its bias is b
        self.v = nn.Parameter(nn.init.normal_(torch.empty(size), std=size**-0.5))
        # w_cov is initialised to zero, so coverage has no effect before training.
        self.w_cov = nn.Parameter(torch.zeros(size)) if coverage else None

    def forward(
        self,
        encoder_states: Float[Tensor, "batch source encoder"],
        decoder_state: Float[Tensor, "batch hidden"],
        coverage: Float[Tensor, "batch source"],
    ) -> Float[Tensor, "batch source"]:
        features = self.W_h(encoder_states) + self.W_s(decoder_state)[:, None]
        if self.w_cov is not None:
            features = features + self.w_cov * coverage[:, :, None]
        return features.tanh() @ self.v


class BilinearScore(nn.Module):
    """e_i = (W s_t) . h_i / sqrt(size) + (u . s_t + u_0) cov_i

    A cheaper alternative to equations 1 and 11. The decoder state s_t determines both the query
    and the weight of the coverage term, which can penalise positions already attended to.
    """

    def __init__(self, encoder_dim: int, hidden_dim: int, coverage: bool) -> None:
        super().__init__()
        self.query = nn.Linear(hidden_dim, encoder_dim, bias=False)
        self.coverage = nn.Linear(hidden_dim, 1) if coverage else None

    def forward(
        self,
        encoder_states: Float[Tensor, "batch source encoder"],
        decoder_state: Float[Tensor, "batch hidden"],
        coverage: Float[Tensor, "batch source"],
    ) -> Float[Tensor, "batch source"]:
        query = self.query(decoder_state) / encoder_states.size(2) ** 0.5
        scores = (encoder_states * query[:, None]).sum(dim=2)
        if self.coverage is not None:
            scores = scores + self.coverage(decoder_state) * coverage
        return scores


def compute_attention_weights(
    scores: Float[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
) -> Float[Tensor, "batch source"]:
    """a_t = softmax(e) over the positions where `mask` is true (equation 2).

    `mask` is applied before the softmax, so that padding receives no probability mass.
    """
    return scores.masked_fill(~mask, -torch.inf).softmax(dim=-1)


def compute_context_vector(
    attention: Float[Tensor, "batch source"], encoder_states: Float[Tensor, "batch source encoder"]
) -> Float[Tensor, "batch encoder"]:
    """c_t = sum_i a_i h_i (equation 3)."""
    return (attention[:, :, None] * encoder_states).sum(dim=1)
