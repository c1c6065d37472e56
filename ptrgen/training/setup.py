"""Prepares a new or resumed run: its options, its data and its model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from ptrgen.analysis.repetition import find_repeated_positions
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.native import Checkpoint
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.run_options import SearchSettings
from ptrgen.data.pairs import Pair, PairFile
from ptrgen.inference.fast.operators import has_bf16
from ptrgen.model.network import PointerGenerator
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.text.tokenizer_factory import make_tokenizer
from ptrgen.text.words import WordTokenizer
from ptrgen.training import data_split, defaults, model_factory
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.data_split import MAX_VALIDATION_SOURCES, DataSplit
from ptrgen.training.options import TrainingOptions
from ptrgen.training.run_directory import TrainingProgress, TrainingState

_CUDA_SPEED = 20  # as a multiple of one CPU core's
_READABLE_SOURCE_TOKENS = 16
_MAX_EXAMPLES = 8


@dataclass(frozen=True)
class TrainingRequest:
    # Reads the training file, and the validation file if any, given a tokenizer and `truncate`.
    read_files: Callable[[Tokenizer, int], list[PairFile]]
    directory: Path
    options: TrainingOptions  # fields that are unset are chosen automatically
    device: torch.device
    on_notice: Callable[[str], object]
    resume: bool = False
    base_model: Checkpoint | None = None
    command: str = ""  # for the model card
    max_validation_sources: int = MAX_VALIDATION_SOURCES
    tensorboard: bool = False


class TrainingSetup(NamedTuple):
    state: TrainingState
    train: EncodedDataset
    valid: EncodedDataset
    options: TrainingOptions
    examples: list[Pair]  # validation pairs to show


def prepare_new_run(request: TrainingRequest) -> TrainingSetup:
    options, base_model = request.options, request.base_model
    if base_model:
        options = model_factory.inherit_options(base_model, options)
    options = options.with_paper_defaults()
    tokenizer = make_tokenizer(options.tokens, options.keep_case)
    files = _read_files(request, options, base_model.tokenizer if base_model else tokenizer)
    split = _split_pairs(request, files, options, seed_split=False)
    if not options.paper:
        options = _fill_defaults(request, options, split)
    torch.manual_seed(options.seed)
    if base_model:
        model = model_factory.clone_model(base_model, split.training, options)
    else:
        model = model_factory.create_model(split.training, options)
    card = ModelCard(
        data=f"{len(split.training):,} pairs from {files[0].short_name}",
        command=request.command,
        step=base_model.card.step if base_model else 0,
        training=options.model_dump(),
    )
    train, valid = (EncodedDataset(pairs, model.vocabulary) for pairs in split)
    progress = TrainingProgress(data=train.compute_digest() + valid.compute_digest(), split="hash")
    state = TrainingState(model._replace(card=card), progress, {})
    return TrainingSetup(state, train, valid, options, _select_examples(split.validation, model))


def prepare_resumed_run(request: TrainingRequest, state: TrainingState) -> TrainingSetup:
    model, options = state.model, _restore_options(state, request.options)
    whole_runs = state.progress.whole_runs
    tokenizer = WordTokenizer(known=_UniversalSet()) if whole_runs else model.tokenizer
    files = _read_files(request, options, tokenizer)
    split = _split_pairs(request, files, options, seed_split=state.progress.split == "seed")
    train, valid = (EncodedDataset(pairs, model.vocabulary) for pairs in split)
    if train.compute_digest() + valid.compute_digest() != state.progress.data:
        raise InputError(
            f"The run began on other data ({model.card.data}). Give it the same training and "
            "validation pairs as before."
        )
    network = PointerGenerator(model.network.settings, options.dropout)
    network.load_state_dict(model.network.state_dict())
    model = model._replace(network=network).with_card(training=options.model_dump())
    examples = _select_examples(split.validation, model)
    return TrainingSetup(state._replace(model=model), train, valid, options, examples)


def _restore_options(state: TrainingState, requested: TrainingOptions) -> TrainingOptions:
    """Return the run's stored options. Only `batch_size` may differ, to fit the memory."""
    options = validate_model(TrainingOptions, state.model.card.training, "The run cannot resume: ")
    for name in sorted(requested.model_fields_set - {"batch_size"}):
        if getattr(requested, name) != (stored := getattr(options, name)):
            raise InputError(f"The run began with {name} {stored}; resuming cannot change that.")
    batch_size = requested.model_dump(include={"batch_size"}, exclude_unset=True)
    return options.model_copy(update=batch_size)


def _read_files(
    request: TrainingRequest, options: TrainingOptions, tokenizer: Tokenizer
) -> list[PairFile]:
    truncate = SearchSettings().with_overrides({"truncate": options.truncate}).truncate
    return request.read_files(tokenizer, truncate)


def _split_pairs(
    request: TrainingRequest, files: Sequence[PairFile], options: TrainingOptions, seed_split: bool
) -> DataSplit:
    pairs, max_sources = files[0].pairs, request.max_validation_sources
    if len(files) > 1:
        split = DataSplit(pairs, files[1].pairs)
    elif seed_split:
        split = data_split.split_by_seed(pairs, options.seed, max_sources)
    else:
        split = data_split.split_by_hash(pairs, max_sources)
    if not options.skip_repeats:
        return split
    kept = [pair for pair in split.training if not find_repeated_positions(pair.target_tokens)]
    if not kept:
        raise InputError("Every target repeats itself, so skip_repeats leaves nothing to train on.")
    removed_count = len(split.training) - len(kept)
    request.on_notice(f"Left out {removed_count:,} pairs whose target repeats itself.")
    return split._replace(training=kept)


def _fill_defaults(
    request: TrainingRequest, options: TrainingOptions, split: DataSplit
) -> TrainingOptions:
    adds_coverage = options.coverage and "coverage" in request.options.model_fields_set
    values, step_count = defaults.choose_options(
        options, *split, _estimate_speed(request.device), force_coverage_loss=adds_coverage
    )
    if values:
        request.on_notice(f"Chose for this data and budget: {defaults.format_options(values)}")
    if warning := defaults.get_budget_warning(options, step_count):
        request.on_notice(warning)
    return options.model_copy(update=values)


def _estimate_speed(device: torch.device) -> float:
    """Small matrices use extra threads poorly, hence the square root."""
    if device.type == "cuda":
        return _CUDA_SPEED
    return math.sqrt(torch.get_num_threads()) * (2 if has_bf16(device) else 1)


def _select_examples(pairs: Sequence[Pair], model: Checkpoint) -> list[Pair]:
    """Prefer pairs that are short enough to read, with words that only a pointer can write."""

    def score_pair(pair: Pair) -> tuple[int, int]:
        copied = set(pair.target_tokens).intersection(pair.source_tokens)
        oov_count = sum(word not in model.vocabulary for word in copied)
        return min(0, _READABLE_SOURCE_TOKENS - len(pair.source_tokens)), min(oov_count, 2)

    distinct_pairs = {pair.source: pair for pair in pairs}.values()
    return sorted(distinct_pairs, key=score_pair, reverse=True)[:_MAX_EXAMPLES]


class _UniversalSet:
    def __contains__(self, word: object) -> bool:
        return True
