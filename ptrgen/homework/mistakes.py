"""Common mistakes: their names, their fixes, and implementations that reproduce them.

Each `compute_faulty_*` function is the reference implementation with the given `mistakes` injected,
so that a user's output can be matched against one mistake or a combination.
"""

from collections.abc import Callable, Container
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ptrgen.homework import cases
from ptrgen.model.attention import compute_attention_weights
from ptrgen.model.loss import compute_coverage_loss, compute_step_loss
from ptrgen.model.mixture import extend_distribution, mix_distributions
from ptrgen.text.vocabulary import UNK

_SECOND_SOFTMAX = (
    "a second softmax",
    "These are probabilities already. Another softmax flattens them.",
)
_CLAMPED = (
    "clamped OOV ids",
    "A temporary id is moved into the vocabulary. Add n_oov zeros to p_vocab, and keep the ids.",
)
_SCATTER = (
    "scatter in place of scatter_add",
    "scatter overwrites, so a word loses what it had. scatter_add sums all that it gets.",
)
# Maps a mistake key to its display name and the advice shown to the student.
MISTAKES = {
    "no_mask": ("no mask", "Padding gets attention. Set its scores to -inf before the softmax."),
    "zero_mask": (
        "a mask of zero in place of minus infinity",
        "A score of 0 still gets weight, since exp(0) is 1. Use scores.masked_fill(~mask, -inf).",
    ),
    "late_mask": (
        "a mask after the softmax",
        "The weights no longer add up to 1. Mask the scores before the softmax.",
    ),
    "flipped_mask": ("a flipped mask", "The mask is true on real tokens. Fill where it is false."),
    "batch_softmax": ("a softmax over the batch", "Take it over the positions, with dim=-1."),
    "softmax_again": _SECOND_SOFTMAX,
    "masked_softmax_again": _SECOND_SOFTMAX,
    "softmax_of_scores": _SECOND_SOFTMAX,
    "softmax_of_p_vocab": _SECOND_SOFTMAX,
    "softmax_of_attention": _SECOND_SOFTMAX,
    "overflow": (
        "NaN on extreme scores",
        "exp overflows or vanishes. Use torch.softmax, which subtracts each row's largest score.",
    ),
    "no_sigmoid": ("no sigmoid", "This is the logit. The sigmoid turns it into p_gen."),
    "no_bias": ("no bias", "Add b before the sigmoid."),
    "as_unk": ("<unk> for an unknown word", "The pointer needs a temporary id for it."),
    "id_per_position": ("a new id at every position", "A word that comes again keeps its id."),
    "scatter": _SCATTER,
    "scatter_over_generator": _SCATTER,
    "swapped_gate": ("a swapped gate", "p_gen scales the generator, and 1 - p_gen the pointer."),
    "clamp_to_last": _CLAMPED,
    "clamp_to_unk": _CLAMPED,
    "clamp_to_zero": _CLAMPED,
    "padding_in_sum": ("padding in the sum", "Leave out the steps where the mask is false."),
    "padding_in_count": ("padding in the denominator", "Divide by mask.sum()."),
    "no_mean": ("a sum in place of the mean", "Divide by mask.sum()."),
    "mean_of_rows": (
        "a mean of each row's mean",
        "That is the paper's equation 7. Here every real token of the batch counts the same.",
    ),
    "log_of_zero": (
        "the log of zero",
        "Gather the target's probability first, and add a small number such as 1e-12 in the log.",
    ),
    "current_step": (
        "the current step included in coverage",
        "Coverage sums only the steps before this one, so it is zero at the first step.",
    ),
    "last_step_only": ("coverage of the last step only", "Coverage sums all earlier steps."),
    "cut_gradient": (
        "a cut gradient",
        "The values are right, but training cannot learn through them. Look for detach(), item(), "
        ".data, no_grad() or a new torch.tensor(...).",
    ),
    "mixed_rows": (
        "rows that affect each other",
        "Each row is right alone, and wrong in a batch. Check the dim of every sum and index.",
    ),
}

_MistakeKeys = Container[str]


def compute_faulty_attention(mistakes: _MistakeKeys, scores: Tensor, mask: Tensor) -> Tensor:
    softmax_mask = ~mask if "flipped_mask" in mistakes else mask
    if "zero_mask" in mistakes:
        scores = scores * mask
    if any(key in mistakes for key in ("no_mask", "zero_mask", "late_mask")):
        softmax_mask = torch.ones_like(mask)
    if "batch_softmax" in mistakes:
        weights = compute_attention_weights(scores.T, softmax_mask.T).T
    else:
        weights = compute_attention_weights(scores, softmax_mask)
    if "late_mask" in mistakes:
        weights = weights * mask
    if "masked_softmax_again" in mistakes:
        weights = compute_attention_weights(weights, mask)
    if "softmax_of_scores" in mistakes:
        weights = compute_attention_weights(scores.softmax(dim=-1), mask)
    return weights.softmax(dim=-1) if "softmax_again" in mistakes else weights


