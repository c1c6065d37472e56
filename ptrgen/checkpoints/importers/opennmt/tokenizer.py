"""OpenNMT-py's subword tokenizers, defined by a SentencePiece model or a list of BPE merges."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import sentencepiece

from ptrgen.core.errors import InputError
from ptrgen.core.file_io import decode_text
from ptrgen.core.tokens import Span
from ptrgen.text.subwords import SubwordTokenizer
from ptrgen.text.tokenizer import WhitespaceTokenizer, check_token_length

_WORD_END = "</w>"  # the end-of-word symbol in a merges file
# A line of training data never contains a line break or a lone surrogate.
_REPLACED_BY_SPACE = re.compile("[\r\n\ud800-\udfff]")


class SentencePieceTokenizer(SubwordTokenizer):
    name = "sentencepiece"
    rule = "SentencePiece subwords"
    marker = "▁"  # starts a word

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__()
        self._model = sentencepiece.SentencePieceProcessor()
        try:
            self._model.load_from_serialized_proto(content)
            self._known_pieces = set(self._model.id_to_piece(list(range(self._model.vocab_size()))))
        except RuntimeError, ValueError, IndexError:
            raise InputError(f"{path} is corrupt, or not a SentencePiece model.") from None

    def split_with_spans(self, text: str) -> list[tuple[str, Span]]:
        try:
            encoding = self._model.encode_as_offset_mapping(_REPLACED_BY_SPACE.sub(" ", text))
        except RuntimeError, ValueError, IndexError:
            raise InputError(
                "The SentencePiece model is corrupt: it cannot tokenize this text."
            ) from None
        # SentencePiece's offsets include the whitespace before a word.
        return [
            (piece, (end - len(text[start:end].lstrip()), end))
            for piece, (start, end) in zip(encoding["pieces"], encoding["offsets"], strict=True)
        ]

    def can_produce(self, piece: str) -> bool:
        return piece in self._known_pieces

    def choose_spaces(self, typed: Sequence[str], copied: Sequence[bool | None]) -> list[bool]:
        return [i > 0 and piece.startswith(self.marker) for i, piece in enumerate(typed)]


class BPETokenizer(SubwordTokenizer):
    """Byte-pair encoding, with the merges that subword-nmt learns."""

    name = "bpe"
    rule = "split on spaces, then into BPE subwords"
    marker = "@@"  # the suffix of every piece of a word except the last

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__()
        lines = [line.strip("\r\n ") for line in decode_text(path, content).lines if line.strip()]
        # Before version 0.2, the end-of-word symbol was separate from the last character.
        self._has_separate_end_symbol = lines[:1] != ["#version: 0.2"]
        merges = [tuple(line.split(" ")) for line in lines if not line.startswith("#version:")]
        if not merges or any(len(merge) != 2 for merge in merges):
            raise InputError(f"{path} is not a list of BPE merges, with two pieces on each line.")
        self._ranks = {merge: rank for rank, merge in enumerate(dict.fromkeys(merges))}
        self._known_pieces = {"".join(merge).removesuffix(_WORD_END) for merge in merges}
        self._split_word = lru_cache(50_000)(self._apply_merges)

    def split_with_spans(self, text: str) -> list[tuple[str, Span]]:
        pieces = []
        for word in WhitespaceTokenizer.pattern.finditer(text):
            check_token_length(word[0])  # merging takes quadratic time
            start = word.start()
            for piece in self._split_word(word[0]):
                end = start + len(piece)
                pieces.append((piece if end == word.end() else piece + self.marker, (start, end)))
                start = end
        return pieces

    def can_produce(self, piece: str) -> bool:
        stripped = piece.removesuffix(self.marker)
        return len(stripped) == 1 or stripped in self._known_pieces

    def choose_spaces(self, typed: Sequence[str], copied: Sequence[bool | None]) -> list[bool]:
        return [i > 0 and not typed[i - 1].endswith(self.marker) for i in range(len(typed))]

    def _apply_merges(self, word: str) -> list[str]:
        """Split `word` into characters, then apply the lowest-ranked merge until none applies."""
        parts = (
            [*word, _WORD_END]
            if self._has_separate_end_symbol
            else [*word[:-1], word[-1] + _WORD_END]
        )
        while candidates := [pair for pair in pairwise(parts) if pair in self._ranks]:
            best, merged = min(candidates, key=self._ranks.__getitem__), list[str]()
            for part in parts:
                if merged and (merged[-1], part) == best:
                    merged[-1] += part
                else:
                    merged.append(part)
            parts = merged
        parts[-1] = parts[-1].removesuffix(_WORD_END)
        return [part for part in parts if part]
