"""Paired bootstrap intervals for any measure that is a function of per-example sums."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

_RESAMPLE_COUNT = 2_000
_MAX_WEIGHT_ELEMENTS = 4_000_000  # bounds the memory of one block of resamples


class ScoreDifference(BaseModel, frozen=True):
    """One model's score minus another's, with a 95% paired bootstrap interval."""

    mean: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        return not self.low <= 0 <= self.high

    def format(self, format_spec: str) -> str:
        mean, low, high = (f"{x:+z{format_spec}}" for x in (self.mean, self.low, self.high))
        return f"{mean} ({low} to {high})"


def _compute_ratio(sums: Sequence[float]) -> float:
    return sums[0] / sums[1] if sums[1] else math.nan


class Statistic(NamedTuple):
    counts: NDArray[np.float64]  # (examples, fields)
    reduce: Callable[[Sequence[float]], float] = (
        _compute_ratio  # maps the column sums to the measure
    )

    @classmethod
    def from_fractions(cls, fractions: Iterable[tuple[float, float]]) -> Statistic:
        """Build the ratio of summed numerators to summed denominators."""
        return cls(np.array(list(fractions), dtype=np.float64))

    @property
    def value(self) -> float | None:
        """The measure over all examples, or None if it is undefined."""
        value = self.reduce(self.counts.sum(axis=0).tolist())
        return None if math.isnan(value) else value


def estimate_differences[K](
    pairs: Mapping[K, tuple[Statistic, Statistic]],
) -> dict[K, ScoreDifference]:
    """Return the first minus the second of each pair, omitting pairs with an undefined value.

    All statistics share each resample, so that per-example difficulty cancels out.
    """
    means = {
        key: first.value - second.value
        for key, (first, second) in pairs.items()
        if first.value is not None and second.value is not None
    }
    samples = iter(_resample_statistics([statistic for key in means for statistic in pairs[key]]))
    differences = {}
    for key, mean in means.items():
        low, high = np.nanpercentile(next(samples) - next(samples), [2.5, 97.5]).round(10)
        differences[key] = ScoreDifference(mean=mean, low=low, high=high)
    return differences


def _resample_statistics(statistics: Sequence[Statistic]) -> list[NDArray[np.float64]]:
    if not statistics:
        return []
    example_count, rng = len(statistics[0].counts), np.random.default_rng(0)
    block_size = max(1, _MAX_WEIGHT_ELEMENTS // example_count)
    values: list[list[float]] = [[] for _ in statistics]
    for start in range(0, _RESAMPLE_COUNT, block_size):
        row_count = min(block_size, _RESAMPLE_COUNT - start)
        draws = rng.integers(example_count, size=(row_count, example_count))
        weights = np.array([np.bincount(row, minlength=example_count) for row in draws], float)
        for statistic, resampled in zip(statistics, values, strict=True):
            resampled += map(statistic.reduce, (weights @ statistic.counts).tolist())
    return list(map(np.array, values))
