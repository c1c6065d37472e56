"""Splits the loss gap of two pointer-generators among the switch, pointer and generator."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ptrgen.analysis.comparison.model_results import TokenPair

PARTS = ("switch", "pointer", "generator")
# Combining two models' parts can give a probability of 0, which would make the split infinite.
_MIN_LOG_PROBABILITY = -40.0


def split_loss_gap(pairs: Sequence[TokenPair]) -> dict[str, float]:
    """Return each part's share of the first model's mean loss minus the second's.

    A share is a Shapley value: the change in loss from swapping that part's output for the other
    model's, averaged over the orders of swapping all three. The shares sum to the gap.
    """
    first, second = (
        np.array([(token.switch_logit, token.log_p_pointer, token.log_p_vocab) for token in tokens])
        for tokens in zip(*pairs, strict=True)
    )
    orders = list(permutations(range(len(PARTS))))
    shares = dict.fromkeys(PARTS, 0.0)
    for order in orders:
        factors = second.copy()
        for part in order:
            previous_loss = _compute_mean_loss(factors)
            factors[:, part] = first[:, part]
            shares[PARTS[part]] += (_compute_mean_loss(factors) - previous_loss) / len(orders)
    return shares


def _compute_mean_loss(factors: NDArray[np.float64]) -> float:
    logit, log_p_pointer, log_p_vocab = factors.T
    log_generated = log_p_vocab - np.logaddexp(0, -logit)
    log_copied = log_p_pointer - np.logaddexp(0, logit)
    return float(-np.logaddexp(log_generated, log_copied).clip(_MIN_LOG_PROBABILITY).mean())
