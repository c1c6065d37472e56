"""Converts a transformers generation config to search settings and logits processors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers as hf

from ptrgen.checkpoints.importers.huggingface.beam import TransformersBeam
from ptrgen.core import limits
from ptrgen.core.run_options import SearchSettings
from ptrgen.inference.engine import Origin, ScoreProcessor
from ptrgen.text.vocabulary import Vocabulary

DEFAULT_MAX_LENGTH = 100
# Settings that ptrgen's search does not implement, each with its disabling value.
_UNSUPPORTED_SETTINGS = {
    "do_sample": False,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "guidance_scale": 1,
    "dola_layers": None,
    "force_words_ids": None,
    "constraints": None,
    "stop_strings": None,
    "watermarking_config": None,
}
# Settings that a logits processor applies, in the library's order, each with its disabling value.
_PROCESSED_SETTINGS = {
    "sequence_bias": None,
    "encoder_repetition_penalty": 1,
    "repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "bad_words_ids": None,
    "min_length": 0,
    "exponential_decay_length_penalty": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "renormalize_logits": False,
}
# For an encoder-decoder these are search settings. For a decoder-only model they count the prompt.
_PROMPT_SETTINGS = ("no_repeat_ngram_size", "min_length")


def build_search_settings(model: Any, first_token: str, default_max_length: int) -> SearchSettings:
    """The library's `min_length` and `max_length` include the start token, or the prompt."""
    config = model.generation_config
    min_length, max_length, ngram_size = config.min_new_tokens, config.max_new_tokens, None
    if model.config.is_encoder_decoder:
        min_length = min_length or max(0, (config.min_length or 0) - 1)
        max_length = max_length or max(0, (config.max_length or 0) - 1)
        ngram_size = config.no_repeat_ngram_size
    max_length = max_length or max(default_max_length, 2 * (min_length or 0))
    settings = {
        "beam": min(config.num_beams or 1, limits.MAX_BEAM_WIDTH),
        "min_length": min_length,
        "max_length": min(max_length, limits.MAX_OUTPUT_STEPS),
        "no_repeat_ngram": ngram_size,
        "first_token": first_token,
        "ends_by_force": config.forced_eos_token_id is not None,
    }
    return SearchSettings().with_overrides(settings)


def build_origin(model: Any, vocabulary: Vocabulary) -> Origin:
    config, notices = model.generation_config, []
    if ignored := _select_enabled(config, _UNSUPPORTED_SETTINGS):
        notices.append(
            f"Of the model's generation settings, ptrgen does not follow {', '.join(ignored)}."
        )
    if (config.num_beams or 1) > limits.MAX_BEAM_WIDTH:
        notices.append(
            f"The model sets num_beams to {config.num_beams}; ptrgen's beam is at most "
            f"{limits.MAX_BEAM_WIDTH} wide."
        )
    origin = Origin(
        f"Transformer ({model.config.model_type})",
        create_beam=partial(
            TransformersBeam,
            length_penalty=1.0 if config.length_penalty is None else config.length_penalty,
            early_stopping=config.early_stopping or False,
        ),
        notices=tuple(notices),
    )
    processed = {
        name: value
        for name, value in _select_enabled(config, _PROCESSED_SETTINGS).items()
        if not (model.config.is_encoder_decoder and name in _PROMPT_SETTINGS)
    }
    if not processed:
        return origin
    note = (
        f"The choice of each token follows the model's {', '.join(processed)}. The probabilities "
        "shown are the model's own, before that."
    )
    create_processor = partial(_create_score_processor, model, vocabulary, processed)
    return origin._replace(create_score_processor=create_processor, search_notes=(note,))


def _select_enabled(config: Any, disabling_values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, disabled in disabling_values.items()
        if (value := getattr(config, name, None)) not in (None, disabled, [])
    }


def _create_score_processor(
    model: Any,
    vocabulary: Vocabulary,
    settings: dict[str, Any],
    source_ids: list[int],
    search: SearchSettings,
) -> ScoreProcessor:
    """Build the library's own logits processors for one source."""
    prefix = [vocabulary.sos] if model.config.is_encoder_decoder else source_ids
    device, first_free_index = model.device, len(prefix) + bool(search.first_token)
    source: Any = torch.tensor([source_ids], device=device)
    stop_ids = torch.tensor(sorted(vocabulary.stop_ids), device=device)
    factories: dict[str, Callable[[Any], Any]] = {
        "sequence_bias": hf.SequenceBiasLogitsProcessor,
        "encoder_repetition_penalty": lambda v: hf.EncoderRepetitionPenaltyLogitsProcessor(
            float(v), source
        ),
        "repetition_penalty": lambda v: hf.RepetitionPenaltyLogitsProcessor(float(v)),
        "no_repeat_ngram_size": hf.NoRepeatNGramLogitsProcessor,
        "encoder_no_repeat_ngram_size": lambda v: hf.EncoderNoRepeatNGramLogitsProcessor(v, source),
        "bad_words_ids": lambda v: hf.NoBadWordsLogitsProcessor(v, stop_ids),
        "min_length": lambda v: hf.MinLengthLogitsProcessor(v, stop_ids, device),
        "exponential_decay_length_penalty": lambda v: hf.ExponentialDecayLengthPenalty(
            v, stop_ids, len(prefix)
        ),
        "suppress_tokens": lambda v: hf.SuppressTokensLogitsProcessor(v, device),
        "begin_suppress_tokens": lambda v: hf.SuppressTokensAtBeginLogitsProcessor(
            v, first_free_index, device
        ),
        "renormalize_logits": lambda _: hf.LogitNormalization(),
    }
    processors: Any = hf.LogitsProcessorList(factories[name](v) for name, v in settings.items())

    def process_scores(output_ids: list[int], scores: torch.Tensor) -> torch.Tensor:
        return processors(torch.tensor([prefix + output_ids], device=device), scores[None])[0]

    return process_scores
