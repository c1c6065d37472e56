"""The tokenizer of imported models, whose training data was tokenized and cased in advance.

Pretokenized text is left unchanged. Raw text is preprocessed as the vocabulary implies.
"""

import re
from collections.abc import Sequence

import regex

from ptrgen.core.tokens import Span
from ptrgen.text.tokenizer import Tokenized, Tokenizer, WhitespaceTokenizer
from ptrgen.text.vocabulary import Vocabulary
from ptrgen.text.words import WORD_TOKENIZER

_SAMPLE_SIZE = 2_000  # how many of the most frequent words are used to infer the preprocessing
_PERIOD_AND_COMMA = (".", ",")
# Penn Treebank escapes. Each is applied only if the vocabulary contains it.
_TREEBANK_ESCAPES = {
    "(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-",
    "“": "``", "”": "''", '"': "''", "’s": "'s", "n’t": "n't", "—": "--",
}  # fmt: skip
_MARKUP = regex.compile(r"</?\w+>|-[lr][rsc]b-|\[\w+\]|[^\p{L}\p{N}]+|'\p{L}{1,2}", regex.I)
_PUNCTUATION = re.compile(r"[^\w\s]")
_PUNCTUATED = regex.compile(r'[("“\[].*|.*[.,;:!?)"”\]]|.+[\'’]s|.+n[\'’]t')
_CLITIC = regex.compile(r"(?<=\p{L})(?:n['’]t|['’](?:re|ve|ll|d|m))$", regex.I)


class PretokenizedTokenizer(Tokenizer):
    name = WhitespaceTokenizer.name
    rule = "split on spaces"
    pattern = WhitespaceTokenizer.pattern

    def __init__(self, vocabulary: Vocabulary, markers: tuple[str, str] = ("", "")) -> None:
        self._token_ids = vocabulary.ids
        frequent_words = [word for word in vocabulary.words[:_SAMPLE_SIZE] if word in vocabulary]
        words = [word for word in frequent_words if word.isalpha()]
        lower_case = any(map(str.islower, words)) and all(word == word.lower() for word in words)
        super().__init__(keep_case=not lower_case, markers=markers)
        self._splits_punctuation = any(
            symbol in frequent_words for symbol in _PERIOD_AND_COMMA
        ) and not any(word[:-1].isalpha() and word.endswith(",") for word in frequent_words)
        self._treebank_replacements = {
            symbol: spelling
            for symbol, escape in _TREEBANK_ESCAPES.items()
            for spelling in (escape, escape.lower())
            if spelling in vocabulary and symbol not in vocabulary
        }

    def find_spans(self, text: str) -> list[Span]:
        spans = super().find_spans(text)
        if not self._is_untokenized(text):
            return spans
        return [piece for span in spans for piece in self._split_span(text, *span)]

    def split(self, text: str) -> list[str]:
        if not self._is_untokenized(text):
            return super().split(text)
        return [text[start:end] for start, end in self.find_spans(text)]

    def normalize(self, typed: str) -> str:
        if typed in self._token_ids:
            return typed
        return self._treebank_replacements.get(typed) or (
            typed if self.keep_case else typed.lower()
        )

    def predict_spacing(self, typed: Sequence[str], source: Tokenized | None = None) -> list[bool]:
        """For a pretokenized `source`, separate all tokens, as the model's own program does."""
        if source is None or not self._is_untokenized(source.text):
            return self.choose_spaces(typed, ())
        return WORD_TOKENIZER.predict_spacing(typed, source)

    def get_notice(self, text: str) -> str | None:
        changes = []
        if self._is_untokenized(text):
            changes.append("punctuation was split off")
        if not self.keep_case and text != text.lower() and self.tokenize(text) != self.split(text):
            changes.append("it was put in lower case")
        if not changes:
            return None
        return f"The text was prepared as this model's vocabulary expects: {' and '.join(changes)}."

    def _is_untokenized(self, text: str) -> bool:
        """Return whether `text` has punctuation attached to words, unlike the training data."""
        if not self._splits_punctuation or not _PUNCTUATION.search(text):
            return False
        pieces = super().split(text)
        if any(symbol in pieces for symbol in _PERIOD_AND_COMMA):
            return False
        return any(
            _PUNCTUATED.fullmatch(piece) and not self._is_single_token(piece) for piece in pieces
        )

    def _is_single_token(self, piece: str) -> bool:
        return self.normalize(piece) in self._token_ids or bool(_MARKUP.fullmatch(piece))

    def _split_span(self, text: str, start: int, end: int) -> list[Span]:
        if self._is_single_token(text[start:end]):
            return [(start, end)]
        pieces = []
        for match in WORD_TOKENIZER.pattern.finditer(text, start, end):
            clitic = _CLITIC.search(match[0])
            if clitic and self.normalize(clitic[0]) in self._token_ids:
                boundary = match.start() + clitic.start()
                pieces += [(match.start(), boundary), (boundary, match.end())]
            else:
                pieces.append(match.span())
        return pieces
