"""Compute ids, mixture and loss from user-entered numbers, using the model's own functions."""

import math
from statistics import fmean
from typing import NamedTuple

import torch

from ptrgen.course.calculator_inputs import CalculatorInputs, parse_inputs
from ptrgen.model.mixture import (
    compute_pointer_distribution,
    extend_distribution,
    mix_distributions,
)
from ptrgen.text.oov import TARGET_KIND_LABELS, OOVHandler


class WordResult(NamedTuple):
    word: str
    id: int
    kind: str
    p_vocab: float
    p_pointer: float
    probability: float
    p_gen: float

    @property
    def generated(self) -> float:
        return self.p_gen * self.p_vocab

    @property
    def copied(self) -> float:
        return (1 - self.p_gen) * self.p_pointer

    @property
    def copy_share(self) -> float | None:
        return self.copied / self.probability if self.probability else None

    @property
    def loss(self) -> float | None:
        return compute_loss(self.probability) if self.probability else None

    @property
    def switch_push(self) -> float | None:
        """Negative gradient of `loss` with respect to the switch logit."""
        # Rounding removes the floating-point residue of a gradient that is exactly 0.
        return None if self.copy_share is None else round(1 - self.copy_share - self.p_gen, 12)


class CalculatorResult(NamedTuple):
    source_ids: list[int]
    encoder_ids: list[int]
    vocab_size: int
    attention: list[float]  # normalized to sum to 1
    p_gen: float
    words: list[WordResult]  # the extended vocabulary
    probabilities: list[float]

    @property
    def mean_loss(self) -> float:
        return fmean(map(compute_loss, self.probabilities))


def evaluate_calculator(inputs: CalculatorInputs) -> CalculatorResult:
    parsed = parse_inputs(inputs)
    handler = OOVHandler(parsed.vocabulary)
    ids, oov_words, words = handler.process_source(parsed.source)
    source_ids = torch.tensor([ids])
    p_gen, p_vocab, attention = (
        torch.tensor([row], dtype=torch.float64)
        for row in ([parsed.p_gen], parsed.p_vocab, parsed.attention)
    )
    distributions = (
        extend_distribution(p_vocab, len(words)),
        compute_pointer_distribution(attention, source_ids, len(words)),
        mix_distributions(p_gen, p_vocab, attention, source_ids, len(oov_words)),
    )
    word_results = []
    for i, (word_p_vocab, p_pointer, probability) in enumerate(torch.cat(distributions).T.tolist()):
        kind = TARGET_KIND_LABELS[handler.classify_target(i, ids)]
        word_results.append(
            WordResult(words[i], i, kind, word_p_vocab, p_pointer, probability, parsed.p_gen)
        )
    return CalculatorResult(
        source_ids=ids,
        encoder_ids=handler.process_target(parsed.source, ()),
        vocab_size=len(parsed.vocabulary),
        attention=parsed.attention,
        p_gen=parsed.p_gen,
        words=word_results,
        probabilities=parsed.probabilities,
    )


def compute_loss(probability: float) -> float:
    return abs(math.log(probability)) if probability else math.inf