def compute_faulty_p_gen(mistakes: _MistakeKeys, *inputs: Tensor) -> Tensor:
    p_gen = cases.compute_p_gen(*inputs)
    if "no_bias" in mistakes:
        p_gen = (p_gen.logit() - inputs[-1]).sigmoid()
    return p_gen.logit() if "no_sigmoid" in mistakes else p_gen


def compute_faulty_ids(
    mistakes: _MistakeKeys, tokens: list[str], vocab: dict[str, int]
) -> tuple[list[int], list[str]]:
    ids, oov_words = cases.compute_extended_ids(tokens, vocab)
    if "id_per_position" in mistakes:
        oov_words = [token for token in tokens if token not in vocab]
        new_ids = iter(range(len(vocab), len(vocab) + len(tokens)))
        ids = [i if i < len(vocab) else next(new_ids) for i in ids]
    if "as_unk" in mistakes:
        ids = [i if i < len(vocab) else UNK for i in ids]
    return ids, oov_words


def compute_faulty_mixture(
    mistakes: _MistakeKeys,
    p_gen: Tensor,
    p_vocab: Tensor,
    attention: Tensor,
    ids: Tensor,
    n_oov: int,
) -> Tensor:
    vocab_size = p_vocab.size(1)
    p_gen = 1 - p_gen if "swapped_gate" in mistakes else p_gen
    p_vocab = p_vocab.softmax(dim=1) if "softmax_of_p_vocab" in mistakes else p_vocab
    attention = attention.softmax(dim=1) if "softmax_of_attention" in mistakes else attention
    replacement_ids = {"clamp_to_last": vocab_size - 1, "clamp_to_unk": UNK, "clamp_to_zero": 0}
    for key, replacement_id in replacement_ids.items():
        if key in mistakes:
            ids = ids.masked_fill(ids >= vocab_size, replacement_id)
    final = mix_distributions(p_gen, p_vocab, attention, ids, n_oov)
    generated, copied = (
        p_gen * extend_distribution(p_vocab, vocab_size + n_oov),
        (1 - p_gen) * attention,
    )
    if "scatter" in mistakes:
        final = generated + torch.zeros_like(final).scatter(1, ids, copied)
    if "scatter_over_generator" in mistakes:
        final = generated.scatter(1, ids, copied)
    return final.softmax(dim=1) if "softmax_again" in mistakes else final


def compute_faulty_loss(
    mistakes: _MistakeKeys, final: Tensor, targets: Tensor, mask: Tensor
) -> Tensor:
    losses = compute_step_loss(
        final.softmax(dim=-1) if "softmax_again" in mistakes else final, targets
    )
    row_sums = (losses if "padding_in_sum" in mistakes else losses * mask).sum(dim=1)
    row_counts = (torch.ones_like(mask) if "padding_in_count" in mistakes else mask).sum(dim=1)
    if "mean_of_rows" in mistakes:
        return (row_sums / row_counts).mean()
    return row_sums.sum() / (1 if "no_mean" in mistakes else row_counts.sum())


def compute_faulty_coverage_loss(mistakes: _MistakeKeys, attention: Tensor) -> Tensor:
    if "current_step" in mistakes:
        return torch.minimum(attention, attention.cumsum(dim=1)).sum(dim=2)
    if "last_step_only" in mistakes:
        return torch.minimum(attention, pad(attention, (0, 0, 1, -1))).sum(dim=2)
    return compute_coverage_loss(attention)


# Maps an exercise to its faulty implementation and the mistake keys that it supports.
FAULTY_IMPLEMENTATIONS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "attention": (
        compute_faulty_attention,
        ("no_mask", "zero_mask", "late_mask", "flipped_mask", "batch_softmax", "softmax_again",
         "masked_softmax_again", "softmax_of_scores"),
    ),
    "switch": (compute_faulty_p_gen, ("no_sigmoid", "no_bias")),
    "extended_ids": (compute_faulty_ids, ("as_unk", "id_per_position")),
    "mixture": (
        compute_faulty_mixture,
        ("scatter", "scatter_over_generator", "swapped_gate", "softmax_again", "softmax_of_p_vocab",
         "softmax_of_attention", "clamp_to_last", "clamp_to_unk", "clamp_to_zero"),
    ),
    "loss": (
        compute_faulty_loss,
        ("padding_in_sum", "padding_in_count", "no_mean", "mean_of_rows", "softmax_again"),
    ),
    "coverage_loss": (compute_faulty_coverage_loss, ("current_step", "last_step_only")),
}  # fmt: skip
