"""Wraps a transformers tokenizer, and finds each token's span in the input text."""

import re
import threading
from collections.abc import Sequence
from typing import Any

from ptrgen.checkpoints.importers.huggingface.byte_pieces import (
    build_spellings,
    find_byte_alphabet,
    find_byte_offsets,
)
from ptrgen.core.tokens import Span
from ptrgen.text.subwords import SubwordTokenizer
from ptrgen.text.tokenizer import Tokenized
from ptrgen.text.vocabulary import Vocabulary

_WORD_START_MARKERS = ("▁", "Ġ", "Ċ")  # SentencePiece's marker; byte-level BPE's space and newline
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_SKIPPED_CHARACTERS = 12  # between two tokens, for a tokenizer that gives no offsets
_CONTENT_PLACEHOLDER = "\ue000"  # a private-use character, which no chat template contains


def find_markers(tokenizer: Any, is_target: bool = False) -> tuple[list[int], list[int]]:
    """Return the ids that `tokenizer` puts before and after a source or a target."""
    text = {"text_target" if is_target else "text": "a"}
    plain_ids, ids = (tokenizer(**text, add_special_tokens=add).input_ids for add in (False, True))
    start = ids.index(plain_ids[0])
    return ids[:start], ids[start + len(plain_ids) :]


class HuggingFaceTokenizer(SubwordTokenizer):
    name = "huggingface"
    rule = "the model's own subwords"
    has_own_decoder = True

    def __init__(
        self,
        tokenizer: Any,
        source_vocabulary: Vocabulary,
        vocabulary: Vocabulary,
        target_prefix: Sequence[str],
    ) -> None:
        super().__init__()
        self._tokenizer, self._vocabulary, self.target_prefix = tokenizer, vocabulary, target_prefix
        self._lock = threading.Lock()  # some tokenizers mutate themselves to switch language
        self._alphabet = find_byte_alphabet(tokenizer)
        self._spellings = build_spellings(tokenizer, self._alphabet) if self._alphabet else {}
        self._tokens_by_spelling = {text: token for token, text in self._spellings.items()}
        before, after = (
            [source_vocabulary.words[i] for i in ids] for ids in find_markers(tokenizer)
        )
        self.markers = before, after
        # These only frame an output. Other special tokens, such as <unk>, stay in its text.
        names = tokenizer.bos_token, tokenizer.cls_token, tokenizer.sep_token, tokenizer.pad_token
        framing_ids = (vocabulary.ids.get(name) for name in (*names, *target_prefix))
        self._framing_ids = {*framing_ids, *vocabulary.stop_ids, vocabulary.sos}

    def split_with_spans(self, text: str) -> list[tuple[str, Span]]:
        return self._align_pieces(text, *self._encode(text))

    def normalize(self, typed: str) -> str:
        return self._tokens_by_spelling.get(typed, typed)

    def spell(self, token: str) -> str:
        return self._spellings.get(token, token)

    def read_target(self, text: str, source_text: str) -> Tokenized:
        """Tokenize a target. Marian and FSMT have other subwords for it than for a source."""
        if not any(hasattr(self._tokenizer, name) for name in ("spm_target", "tgt_vocab_file")):
            return self.read(text)
        with self._lock:
            ids = self._tokenizer(text_target=text, add_special_tokens=False).input_ids
        tokens = [self._vocabulary.words[i] for i in ids]
        return Tokenized(text, tokens, tokens, lambda _: _search_offsets(tokens, text))

    def choose_spaces(self, typed: Sequence[str], copied: Sequence[bool | None]) -> list[bool]:
        # A piece starts a word if the tokenizer decodes it with a leading space.
        needs_space = [
            piece.startswith(_WORD_START_MARKERS)
            or self._tokenizer.convert_tokens_to_string(["a", piece])[1:2].isspace()
            for piece in map(self.normalize, typed[1:])
        ]
        return [False, *needs_space] if typed else []

    def join(self, typed: Sequence[str], source: Tokenized | None = None) -> str:
        ids = (
            self._vocabulary.ids.get(token, self._vocabulary.unk)
            for token in map(self.normalize, typed)
        )
        return self._tokenizer.decode([i for i in ids if i not in self._framing_ids]).strip()

    def _encode(self, text: str) -> tuple[list[str], list[Span]]:
        """Return the tokens of `text`, with offsets that may overlap or include a space."""
        text = _SURROGATE.sub(" ", text)
        with self._lock:
            if self._tokenizer.is_fast:
                options = {"add_special_tokens": False, "return_offsets_mapping": True}
                encoding = self._tokenizer(text, verbose=False, **options)
                tokens = self._tokenizer.convert_ids_to_tokens(encoding.input_ids)
                return tokens, encoding["offset_mapping"]
            tokens = self._tokenizer.tokenize(text)
        find_offsets = find_byte_offsets if self._alphabet else _search_offsets
        return tokens, find_offsets(tokens, text)

    def _align_pieces(
        self, text: str, tokens: Sequence[str], offsets: Sequence[Span]
    ) -> list[tuple[str, Span]]:
        """Return ordered spans without spaces. An unknown piece is spelt as in `text`."""
        pieces_with_spans, cursor = [], 0
        for token, (start, end) in zip(tokens, offsets, strict=True):
            end = max(cursor, end if token not in _WORD_START_MARKERS else start)
            start = end - len(text[max(start, cursor) : end].lstrip())
            is_unknown = token == self._vocabulary.specials.unk and start < end
            piece = text[start:end] if is_unknown else self.spell(token)
            pieces_with_spans.append((piece, (start, end)))
            cursor = end
        return pieces_with_spans


