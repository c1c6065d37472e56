"""Builds the checkpoint that a run starts from: a new one, or a copy of a trained one."""

from collections.abc import Sequence

import torch

from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.native import Checkpoint, TextSettings
from ptrgen.core import limits
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.run_options import SEARCH_SETTING_RANGES, SearchSettings
from ptrgen.data.pairs import Pair
from ptrgen.model.network import PointerGenerator
from ptrgen.model.settings import NetworkSettings
from ptrgen.text.casing import learn_casing
from ptrgen.text.spacing import learn_spacing
from ptrgen.text.vocabulary import build_vocabulary
from ptrgen.training.options import TrainingOptions


def create_model(pairs: Sequence[Pair], options: TrainingOptions) -> Checkpoint:
    tokens = ((pair.source_tokens, pair.target_tokens) for pair in pairs)
    vocabulary = build_vocabulary(tokens, options.vocab_size, options.min_examples)
    network = PointerGenerator(build_network_settings(options, len(vocabulary)), options.dropout)
    search = _build_search_settings(SearchSettings(max_length=_estimate_max_length(pairs)), options)
    text = TextSettings(tokens=options.tokens, keep_case=options.keep_case)
    return with_output_format(Checkpoint(network, vocabulary, ModelCard(), search, text), pairs)


def build_network_settings(options: TrainingOptions, vocab_size: int) -> NetworkSettings:
    encoder_dim = options.encoder_dim or options.hidden_dim * (2 if options.paper else 1)
    sizes = {
        "vocab_size": vocab_size,
        "encoder_dim": encoder_dim,
        "attention_dim": options.attention_dim or encoder_dim,
    }
    return validate_model(
        NetworkSettings, options.model_dump(include=set(NetworkSettings.model_fields)) | sizes
    )


def inherit_options(base_model: Checkpoint, requested: TrainingOptions) -> TrainingOptions:
    """Fill unset options from `base_model`. Of its architecture, only `coverage` may change."""
    network = base_model.network.settings.model_dump()
    network |= base_model.text.model_dump(include={"tokens", "keep_case"})
    explicit = requested.model_dump(exclude_unset=True)
    for name, value in network.items():
        if name != "coverage" and explicit.get(name, value) != value:
            raise InputError(f"The model to start from has {name} {value}; that cannot change.")
    search = base_model.search.model_dump(include=SEARCH_SETTING_RANGES.keys() - {"max_length"})
    # The default rate is lower than a new small network's, so that the weights are not lost.
    rate = {"learning_rate": requested.learning_rate}
    return TrainingOptions.model_validate(network | search | rate | explicit)


def clone_model(
    base_model: Checkpoint, pairs: Sequence[Pair], options: TrainingOptions
) -> Checkpoint:
    """Copy `base_model` to fine-tune. New coverage weights are zero, so outputs are unchanged."""
    settings = base_model.network.settings.model_copy(update={"coverage": options.coverage})
    network = PointerGenerator(settings, options.dropout)
    weights = base_model.network.state_dict()
    network.load_state_dict(
        {name: weights.get(name, torch.zeros_like(t)) for name, t in network.state_dict().items()}
    )
    max_length = max(base_model.search.max_length, _estimate_max_length(pairs))
    search = _build_search_settings(SearchSettings(max_length=max_length), options)
    return with_output_format(base_model._replace(network=network, search=search), pairs)


def with_output_format(model: Checkpoint, pairs: Sequence[Pair]) -> Checkpoint:
    """Return `model` with the letter case and the spacing of the targets in `pairs`."""
    tokenizer, spacing = model.tokenizer, None
    casing = learn_casing(((p.source, p.target) for p in pairs), tokenizer, model.vocabulary.ids)
    if model.text.tokens == "words":
        spacing = learn_spacing((pair.target for pair in pairs), tokenizer)
    return model._replace(text=model.text.model_copy(update={"casing": casing, "spacing": spacing}))


def _build_search_settings(defaults: SearchSettings, options: TrainingOptions) -> SearchSettings:
    if options.max_length is None:  # the default must not fall below min_length
        max_length = max(
            defaults.max_length, min(2 * (options.min_length or 0), limits.MAX_OUTPUT_STEPS)
        )
        defaults = SearchSettings(max_length=max_length)
    return defaults.with_overrides(options.model_dump(include=set(SEARCH_SETTING_RANGES)))


def _estimate_max_length(pairs: Sequence[Pair]) -> int:
    """Return 1.5 times the 99.9th percentile of target lengths, plus one for <eos>."""
    lengths = sorted(len(pair.target_tokens) for pair in pairs)
    return min(limits.MAX_REFERENCE_TOKENS, lengths[len(lengths) * 999 // 1000] * 3 // 2) + 1
