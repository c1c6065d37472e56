"""Reads the vocabularies of an OpenNMT-py checkpoint, and builds the matching tokenizer."""

from pathlib import Path, PureWindowsPath
from typing import Any

from ptrgen.checkpoints import archives
from ptrgen.checkpoints.importers.opennmt.tokenizer import BPETokenizer, SentencePieceTokenizer
from ptrgen.checkpoints.importers.pickle_reader import get_elements, get_fields
from ptrgen.checkpoints.importers.vocab_files import VOCAB_FILE
from ptrgen.checkpoints.weights import ADAPTER_HINT
from ptrgen.core.errors import InputError
from ptrgen.text.pretokenized import PretokenizedTokenizer
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.text.vocabulary import SpecialTokens, Vocabulary

# Keyed by the name of the OpenNMT-py transform.
SUBWORD_TOKENIZERS: dict[str, type[SentencePieceTokenizer | BPETokenizer]] = {
    "sentencepiece": SentencePieceTokenizer,
    "bpe": BPETokenizer,
}

_SPECIALS = SpecialTokens(pad="<blank>", unk="<unk>", sos="<s>", eos="</s>")
_MAX_SUBWORD_FILE_BYTES = 64_000_000
_MIN_MARKED_FRACTION = 0.1  # of entries with the subword marker, in a subword vocabulary
_MIN_PRODUCIBLE_FRACTION = 0.9  # of multi-character pieces that the subword file can produce


def read_vocabularies(path: Path, stored: object) -> tuple[Vocabulary, Vocabulary]:
    """Return the source and target vocabularies. Special tokens are found by name, at any id."""
    vocabs_by_side = get_fields(stored) or _convert_pairs_to_dict(
        stored
    )  # version 0.1 has a list of pairs
    source, target = (_read_words(path, vocabs_by_side.get(side), side) for side in ("src", "tgt"))
    required = [(source, _SPECIALS.unk), *((target, special) for special in _SPECIALS)]
    if missing := [special for words, special in required if special not in words]:
        raise InputError(
            f"{path} has other default_specials than {' '.join(_SPECIALS)}: its vocabulary lacks "
            f"{missing[0]}. {ADAPTER_HINT}"
        )
    return Vocabulary(source, _SPECIALS), Vocabulary(target, _SPECIALS)


def build_tokenizer(
    path: Path, options: dict[str, Any], vocabulary: Vocabulary, subword_file: Path | None
) -> tuple[Tokenizer, list[str]]:
    """Return the tokenizer, and doubts about its tokens.

    Before version 2, text was split into subwords in preprocessing, so only the vocabulary shows
    that a model uses them.
    """
    declared = [
        transform for transform in SUBWORD_TOKENIZERS if transform in options["transforms"].split()
    ]
    detected = [
        transform
        for transform, tokenizer_class in SUBWORD_TOKENIZERS.items()
        if sum(tokenizer_class.marker in word for word in vocabulary.ids)
        > _MIN_MARKED_FRACTION * len(vocabulary)
    ]
    if not (declared or detected):
        return PretokenizedTokenizer(vocabulary), []
    transform = (declared or detected)[0]
    training_file_name = PureWindowsPath(str(options.get("src_subword_model") or VOCAB_FILE)).name[
        :200
    ]
    candidates = (path.parent / file_name for file_name in (training_file_name, VOCAB_FILE))
    if file := subword_file or next(filter(Path.is_file, candidates), None):
        return _load_subword_tokenizer(file, transform, vocabulary), []
    if declared:
        raise InputError(
            f"{path} was trained with the transform {transform}, and needs its subword file, "
            f"{training_file_name}. Pass that as the vocabulary file, or put it in the "
            "checkpoint's directory."
        )
    return PretokenizedTokenizer(vocabulary), [
        f"The model's vocabulary contains subwords ({transform}). Pass the subword file as the "
        "vocabulary file, or use text that is already split into subwords."
    ]


def _load_subword_tokenizer(file: Path, transform: str, vocabulary: Vocabulary) -> Tokenizer:
    tokenizer = SUBWORD_TOKENIZERS[transform](
        file, archives.read_bytes(file, _MAX_SUBWORD_FILE_BYTES)
    )
    multi_character_pieces = [
        word for word in vocabulary.ids if len(word.replace(tokenizer.marker, "")) > 1
    ]
    producible_count = sum(map(tokenizer.can_produce, multi_character_pieces))
    if producible_count < _MIN_PRODUCIBLE_FRACTION * len(multi_character_pieces):
        raise InputError(
            f"{file} does not belong to this checkpoint: it produces only {producible_count:,} of "
            f"the {len(multi_character_pieces):,} multi-character subwords in the vocabulary."
        )
    return tokenizer


def _read_words(path: Path, stored: Any, side: str) -> list[str]:
    """Return the words of `side`.

    Version 3 stores a list. Earlier versions store a torchtext Vocab, some inside a Field.
    """
    if features := _convert_pairs_to_dict(get_fields(stored).get("fields", stored)):
        if len(features) > 1:
            raise InputError(
                f"{path} has {side} features, which ptrgen does not support. {ADAPTER_HINT}"
            )
        (stored,) = features.values()
    stored = get_fields(stored).get("vocab", stored)
    words = get_fields(stored).get("itos", stored)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f"{path} has no {side} vocabulary in OpenNMT-py's format.")
    return words


def _convert_pairs_to_dict(pairs: object) -> dict[str, Any]:
    """Convert a list of (name, value) pairs to a dict, ignoring any other element."""
    return {
        pair[0]: pair[1]
        for pair in get_elements(pairs)
        if isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)
    }
