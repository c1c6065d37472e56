"""The negative log-likelihood of the targets, and the coverage loss."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from ptrgen.core.errors import InputError
from ptrgen.text.vocabulary import PAD, UNK


def compute_step_loss(
    final: Float[Tensor, "*targets size"], target_ids: Int[Tensor, " *targets"], unk_id: int = UNK
) -> Float[Tensor, " *targets"]:
    """-log P(target) (equation 6). The switch learns from this alone: it has no labels.

    A target id outside `final` cannot be produced, so it is scored as `unk_id`.
    """
    ids = target_ids.masked_fill(target_ids >= final.size(-1), unk_id)
    probability = final.gather(-1, ids[..., None])[..., 0]
    return -(probability + 1e-12).log()  # the epsilon keeps the loss and gradient finite


def compute_sequence_loss(
    step_losses: Float[Tensor, "batch steps"], mask: Bool[Tensor, "batch steps"]
) -> Float[Tensor, " batch"]:
    """The mean over each target's own steps, without its padding (equation 7)."""
    return step_losses.masked_fill(~mask, 0).sum(dim=1) / mask.sum(dim=1)


def compute_coverage_loss(
    attention: Float[Tensor, "*batch steps source"],
) -> Float[Tensor, "*batch steps"]:
    """sum_i min(a_i, cov_i) (equation 12), where cov_t sums the steps before t (equation 10)."""
    coverage = pad(attention.cumsum(dim=-2), (0, 0, 1, -1))  # shifted by one step
    return torch.minimum(attention, coverage).sum(dim=-1)


def compute_loss_with_oov(
    final_dist: Float[Tensor, "*targets size"],
    target_ids: Int[Tensor, " *targets"],
    vocab_size: int,
    pad_id: int = PAD,
    unk_id: int = UNK,
) -> Float[Tensor, ""]:
    """Return the mean of equation 6 under `final_dist`, ignoring targets equal to `pad_id`."""
    size = final_dist.size(-1)
    if size < vocab_size:
        raise InputError(f"final_dist has {size} entries, but vocab_size is {vocab_size}.")
    if final_dist.shape[:-1] != target_ids.shape:
        raise InputError(
            f"target_ids of shape {tuple(target_ids.shape)} does not match final_dist of shape "
            f"{tuple(final_dist.shape)}: each target needs one row."
        )
    if not 0 <= unk_id < vocab_size or unk_id == pad_id:
        raise InputError(
            f"unk_id must be in range(vocab_size) and differ from pad_id; got {unk_id}."
        )
    is_real = target_ids != pad_id
    return compute_step_loss(final_dist.float()[is_real], target_ids[is_real], unk_id).mean()
