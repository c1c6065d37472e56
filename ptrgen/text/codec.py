"""`TextCodec`: converts texts to a model's ids, and its output ids back to text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.text.casing import Casing, is_sentence_start
from ptrgen.text.oov import OOVHandler
from ptrgen.text.tokenizer import Tokenized, Tokenizer
from ptrgen.text.vocabulary import Vocabulary
from ptrgen.text.words import WORD_TOKENIZER


class EncodedSource(NamedTuple):
    tokenized: Tokenized  # the truncated text, with its source markers
    unread_tokens: int
    ids: list[int]  # extended-vocabulary ids, used by the pointer
    oov_words: list[str]
    encoder_ids: list[int]  # embedding input, with OOV tokens mapped to <unk>
    marker_counts: tuple[int, int] = (0, 0)  # markers before and after the text

    @property
    def text_positions(self) -> range:
        """The positions without the markers."""
        return range(self.marker_counts[0], len(self.ids) - self.marker_counts[1])


class EncodedReference(NamedTuple):
    tokenized: Tokenized
    ids: list[int]  # extended-vocabulary ids, followed by <eos>


@dataclass(frozen=True)
class TextCodec:
    vocabulary: Vocabulary  # target vocabulary, which the temporary OOV ids extend
    source_vocabulary: Vocabulary  # same as `vocabulary` in native models
    tokenizer: Tokenizer = WORD_TOKENIZER
    casing: Casing | None = None

    @property
    def oov_handler(self) -> OOVHandler:
        return OOVHandler(self.vocabulary)

    def exclude_words(self, words: Collection[str]) -> Self:
        """Return a codec in which `words` are out of both vocabularies."""
        return replace(
            self,
            vocabulary=self.vocabulary.exclude_words(words),
            source_vocabulary=self.source_vocabulary.exclude_words(words),
        )

    def encode_source(self, text: str, truncate: int = 0) -> EncodedSource:
        """Tokenize `text`, add the source markers and convert the tokens to ids.

        Truncation precedes the length check, so a long article is accepted.
        """
        before, untruncated, after = self.tokenizer.read_source(_validate_text(text, "text"))
        tokenized = untruncated.truncate(truncate or len(untruncated.tokens))
        advice = " Set truncate, among the search settings, to read only its start."
        limits.check_length("text", len(tokenized.tokens), limits.MAX_SOURCE_TOKENS, advice)
        unread_count = len(untruncated.tokens) - len(tokenized.tokens)
        ids, oov_words = self.oov_handler.extend(tokenized.tokens)
        encoder_ids = OOVHandler(self.source_vocabulary).process_target(tokenized.tokens, ())
        if before or after:
            tokenized = tokenized.add_markers(before, after)
            for row, vocabulary in ((ids, self.vocabulary), (encoder_ids, self.source_vocabulary)):
                row[:0] = map(vocabulary.get_marker_id, before)
                row += map(vocabulary.get_marker_id, after)
            limits.check_length("text, with its markers,", len(ids), limits.MAX_SOURCE_TOKENS)
        marker_counts = len(before), len(after)
        return EncodedSource(tokenized, unread_count, ids, oov_words, encoder_ids, marker_counts)

    def encode_reference(self, text: str, source: EncodedSource) -> EncodedReference:
        tokenized = self.tokenizer.read_target(
            _validate_text(text, "reference"), source.tokenized.text
        )
        limits.check_length("reference", len(tokenized.tokens), limits.MAX_REFERENCE_TOKENS)
        if self.tokenizer.target_prefix:
            tokenized = tokenized.add_markers(self.tokenizer.target_prefix, ())
        ids = self.oov_handler.process_target(tokenized.tokens, source.oov_words)
        return EncodedReference(tokenized, [*ids, self.vocabulary.eos])

    def respell_output(self, texts: Sequence[str]) -> list[str]:
        """Apply the casing rules that need the whole output to the texts from `decode_token`."""
        return self.casing.respell_in_context(texts) if self.casing else list(texts)

    def decode_token(
        self, token_id: int, source: EncodedSource, position: int | None, first: bool
    ) -> tuple[str, str]:
        """Return the normalized token and the display text of `token_id`.

        A source token takes its spelling from `position`, or from its first occurrence if that is
        None. `first` is true for the first token of an output, which may be capitalized.
        """
        if token_id in source.ids:
            position = source.ids.index(token_id) if position is None else position
            token, raw_token = source.tokenized.tokens[position], source.tokenized.typed[position]
            if not self.casing:
                return token, raw_token
            is_known = token_id < len(self.vocabulary)
            starts_sentence = is_known and is_sentence_start(source.tokenized.typed, position)
            return token, self.casing.restore_case(token, raw_token, starts_sentence, first)
        words = self.vocabulary.words
        token = words[token_id] if token_id < len(words) else self.vocabulary.specials.unk
        if self.casing and token in self.vocabulary:  # a special token keeps its spelling
            return token, self.casing.restore_case(token, None, False, first)
        return token, self.tokenizer.spell(token)


def _validate_text(text: str, label: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"The {label} must be a string, not {text!r:.40}.")
    limits.check_characters(label, text)
    return text
