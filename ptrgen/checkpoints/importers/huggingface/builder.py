"""Builds an `Engine` from a loaded transformers model and its tokenizer."""

from typing import Any

import torch

from ptrgen.checkpoints.importers.huggingface import generation
from ptrgen.checkpoints.importers.huggingface.decoder_only import DecoderOnlyNetwork
from ptrgen.checkpoints.importers.huggingface.encoder_decoder import EncoderDecoderNetwork
from ptrgen.checkpoints.importers.huggingface.tokenizer import (
    ChatTokenizer,
    ContinuationTokenizer,
    HuggingFaceTokenizer,
    find_markers,
)
from ptrgen.core.errors import InputError
from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from ptrgen.text.codec import TextCodec
from ptrgen.text.vocabulary import SpecialTokens, Vocabulary

_HIDDEN_TOKEN = "<hidden>"  # the extra entry that is a decoder-only model's <unk>
_MAX_CONTINUATION_LENGTH = 40  # the default for a model without a chat template, which seldom stops
_TRIAL_TEXTS = ("a", "a b c")
_TRIAL_TOLERANCE = 0.01  # of a probability


def build_engine(name: str, model: Any, tokenizer: Any) -> Engine:
    if not model.config.is_encoder_decoder:
        return _build_decoder_only_engine(name, model, tokenizer)
    config = model.generation_config
    start_ids = [config.decoder_start_token_id, config.bos_token_id]
    prefix_ids = [] if config.forced_bos_token_id is None else [config.forced_bos_token_id]
    # Tokenizing a target sets an absent `tgt_lang` in some tokenizers, and fails in others.
    has_language = bool(getattr(tokenizer, "tgt_lang", None))
    is_first_token_forced = bool(prefix_ids)
    if has_language or not hasattr(tokenizer, "tgt_lang"):
        before, after = find_markers(tokenizer, is_target=True)
        prefix_ids += before[len(prefix_ids) :]
        is_first_token_forced |= has_language and bool(before)
        if has_language and len(after) == 2:  # mBART starts from the language that ends a target
            start_ids.insert(0, after[1])

    tokens = tokenizer.get_vocab()
    target_tokens = getattr(tokenizer, "target_encoder", tokens)  # Marian's `separate_vocabs`
    words = _list_words(target_tokens, model.get_output_embeddings())
    vocabulary = source_vocabulary = _build_vocabulary(model, tokenizer, words, start_ids)
    if target_tokens is not tokens:
        source_words = _list_words(tokens, model.get_encoder().get_input_embeddings())
        source_vocabulary = Vocabulary(source_words, vocabulary.specials)
    prefix = [words[i] for i in prefix_ids]
    text_tokenizer = HuggingFaceTokenizer(tokenizer, source_vocabulary, vocabulary, prefix)
    first_token = prefix[0] if is_first_token_forced else ""
    return Engine(
        name,
        EncoderDecoderNetwork(model, vocabulary.sos),
        TextCodec(vocabulary, source_vocabulary, text_tokenizer),
        generation.build_search_settings(model, first_token, generation.DEFAULT_MAX_LENGTH),
        generation.build_origin(model, vocabulary),
    )


def _build_decoder_only_engine(name: str, model: Any, tokenizer: Any) -> Engine:
    words = [*_list_words(tokenizer.get_vocab(), model.get_output_embeddings()), _HIDDEN_TOKEN]
    start_ids = [tokenizer.bos_token_id, tokenizer.eos_token_id, 0]
    vocabulary = _build_vocabulary(model, tokenizer, words, start_ids, _HIDDEN_TOKEN)
    is_chat = bool(tokenizer.chat_template)
    tokenizer_class = ChatTokenizer if is_chat else ContinuationTokenizer
    max_length = generation.DEFAULT_MAX_LENGTH if is_chat else _MAX_CONTINUATION_LENGTH
    return Engine(
        name,
        DecoderOnlyNetwork(model, vocabulary),
        TextCodec(vocabulary, vocabulary, tokenizer_class(tokenizer, vocabulary, vocabulary, ())),
        generation.build_search_settings(model, "", max_length),
        generation.build_origin(model, vocabulary),
    )


def _list_words(token_ids: dict[str, int], layer: Any) -> list[str]:
    """Return a word for each row of `layer`. The tokenizer may have a few more or fewer."""
    tokens_by_id = {i: token for token, i in token_ids.items()}
    return [tokens_by_id.get(i) or f"<unused {i}>" for i in range(layer.weight.size(0))]


def _build_vocabulary(
    model: Any, tokenizer: Any, words: list[str], start_ids: list[int | None], unk: str = ""
) -> Vocabulary:
    """The start token is the first of `start_ids` that is set."""
    stop_ids = model.generation_config.eos_token_id
    stop_ids = tokenizer.eos_token_id if stop_ids is None else stop_ids
    stop_ids = stop_ids if isinstance(stop_ids, list) else [stop_ids]
    start_id = next((i for i in start_ids if i is not None), None)
    if start_id is None or not all(i in range(len(words)) for i in (start_id, *stop_ids)):
        raise InputError(
            "This model's generation config has no valid decoder_start_token_id or eos_token_id."
        )
    pad = tokenizer.pad_token or words[stop_ids[0]]
    specials = SpecialTokens(
        pad, unk or tokenizer.unk_token or pad, words[start_id], words[stop_ids[0]]
    )
    vocabulary = Vocabulary(words, specials)
    vocabulary.ids |= vocabulary.special_ids  # the tokenizer parses "</s>" in a text as that token
    vocabulary.stop_ids.update(stop_ids)
    return vocabulary


@with_inference_context
def check_steps_match_forward_pass(engine: Engine, model: Any) -> None:
    """Raise an exception unless stepping through a padded batch gives the model's own result."""
    sources = [engine.encode_source(text) for text in _TRIAL_TEXTS]
    decoder, token_id = IncrementalDecoder(engine, sources), len(engine.vocabulary) // 2
    first_step, last_step = decoder.run_teacher_forcing(
        decoder.pad_rows([[token_id] * 2] * len(sources))
    )
    # The weights of the first step sum to 1 in a decoder-only model too. NaN fails this test.
    if not (first_step.log_attention.exp().sum(dim=1) - 1).abs().max() < _TRIAL_TOLERANCE:
        raise ValueError("the attention that it returns is not a distribution over the source")
    source_ids = sources[0].encoder_ids
    if model.config.is_encoder_decoder:
        decoder_input_ids = torch.tensor([[engine.vocabulary.sos, token_id]])
        output = model(input_ids=torch.tensor([source_ids]), decoder_input_ids=decoder_input_ids)
    else:
        output = model(input_ids=torch.tensor([[*source_ids, token_id]]))
    expected = output.logits[0, -1].softmax(dim=0)
    difference = (last_step.logits[0, : len(expected)].softmax(dim=0) - expected).abs().max()
    if difference > _TRIAL_TOLERANCE:
        raise ValueError("its cached steps differ from its forward pass")
