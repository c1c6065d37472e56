"""The tokenizer of words, for training data and typed text alike.

No rule looks across a space or at letter case, so a lower-cased corpus and typed text are
split alike, and tokens joined by spaces always split back into themselves.
"""

from collections.abc import Container, Sequence

import regex

from ptrgen.core.tokens import Span
from ptrgen.text.spacing import Spacing
from ptrgen.text.tokenizer import GRAPHEME_PATTERN, UNSPACED_SCRIPTS, Tokenizer

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|jr|sr|mt|rev|gov|sen|rep|gen|lt|col|sgt|capt|"
    "inc|corp|ltd|co|bros|dept|ave|vs|etc|ph[.]d|jan|feb|aug|sept|oct|nov|dec"
)
# Joiners and the soft hyphen are invisible parts of a word.
_INSIDE = r"[\p{L}\p{N}\p{M}_\u200c\u200d\u00ad]"
_PART = rf"[\p{{L}}\p{{N}}\p{{M}}_]{_INSIDE}*+"
_END = rf"(?!{_INSIDE})"
_APOSTROPHE = r"['\u2018\u2019]"

_TOKEN = regex.compile(
    rf"""
      (?: (?:\p{{L}}\.){{2,8}} | (?:{_ABBREVIATIONS}|[a-hj-z])\. ) {_END}  # U.S.  Dr.  J.
    | {_PART} (?:
        (?: [-\u2010\u2011.&]                  # Jean-Luc  4.2  AT&T
          | {_APOSTROPHE} (?!s{_END})          # O'Brien  don't
          | (?<=\d) [,:/] (?=\d)               # 1,000  10:30
        ) {_PART}
      )*+
    | {_APOSTROPHE} s {_END}                   # apart, so that its owner stays known
    | <(?:pad|unk|sos|eos)>
    | \.{{2,}} | -{{2,}}
    | {GRAPHEME_PATTERN}
    """,
    regex.VERBOSE | regex.IGNORECASE,
)

_UNSPACED_GRAPHEME = regex.compile(rf"[{UNSPACED_SCRIPTS}][\p{{M}}\u200c\u200d\u00ad]*+")
_WITHOUT_SPACES = regex.compile(
    rf"[{UNSPACED_SCRIPTS}\u3000-\u303f\uff00-\uff65]"
)  # and their marks

_NO_SPACE_BEFORE = {*".,;:!?%)]", "'s", "..."}
_NO_SPACE_AFTER = {*"([$£€#@"}
_MAX_MERGE_TOKENS = 16  # tokens that a new one could merge with


class WordTokenizer(Tokenizer):
    """In unspaced scripts each grapheme is a token, unless `known` holds the whole run."""

    name = "ptrgen"
    rule = "words, punctuation apart"
    pattern = _TOKEN

    def __init__(
        self,
        keep_case: bool = False,
        markers: tuple[str, str] = ("", ""),
        known: Container[str] = (),
        learned_spacing: Spacing | None = None,
    ) -> None:
        super().__init__(keep_case, markers)
        self._known, self._learned_spacing = known, learned_spacing

    def find_spans(self, text: str) -> list[Span]:
        spans = super().find_spans(text)
        if text.isascii() or not _UNSPACED_GRAPHEME.search(text):
            return spans
        return [piece for span in spans for piece in self._split_unspaced_run(text, *span)]

    def split(self, text: str) -> list[str]:
        if text.isascii():
            return super().split(text)
        return [text[start:end] for start, end in self.find_spans(text)]

    def _split_unspaced_run(self, text: str, start: int, end: int) -> list[Span]:
        graphemes = [match.span() for match in _UNSPACED_GRAPHEME.finditer(text, start, end)]
        run = text[start:end]
        if not graphemes or (run if self.keep_case else run.lower()) in self._known:
            return [(start, end)]
        pieces = []
        for grapheme in [*graphemes, (end, end)]:
            pieces += [match.span() for match in _TOKEN.finditer(text, start, grapheme[0])]
            pieces.append(grapheme)
            start = grapheme[1]
        return pieces[:-1]

    def choose_spaces(self, typed: Sequence[str], copied: Sequence[bool | None]) -> list[bool]:
        if self._learned_spacing:
            copied = self._learned_spacing.predict_spaces([*map(self.normalize, typed)], copied)
        spaces: list[bool] = []
        run: list[str] = []  # the tokens since the last space
        open_quotes: set[str] = set()
        last_opens = False
        for token, source_had_space in zip(typed, copied, strict=True):
            plain = self.normalize(token).lower()
            opens, closes = plain in _NO_SPACE_AFTER, plain in _NO_SPACE_BEFORE
            if plain in ("'", '"'):
                possessive = plain == "'" and bool(run) and run[-1].endswith("s")
                closes = plain in open_quotes or possessive
                opens = not closes
                open_quotes = open_quotes | {plain} if opens else open_quotes - {plain}
            if source_had_space is None:
                attaches = last_opens or closes or _is_unspaced(token, *run[-1:])
            else:
                attaches = not source_had_space
            # "Dr" and "." must keep their space, or they would come back as one token.
            joined = [*run[-_MAX_MERGE_TOKENS:], token]
            attaches = attaches and bool(run) and self.split("".join(joined)) == joined
            spaces.append(bool(run) and not attaches)
            run, last_opens = joined if attaches else [token], opens
        return spaces


def _is_unspaced(*tokens: str) -> bool:
    return any(not token.isascii() and _WITHOUT_SPACES.match(token) for token in tokens)


WORD_TOKENIZER = WordTokenizer()  # for text that no model's own tokenizer applies to
