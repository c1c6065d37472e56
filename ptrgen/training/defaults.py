"""Chooses the options that a user left unset, from the data and the training budget.

The choice uses an estimate of speed, never a measurement, so equal inputs give equal options.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from ptrgen.data.pairs import Pair
from ptrgen.text.vocabulary import build_vocabulary
from ptrgen.training.options import AUTOMATIC_OPTIONS, DEFAULT_MINUTES, TrainingOptions

type OptionValues = dict[str, int | float]


class _Preset(NamedTuple):
    embed_dim: int
    hidden_dim: int
    attention_dim: int
    encoder_layers: int
    max_batch_size: int
    min_pair_count: int  # below this many pairs in a run, a smaller network ends up better


_PRESETS = (
    _Preset(64, 128, 64, 1, max_batch_size=32, min_pair_count=0),
    _Preset(96, 192, 64, 1, max_batch_size=64, min_pair_count=200_000),
    _Preset(128, 256, 128, 2, max_batch_size=128, min_pair_count=500_000),
)
_SIZE_OPTIONS = ("embed_dim", "hidden_dim", "attention_dim", "encoder_layers")
_MAX_TOKENS_PER_ROW = 200  # a batch of longer pairs gets proportionally fewer rows
_MIN_BATCH_SIZE = 4
_LONG_SOURCE_TOKENS = 100  # from here on, padding and attention are most of a step's cost
_SORT_POOL, _LONG_SOURCE_SORT_POOL = 4, 16
_RATE_TIMES_HIDDEN_DIM = 1.024  # 0.008 at a hidden_dim of 128
_MAX_LEARNING_RATE = 0.01
_SMALL_VOCAB_SIZE = 3_000
_MAX_EXTRA_MISS_RATE = 0.005  # of target tokens, that the small vocabulary may make unwritable
_MAX_FULL_WEIGHT_MISS_RATE = 0.01
_LOW_MISS_WEIGHT = 0.1
_MAX_COVERAGE_LENGTH_RATIO = 0.45  # a longer target must attend to source positions repeatedly
_DROPOUT_BY_MAX_EPOCHS = ((12, 0.05), (30, 0.15), (math.inf, 0.3))
_VALIDATION_TIME_SHARE = 0.02  # beside the validations at the snapshot steps
_MIN_VALIDATIONS = 4
_MIN_USEFUL_STEPS = 1_000
_MAX_SAMPLED_PAIRS = 20_000
_MULTIPLY_ADDS_PER_SECOND = 3.5e9  # of the forward pass, when training on one AVX2 core
_ATTENTION_ELEMENT_COST = 20  # in multiply-adds; these elementwise operations are memory-bound


class _DataStatistics(NamedTuple):
    source_length: float
    target_length: float
    vocab_size: int  # the entries that the pairs fill


def choose_options(
    requested: TrainingOptions,
    training: Sequence[Pair],
    validation: Sequence[Pair],
    speed: float = 1,
    force_coverage_loss: bool = False,
) -> tuple[OptionValues, float]:
    """Return values for unset options, and the estimated number of steps.

    `speed` is the device's training speed, as a multiple of one CPU core's.
    """
    explicit = requested.model_dump(exclude_unset=True, exclude_none=True)
    sample = training[:: len(training) // _MAX_SAMPLED_PAIRS + 1]
    vocabulary_values, used_vocab_size = _choose_vocabulary(requested, sample)
    data = _DataStatistics(
        fmean(len(pair.source_tokens) for pair in sample),
        fmean(len(pair.target_tokens) + 1 for pair in sample),
        used_vocab_size,
    )
    is_long = data.source_length >= _LONG_SOURCE_TOKENS
    for preset in reversed(_PRESETS):
        values: OptionValues = {name: getattr(preset, name) for name in _SIZE_OPTIONS}
        values["attention_dim"] //= 2 if is_long else 1
        values["batch_size"] = _choose_batch_size(preset, data)
        candidate = TrainingOptions.model_validate(values | explicit)
        pair_count = _estimate_pair_count(candidate, data, speed)
        if pair_count >= preset.min_pair_count:
            break

    is_compression = data.target_length < _MAX_COVERAGE_LENGTH_RATIO * data.source_length
    needs_coverage_loss = force_coverage_loss or (
        is_compression and requested.tokens != "characters"
    )
    epochs = pair_count / len(training)
    learning_rate = min(_MAX_LEARNING_RATE, _RATE_TIMES_HIDDEN_DIM / candidate.hidden_dim)
    values |= vocabulary_values | {
        "attention_dim": min(
            values["attention_dim"], candidate.encoder_dim or candidate.hidden_dim
        ),
        "sort_pool": _LONG_SOURCE_SORT_POOL if is_long else _SORT_POOL,
        "learning_rate": float(f"{learning_rate:.1g}"),
        "dropout": next(rate for limit, rate in _DROPOUT_BY_MAX_EPOCHS if epochs <= limit),
        "coverage_weight": requested.coverage_weight if needs_coverage_loss else 0,
    }
    if requested.is_timed:  # validating a pair costs a third of training on it
        affordable = int(3 * _VALIDATION_TIME_SHARE * pair_count / len(validation))
        values["validations"] = min(requested.validations, max(_MIN_VALIDATIONS, affordable))
    unset = {n: values[n] for n in AUTOMATIC_OPTIONS if n in values and n not in explicit}
    return unset, pair_count / candidate.batch_size


def format_options(values: Mapping[str, int | float]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in values.items())


def get_budget_warning(options: TrainingOptions, step_count: float) -> str | None:
    if options.steps or step_count >= _MIN_USEFUL_STEPS:
        return None
    return (
        f"This time allows only about {float(f'{step_count:.1g}'):,.0f} steps, and most tasks need "
        f"{_MIN_USEFUL_STEPS:,} or more. Train for longer, or truncate long sources."
    )


def _choose_vocabulary(
    requested: TrainingOptions, pairs: Sequence[Pair]
) -> tuple[OptionValues, int]:
    """Return `vocab_size` and `miss_weight`, and the number of entries that `pairs` fill."""
    token_pairs = [(pair.source_tokens, pair.target_tokens) for pair in pairs]
    vocabulary = build_vocabulary(token_pairs, requested.vocab_size, requested.min_examples)
    if "vocab_size" in requested.model_fields_set:
        return {}, len(vocabulary)
    # The ids of the target tokens that cannot be copied; infinite for an unknown one.
    generated_ids = [
        vocabulary.ids.get(word, math.inf)
        for source, target in token_pairs
        for word in target
        if word not in source
    ]
    token_count = sum(len(target) for _, target in token_pairs)
    small_miss_rate, miss_rate = (
        sum(word_id >= size for word_id in generated_ids) / token_count
        for size in (_SMALL_VOCAB_SIZE, requested.vocab_size)
    )
    # The output layer dominates a step's cost, so a smaller vocabulary buys more steps.
    is_small_enough = small_miss_rate - miss_rate <= _MAX_EXTRA_MISS_RATE
    vocab_size = _SMALL_VOCAB_SIZE if is_small_enough else requested.vocab_size
    # Frequent misses teach a model to answer <unk>. Without a pointer that answer is right.
    has_frequent_misses = requested.pointer and miss_rate > _MAX_FULL_WEIGHT_MISS_RATE
    values = {
        "vocab_size": vocab_size,
        "miss_weight": _LOW_MISS_WEIGHT if has_frequent_misses else 1,
    }
    return values, min(vocab_size, len(vocabulary))


def _choose_batch_size(preset: _Preset, data: _DataStatistics) -> int:
    scale = min(1, _MAX_TOKENS_PER_ROW / (data.source_length + data.target_length))
    return max(_MIN_BATCH_SIZE, 2 ** round(math.log2(preset.max_batch_size * scale)))


def _estimate_pair_count(options: TrainingOptions, data: _DataStatistics, speed: float) -> float:
    """Estimate how many pairs a run with `options` trains on, repeats included."""
    by_steps = options.steps * options.batch_size if options.steps else math.inf
    if not options.is_timed:
        return by_steps
    embed, hidden = options.embed_dim, options.hidden_dim
    attention = options.attention_dim or hidden
    per_source_token = hidden * (
        4 * embed + 2 * hidden + 6 * hidden * (options.encoder_layers - 1) + attention
    )
    per_target_token = (
        hidden * (5 * embed + 6 * hidden + attention)
        + embed * data.vocab_size
        + _ATTENTION_ELEMENT_COST * attention * data.source_length
    )
    per_pair = data.source_length * per_source_token + data.target_length * per_target_token
    seconds = 60 * (options.minutes or DEFAULT_MINUTES)
    return min(by_steps, seconds * speed * _MULTIPLY_ADDS_PER_SECOND / per_pair)
