"""Validation metrics under teacher forcing."""

import math
from typing import NamedTuple

import torch

from ptrgen.core.errors import InputError
from ptrgen.core.tokens import TargetKind
from ptrgen.model.network import PointerGenerator
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.objective import Losses, compute_batch_losses
from ptrgen.training.options import TrainingOptions


class ValidationResult(NamedTuple):
    loss: float  # the plain loss per target token
    # Selects the best model: the mean probability of the right token, discounted by the coverage
    # loss. On small data the loss rises with a few confident mistakes while the output improves.
    merit: float
    probability: float
    loss_by_kind: dict[TargetKind, float]
    p_gen_by_kind: dict[TargetKind, float]


@torch.no_grad()
def validate(
    network: PointerGenerator, examples: EncodedDataset, options: TrainingOptions
) -> ValidationResult:
    """Evaluate without dropout, in single precision."""
    network.eval()
    batches = [
        compute_batch_losses(network, batch)
        for batch in examples.iter_sorted_batches(options.batch_size)
    ]
    losses = Losses(*map(torch.cat, zip(*batches, strict=True)))
    check_finite(losses.compute_objective(options).item())
    in_vocabulary, in_source = losses.in_vocabulary, losses.in_source
    kinds: dict[TargetKind, torch.Tensor] = {
        "both": in_vocabulary & in_source,
        "vocab_only": in_vocabulary & ~in_source,
        "source_only": ~in_vocabulary & in_source,
        "neither": ~in_vocabulary & ~in_source,
    }

    def compute_means_by_kind(values: torch.Tensor) -> dict[TargetKind, float]:
        return {kind: values[mask].mean().item() for kind, mask in kinds.items() if mask.any()}

    p_gens = compute_means_by_kind(losses.p_gen) if options.pointer else {}
    target_probability = (-losses.target).exp() * ~losses.miss
    coverage_weight = options.coverage_weight if options.coverage else 0
    discount = (-coverage_weight * losses.coverage).exp()
    loss, merit, probability = (
        v.mean().item() for v in (losses.target, target_probability * discount, target_probability)
    )
    return ValidationResult(loss, merit, probability, compute_means_by_kind(losses.target), p_gens)


def check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError("Training diverged: the loss is not finite. Lower the learning rate.")
