"""The tokenizer base class, and the whitespace and character tokenizers."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import regex

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.tokens import CHARACTER_TOKENIZER_NAME, SPACE_TOKEN, Span, assemble_text

# One grapheme cluster: a letter with its accents, or a whole emoji. Flags are matched
# separately, because \X takes quadratic time on a long run of them.
GRAPHEME_PATTERN = r"(?:\p{Regional_Indicator}{1,2}|(?![\s\p{Cc}\p{Cf}\p{Cs}])\X)"
# Scripts that put no spaces between words. U+30FC lengthens a Japanese vowel.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc"

_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}\p{Cs}]")
_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011", "-")
    | {"\u2026": "...", "\u00ad": ""}
)


@dataclass
class Tokenized:
    text: str
    typed: list[str]  # each token as it is shown
    tokens: list[str]  # each token as the model sees it
    find_spans: Callable[[str], list[Span]]

    @cached_property
    def spans(self) -> list[Span]:
        """Computed lazily, since batch decoding seldom needs them."""
        return self.find_spans(self.text)[: len(self.tokens)]

    def truncate(self, length: int) -> Tokenized:
        return Tokenized(self.text, self.typed[:length], self.tokens[:length], self.find_spans)

    def add_markers(self, before: Sequence[str], after: Sequence[str]) -> Tokenized:
        """Return a copy with tokens that are not in the text. Their spans are empty."""
        end = self.spans[-1][1]
        spans = [(0, 0)] * len(before) + self.spans + [(end, end)] * len(after)
        typed, tokens = [*before, *self.typed, *after], [*before, *self.tokens, *after]
        return Tokenized(self.text, typed, tokens, lambda _: spans)


def is_blank(text: str) -> bool:
    return _VISIBLE.search(text) is None


class Tokenizer:
    """Splits text into tokens, and joins tokens back into text."""

    name: ClassVar[str]  # as checkpoints and traces store it
    unit: ClassVar[str] = "word"  # what a sentence on screen calls one token
    rule: ClassVar[str]
    pattern: ClassVar[regex.Pattern[str]]
    has_own_decoder: ClassVar[bool] = False  # if so, `assemble_text` does not apply
    is_subword: ClassVar[bool] = False
    target_prefix: Sequence[str] = ()  # the tokens that precede every target, such as a language

    def __init__(self, keep_case: bool = False, markers: tuple[str, str] = ("", "")) -> None:
        self.keep_case = keep_case
        # The tokens that the encoder reads before and after a text.
        self.markers = markers[0].split(), markers[1].split()

    def __str__(self) -> str:
        return f"{self.rule}, {'case kept' if self.keep_case else 'lower case'}"

    def find_spans(self, text: str) -> list[Span]:
        return [match.span() for match in self.pattern.finditer(text)]

    def split(self, text: str) -> list[str]:
        """Return the tokens with their original spelling."""
        return self.pattern.findall(text)

    def normalize(self, typed: str) -> str:
        """Return the model's form of a token: ASCII quotes, NFC, and lower case unless kept."""
        if not typed.isascii():
            check_token_length(typed)  # composing accents takes quadratic time
            typed = typed.translate(_ASCII_PUNCTUATION) or typed
            return unicodedata.normalize("NFC", typed if self.keep_case else typed.lower())
        return typed if self.keep_case else typed.lower()

    def spell(self, token: str) -> str:
        """Return the display form of a vocabulary entry. `normalize` inverts it."""
        return token

    def tokenize(self, text: str) -> list[str]:
        return list(map(self.normalize, self.split(text)))

    def read(self, text: str) -> Tokenized:
        typed = self.split(text)
        check_token_length(max(typed, key=len, default=""))
        return Tokenized(text, typed, list(map(self.normalize, typed)), self.find_spans)

    def read_source(self, text: str) -> tuple[list[str], Tokenized, list[str]]:
        """Return the start markers, the tokens of `text` and the end markers."""
        return self.markers[0], self.read(text), self.markers[1]

    def read_target(self, text: str, source_text: str) -> Tokenized:
        return self.read(text)

    def choose_spaces(self, typed: Sequence[str], copied: Sequence[bool | None]) -> list[bool]:
        """Return whether a space precedes each token. `copied` has a preferred choice, or None."""
        return [i > 0 for i in range(len(typed))]

    def join(self, typed: Sequence[str], source: Tokenized | None = None) -> str:
        """Text that splits back into these tokens. A run copied from `source` keeps its spacing."""
        return assemble_text(typed, self.predict_spacing(typed, source), self.name)

    def predict_spacing(self, typed: Sequence[str], source: Tokenized | None = None) -> list[bool]:
        if source is None:
            return self.choose_spaces(typed, [None] * len(typed))
        return self.choose_spaces(
            typed, _find_source_spacing(list(map(self.normalize, typed)), source)
        )

    def get_notice(self, text: str) -> str | None:
        """Return a message for the user about how `text` was tokenized, if there is one."""
        return None


class WhitespaceTokenizer(Tokenizer):
    """For pre-tokenized text."""

    name = "spaces"
    rule = "split on spaces"
    pattern = regex.compile(r"[^ \t\n\r\f\v\p{Cs}]+")

    def normalize(self, typed: str) -> str:
        return typed if self.keep_case else typed.lower()

    def predict_spacing(self, typed: Sequence[str], source: Tokenized | None = None) -> list[bool]:
        return self.choose_spaces(typed, ())


class CharacterTokenizer(Tokenizer):
    """One token for each grapheme, and one for each run of whitespace between graphemes."""

    name = CHARACTER_TOKENIZER_NAME
    unit = "character"
    rule = "one for each character"
    pattern = regex.compile(rf"{GRAPHEME_PATTERN}|(?<=\S)\s++(?=\S)")

    def split(self, text: str) -> list[str]:
        return [SPACE_TOKEN if typed.isspace() else typed for typed in super().split(text)]

    def predict_spacing(self, typed: Sequence[str], source: Tokenized | None = None) -> list[bool]:
        return [False] * len(typed)


def _find_source_spacing(tokens: Sequence[str], source: Tokenized) -> list[bool | None]:
    """For each token that continues a run of the source, whether a space came before it there."""
    positions: dict[str, list[int]] = {}
    for i, token in enumerate(source.tokens):
        positions.setdefault(token, []).append(i)
    spaces: list[bool | None] = []
    run_ends: set[int] = set()  # every position at which the run so far could end
    previous_positions: list[int] = []
    for token in tokens:
        token_positions = positions.get(token, [])
        ends = [i for i in token_positions if i - 1 in run_ends]
        if not ends:  # the run has broken, but its last token may start another
            run_ends = set(previous_positions)
            ends = [i for i in token_positions if i - 1 in run_ends]
        spaces.append(source.spans[ends[0]][0] > source.spans[ends[0] - 1][1] if ends else None)
        run_ends, previous_positions = set(ends), token_positions
    return spaces


def check_token_length(token: str) -> None:
    if len(token) > limits.MAX_TOKEN_CHARACTERS:
        raise InputError(
            f"One token has {len(token):,} characters; "
            f"the limit is {limits.MAX_TOKEN_CHARACTERS:,}."
        )
