"""Equations 2, 6 and 9 in log space, for the target token only.

A saturated switch then gives a large finite loss and a usable gradient, instead of log 0.
"""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import logsigmoid

# Stands for log 0. A true minus infinity would turn gradients into NaN.
LOG_ZERO = -1e30


def compute_log_attention(
    scores: Float[Tensor, "*batch source"], visible: Bool[Tensor, "*#batch source"]
) -> Float[Tensor, "*batch source"]:
    """log a_t, over the visible positions."""
    return scores.where(visible, -torch.inf).log_softmax(dim=-1)


def compute_target_log_shares(
    log_p_vocab: Float[Tensor, " targets"],
    log_attention: Float[Tensor, "targets source"],
    switch_logit: Float[Tensor, " targets"] | None,
    source_ids: Int[Tensor, "targets source"],
    target_ids: Int[Tensor, " targets"],
    vocab_size: int,
) -> tuple[Float[Tensor, " targets"], Float[Tensor, " targets"]]:
    """The logs of each target's generated share and copied share.

    `log_p_vocab` is the generator's value for the target, or for `<unk>` if it is unknown.
    """
    if switch_logit is None:
        return log_p_vocab, torch.full_like(log_p_vocab, LOG_ZERO)

    is_target = source_ids == target_ids[:, None]
    copied = log_attention.masked_fill(~is_target, LOG_ZERO).logsumexp(dim=1)
    # A temporary id that this row's source lacks stays scored as <unk>.
    generated = log_p_vocab.masked_fill((target_ids >= vocab_size) & is_target.any(dim=1), LOG_ZERO)
    return logsigmoid(switch_logit) + generated, logsigmoid(-switch_logit) + copied


def compute_target_loss(
    log_generated: Float[Tensor, " targets"], log_copied: Float[Tensor, " targets"]
) -> Float[Tensor, " targets"]:
    """-log P(target)."""
    return -torch.logaddexp(log_generated, log_copied)