class ContinuationTokenizer(HuggingFaceTokenizer):
    """For a decoder-only model without a chat template, whose output continues its prompt."""

    def read_target(self, text: str, source_text: str) -> Tokenized:
        """A reference that starts with a word gets the space that an output's text leaves out."""
        starts_new_word = text[:1].isalnum() and not source_text[-1:].isspace()
        adds_own_space = self.split("a")[0].startswith(_WORD_START_MARKERS)
        return self.read(f" {text}" if starts_new_word and not adds_own_space else text)


class ChatTokenizer(HuggingFaceTokenizer):
    """Reads a source as a user's message. The chat template's tokens are its markers."""

    rule = "the model's own subwords, inside its chat template"

    def read_source(self, text: str) -> tuple[list[str], Tokenized, list[str]]:
        # The prompt is tokenized whole, since a token may span the template and the text.
        prefix, _, suffix = self._render_prompt(_CONTENT_PLACEHOLDER).partition(
            _CONTENT_PLACEHOLDER
        )
        prompt = self._render_prompt(text)
        text_start, text_end = len(prefix), len(prompt) - len(suffix)
        # A template may strip the text.
        shift = max(0, text.find(prompt[text_start:text_end])) - text_start
        tokens, offsets = self._encode(prompt)
        first = sum(end <= text_start for _, end in offsets)
        last = max(first, sum(start < text_end for start, _ in offsets))
        text_offsets = [
            (max(start, text_start) + shift, min(end, text_end) + shift)
            for start, end in offsets[first:last]
        ]
        pieces = tokens[first:last]
        spans = [span for _, span in self._align_pieces(text, pieces, text_offsets)]
        return (
            tokens[:first],
            Tokenized(text, [*map(self.spell, pieces)], pieces, lambda _: spans),
            tokens[last:],
        )

    def _render_prompt(self, text: str) -> str:
        messages = [{"role": "user", "content": text}]
        return self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )


def _search_offsets(tokens: Sequence[str], text: str) -> list[Span]:
    """Find each token in `text`. One that the tokenizer has respelt gets an empty span."""
    spans, cursor = [], 0
    for token in tokens:
        stripped = token.lstrip("".join(_WORD_START_MARKERS)).removesuffix("@@")
        pattern = rf"\s*.{{0,{_MAX_SKIPPED_CHARACTERS}}}?({re.escape(stripped)})"
        match = re.compile(pattern, re.IGNORECASE | re.DOTALL).match(text, cursor)
        spans.append(match.span(1) if match and stripped else (cursor, cursor))
        cursor = spans[-1][1]
    return spans
