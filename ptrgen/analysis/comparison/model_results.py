"""One model's results on a data set, and their token-level alignment with another model's."""

from typing import NamedTuple

from ptrgen.analysis.bootstrap import Statistic
from ptrgen.analysis.example_results import ExampleResult
from ptrgen.inference.engine import Engine
from ptrgen.inference.scoring import ScoredToken

_MIN_ALIGNED_FRACTION = 0.5

# One reference token as scored by each of two models.
TokenPair = tuple[ScoredToken, ScoredToken]


class ModelResults(NamedTuple):
    engine: Engine  # its name is unique within a comparison
    step: int  # the number of training steps; 0 if not recorded
    results: list[ExampleResult]
    statistics: dict[str, Statistic]

    @property
    def name(self) -> str:
        return self.engine.name

    def can_write(self, token: ScoredToken) -> bool:
        """Return whether `token` has a loss of its own, and not that of <unk>."""
        is_copy_missing = token.kind == "source_only" and not self.engine.has_pointer
        return token.loss is not None and token.kind != "neither" and not is_copy_missing


def align_tokens(first: ModelResults, second: ModelResults) -> list[list[TokenPair]]:
    """Pair the reference tokens of each example; [] where the models tokenize it differently.

    If most examples differ, the rest are not representative, so all are [].
    """
    aligned = [
        list(zip(a.reference_tokens, b.reference_tokens, strict=True))
        if [w.lower() for w in a.reference_words] == [w.lower() for w in b.reference_words]
        else []
        for a, b in zip(first.results, second.results, strict=True)
    ]
    reference_count = sum(bool(result.references) for result in first.results)
    is_representative = sum(map(bool, aligned)) >= _MIN_ALIGNED_FRACTION * reference_count
    return aligned if is_representative else [[] for _ in aligned]


def select_writable(
    first: ModelResults, second: ModelResults, pairs: list[TokenPair]
) -> list[TokenPair]:
    """Keep the tokens that both models can write. Only their losses are comparable."""
    return [(a, b) for a, b in pairs if first.can_write(a) and second.can_write(b)]
