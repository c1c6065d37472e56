"""Finds the symptoms in which one model is worse than another, and their likely causes."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ptrgen.analysis.bootstrap import Statistic, estimate_differences
from ptrgen.analysis.comparison.loss_gap import split_loss_gap
from ptrgen.analysis.comparison.model_results import (
    ModelResults,
    TokenPair,
    align_tokens,
    select_writable,
)
from ptrgen.analysis.example_results import ExampleResult
from ptrgen.analysis.measures import Fraction, to_fraction

_MIN_TEXT_FRACTION = 0.02  # the smallest net fraction of texts that makes a finding


class Finding(str):
    """A sentence that says how one model is worse than another."""

    symptom: str
    model: str  # the worse model
    against: str
    effect: float  # the points of mean ROUGE-1 that `model` loses on `examples`
    examples: list[int]  # indices of the texts on which it is worse, the largest difference first

    def with_fields(self, **fields: object) -> Self:
        vars(self).update(fields)
        return self


class _Pair:
    """A model that may be worse than `other`."""

    def __init__(self, model: ModelResults, other: ModelResults) -> None:
        self.model, self.other = model, other
        self.aligned = align_tokens(model, other)
        self._output_counts = Counter(result.output.text for result in model.results)
        self._reference_counts = Counter(tuple(result.references) for result in model.results)

    @cached_property
    def writable(self) -> list[list[TokenPair]]:
        return [select_writable(self.model, self.other, pairs) for pairs in self.aligned]

    def is_collapsed(self, result: ExampleResult) -> bool:
        """Return whether the output is shared by far more texts than its references are."""
        expected_count = (
            self._reference_counts[tuple(result.references)] if result.references else 1
        )
        return self._output_counts[result.output.text] > 2 * expected_count

    def list_causes(self) -> dict[str, str]:
        """Return the settings that put the model at a disadvantage."""
        own, other = self.model.engine, self.other.engine
        search, other_search = own.search, other.search
        size, other_size = len(own.vocabulary), len(other.vocabulary)
        # A Transformer copies and avoids repetition without a pointer or coverage.
        is_same_family = own.capabilities.has_heads == other.capabilities.has_heads
        causes = {
            "pointer": (
                is_same_family and other.has_pointer and not own.has_pointer,
                "it has no pointer",
            ),
            "vocabulary": (
                size <= other_size / 2,
                f"its vocabulary has only {size:,} entries, against {other_size:,}",
            ),
            "coverage": (
                is_same_family and other.network.has_coverage and not own.network.has_coverage,
                "it has no coverage",
            ),
            "blocking": (
                other_search.no_repeat_ngram and not search.no_repeat_ngram,
                "it does not block repeated n-grams",
            ),
            "max_length": (
                search.max_length < other_search.max_length,
                f"its maximum length is {search.max_length}, against {other_search.max_length}",
            ),
            "min_length": (
                search.min_length != other_search.min_length,
                f"its minimum length is {search.min_length}, against {other_search.min_length}",
            ),
            "truncate": (
                0 < search.truncate < (other_search.truncate or math.inf),
                f"it reads only the first {search.truncate:,} source tokens",
            ),
            "training": (
                0 < self.model.step <= self.other.step / 2,
                f"it has had less training, {self.model.step:,} steps against {self.other.step:,}",
            ),
        }
        return {name: text for name, (applies, text) in causes.items() if applies}


class _Symptom(NamedTuple):
    template: str  # takes the two models' formatted values
    format_spec: str
    get_fraction: Callable[[_Pair, int, ExampleResult], Fraction]  # takes an example and its index
    causes: tuple[str, ...] = ()
    sign: int = 1  # -1 if a lower value is worse
    tolerance: float = 0  # the smallest difference that counts on one text; a quarter of it overall
    ideal: float | None = None  # if set, the worse model must also be the farther from this value

    def is_worse(self, value: float, other_value: float) -> bool:
        if self.ideal is not None:
            deviation = self.sign * (value - self.ideal)
            if deviation <= max(abs(other_value - self.ideal), self.tolerance / 2):
                return False
        return self.sign * (value - other_value) > self.tolerance / 4


def _get_length_ratio(_: _Pair, __: int, result: ExampleResult) -> Fraction:
    return len(result.output.ids) * bool(result.references), result.reference_length


_SYMPTOMS = {
    "cut_off": _Symptom(
        "has {} of its outputs cut off, against {}",
        ".0%",
        lambda _, __, result: (result.output.cut_off, 1),
        ("max_length", "coverage", "training"),
    ),
    "unknown_words": _Symptom(
        "recalls {} of the out-of-vocabulary reference words that the source holds, against {}",
        ".0%",
        lambda pair, i, result: to_fraction(
            result.is_recalled(a) for a, b in pair.aligned[i] if a.kind == b.kind == "source_only"
        ),
        ("pointer", "max_length", "training"),
        sign=-1,
    ),
    "misses": _Symptom(
        "cannot write {} of the reference tokens, against {}",
        ".1%",
        lambda pair, _, result: to_fraction(
            not pair.model.can_write(token) for token in result.reference_tokens
        ),
        ("pointer", "vocabulary", "truncate"),
    ),
    "unk": _Symptom(
        "writes <unk> in {} of its outputs, against {}",
        ".0%",
        lambda _, __, result: (result.unk_count > 0, 1),
        ("pointer", "vocabulary", "training"),
    ),
    "repeats": _Symptom(
        "repeats itself more than the references do in {} of its outputs, against {}",
        ".0%",
        lambda _, __, result: (result.excess_repeat_count > 0, 1),
        ("coverage", "blocking", "pointer", "training"),
    ),
    "collapse": _Symptom(
        "collapses onto a few outputs: {} of its texts share theirs with other texts, against {}",
        ".0%",
        lambda pair, _, result: (pair.is_collapsed(result), 1),
        ("pointer", "max_length", "training"),
    ),
    "short": _Symptom(
        "writes too little: its outputs are {} times as long as the references, against {}",
        ".2f",
        _get_length_ratio,
        ("max_length", "min_length", "training"),
        sign=-1,
        tolerance=0.2,
        ideal=1,
    ),
    "long": _Symptom(
        "writes too much: its outputs are {} times as long as the references, against {}",
        ".2f",
        _get_length_ratio,
        ("min_length", "coverage", "training"),
        tolerance=0.2,
        ideal=1,
    ),
    "loss": _Symptom(
        "has a loss of {} on the reference tokens that both can write, against {}",
        ".2f",
        lambda pair, i, _: to_fraction(token.loss for token, _ in pair.writable[i]),
        ("pointer", "vocabulary", "coverage", "truncate", "training"),
        tolerance=0.1,
    ),
    # Reported only if no other symptom explains it.
    "rouge1": _Symptom(
        "has a ROUGE-1 of {}, against {}",
        ".1f",
        lambda _, __, result: (result.scores.get("rouge1", 0), bool(result.scores)),
        ("pointer", "vocabulary", "coverage", "max_length", "min_length", "truncate", "training"),
        sign=-1,
    ),
}


def find_differences(models: Sequence[ModelResults]) -> list[Finding]:
    """Compare the first model with each other one. The largest effect comes first."""
    findings: list[Finding] = []
    for other in models[1:]:
        pairs = _Pair(models[0], other), _Pair(other, models[0])
        statistics = [_collect_statistics(pair) for pair in pairs]
        differences = estimate_differences(
            {name: (statistics[0][name], statistics[1][name]) for name in _SYMPTOMS}
        )
        names = [name for name, difference in differences.items() if difference.is_significant]
        for pair, own, others in zip(pairs, statistics, statistics[::-1], strict=True):
            candidates = list(_iter_findings(pair, {n: (own[n], others[n]) for n in names}))
            findings += [f for f in candidates if f.symptom != "rouge1"] or candidates
    return sorted(findings, key=lambda finding: (-finding.effect, -len(finding.examples)))


def _collect_statistics(pair: _Pair) -> dict[str, Statistic]:
    return {
        name: Statistic.from_fractions(
            symptom.get_fraction(pair, i, result) for i, result in enumerate(pair.model.results)
        )
        for name, symptom in _SYMPTOMS.items()
    }


def _iter_findings(
    pair: _Pair, statistics: dict[str, tuple[Statistic, Statistic]]
) -> Iterator[Finding]:
    text_count, causes = len(pair.model.results), pair.list_causes()
    own_rouge, other_rouge = (
        np.array([result.scores.get("rouge1", 0) for result in model.results])
        for model in (pair.model, pair.other)
    )
    reference_count = sum(bool(result.references) for result in pair.model.results)
    for name, (own, other) in statistics.items():
        symptom, values = _SYMPTOMS[name], (own.value or 0, other.value or 0)
        with np.errstate(invalid="ignore"):  # NaN where an example has no value
            gaps = symptom.sign * (np.divide(*own.counts.T) - np.divide(*other.counts.T))
        worse_count = int((gaps > symptom.tolerance).sum())
        better_count = int((gaps < -symptom.tolerance).sum())
        # A sign test as well, since the bootstrap is overconfident on a few texts.
        noise = max(2 * math.sqrt(worse_count + better_count), _MIN_TEXT_FRACTION * text_count)
        if worse_count - better_count <= noise or not symptom.is_worse(*values):
            continue
        examples = np.lexsort((own_rouge - other_rouge, -gaps))[:worse_count]
        effect = float((other_rouge - own_rouge)[examples].sum()) / (reference_count or 1)
        numbers = (format(value, symptom.format_spec) for value in values)
        sentences = [
            f"{pair.model.name} {symptom.template.format(*numbers)} for {pair.other.name}.",
            *_describe_details(pair, name),
        ]
        if likely_causes := [causes[cause] for cause in symptom.causes if cause in causes]:
            sentences.append(f"Likely cause: {'; '.join(likely_causes)}.")
        sentences.append(f"This affects {worse_count:,} of {text_count:,} texts")
        cost = f"{effect:.1f} points of" if effect >= 0.05 else "no"
        sentences[-1] += f", which cost it {cost} ROUGE-1." if reference_count else "."
        yield Finding(" ".join(sentences)).with_fields(
            symptom=name,
            model=pair.model.name,
            against=pair.other.name,
            effect=effect,
            examples=examples.tolist(),
        )


def _describe_details(pair: _Pair, symptom: str) -> list[str]:
    models = pair.model, pair.other
    if symptom == "collapse":
        own, other = (len({result.output.text for result in m.results}) for m in models)
        return [f"It has {own:,} distinct outputs, against {other:,}."]
    if symptom == "loss" and all(model.engine.has_pointer for model in models):
        parts = split_loss_gap([token for tokens in pair.writable for token in tokens])
        shares = ", ".join(f"{share:z.2f} from the {part}" for part, share in parts.items())
        return [f"The gap is {shares}."]
    return []
