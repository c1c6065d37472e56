"""The definition of every corpus-level measure, as a `Statistic` that can be resampled."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ptrgen.analysis.bootstrap import Statistic
from ptrgen.analysis.example_results import ExampleResult
from ptrgen.analysis.overlap_metrics import EXAMPLE_METRICS, CorpusScorer
from ptrgen.core.trace import COPY_SHARE_THRESHOLD

Fraction = tuple[float, float]  # one example's numerator and denominator


class Measure(NamedTuple):
    label: str
    format_spec: str


# The keys are fields of `Evaluation`.
MEASURES = {
    "rouge1": Measure("ROUGE-1", ".1f"),
    "rouge2": Measure("ROUGE-2", ".1f"),
    "rougeL": Measure("ROUGE-L", ".1f"),
    "rougeLsum": Measure("ROUGE-Lsum", ".1f"),
    "exact_match": Measure("exact match", ".1f"),
    "chrf": Measure("chrF", ".1f"),
    "bleu": Measure("BLEU", ".1f"),
    "loss": Measure("Loss per reference token", ".3f"),
    "output_length": Measure("Tokens per output", ".1f"),
    "reference_length": Measure("Tokens per reference", ".1f"),
    "length_ratio": Measure("Length ratio", ".2f"),
    "unknown_recall": Measure("Recall of unknown words", ".1%"),
    "copy_rate": Measure("Words mostly copied", ".1%"),
    "new_word_rate": Measure("Words that the source lacks", ".1%"),
    "distinct_rate": Measure("Distinct outputs", ".1%"),
    "repeat_rate": Measure("Outputs that repeat", ".1%"),
    "reference_repeat_rate": Measure("References that repeat", ".1%"),
    "unk_rate": Measure("Outputs with <unk>", ".1%"),
    "cut_off_rate": Measure("Outputs cut off", ".1%"),
}


def to_fraction(values: Iterable[float | None]) -> Fraction:
    """Return the sum and count of `values`. Any None makes the measure undefined."""
    numbers = [math.nan if value is None else value for value in values]
    return sum(numbers), len(numbers)


_FRACTIONS: dict[str, Callable[[ExampleResult], Fraction]] = {
    "loss": lambda r: to_fraction(token.loss for token in r.reference_tokens),
    "output_length": lambda r: (len(r.output_tokens), 1),
    "reference_length": lambda r: (r.reference_length, bool(r.references)),
    "length_ratio": lambda r: (len(r.output_tokens) * bool(r.references), r.reference_length),
    "unknown_recall": lambda r: to_fraction(
        r.is_recalled(token) for token in r.reference_tokens if token.kind == "source_only"
    ),
    "copy_rate": lambda r: to_fraction(
        (token.copy_share or 0) > COPY_SHARE_THRESHOLD for token in r.output_tokens
    ),
    "new_word_rate": lambda r: to_fraction(token.kind == "vocab_only" for token in r.output_tokens),
    "repeat_rate": lambda r: (r.repeat_count > 0, 1),
    "reference_repeat_rate": lambda r: to_fraction(n > 0 for n in r.reference_repeat_counts),
    "unk_rate": lambda r: (r.unk_count > 0, 1),
    "cut_off_rate": lambda r: (r.output.cut_off, 1),
}


def collect_statistics(
    results: Sequence[ExampleResult], scorer: CorpusScorer | None
) -> dict[str, Statistic]:
    """Return the statistic of each measure. `scorer` holds the references, if there are any."""
    statistics = {
        name: Statistic.from_fractions(map(get_fraction, results))
        for name, get_fraction in _FRACTIONS.items()
    }
    output_counts = Counter(result.output.text for result in results)
    statistics["distinct_rate"] = Statistic.from_fractions(
        (1 / output_counts[result.output.text], 1) for result in results
    )
    if scorer:
        statistics |= scorer.collect_statistics([result.output.text for result in results])
        for name in EXAMPLE_METRICS:
            statistics[name] = Statistic.from_fractions(
                (result.scores.get(name, 0), name in result.scores) for result in results
            )
    return {name: statistics[name] for name in MEASURES if name in statistics}
