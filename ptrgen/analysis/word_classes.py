"""Rule-based classification of tokens as function words, names, numbers or other words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from ptrgen.text.words import WORD_TOKENIZER

WordClass = Literal["function words", "names", "numbers", "other words"]

_FUNCTION_WORDS_TEXT = """
    a an the this that these those some any no all both each every
    i you he she it we they me him her us them my your his its our their 's
    who whom whose which what when where why how there
    about across after against along among around as at before behind between by down during for
    from in into near of off on onto out over since through to towards under until up with without
    and but or nor so yet if because although while than not
    am is are was were be been being do does did has have had
    can could may might must shall should will would
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS_TEXT.split())
_SENTENCE_BOUNDARY_TOKENS = {".", "!", "?", ":", '"'}


def find_names(raw_tokens: Sequence[str]) -> set[str]:
    """Return the normalized words that are capitalized in mid-sentence."""
    return {
        WORD_TOKENIZER.normalize(word)
        for previous, word in pairwise(raw_tokens)
        if word[0].isupper() and WORD_TOKENIZER.normalize(previous) not in _SENTENCE_BOUNDARY_TOKENS
    } - FUNCTION_WORDS


def classify_word(token: str, text_names: set[str]) -> WordClass | None:
    """Return the class of `token`, or None for punctuation and special tokens."""
    if token in FUNCTION_WORDS:
        return "function words"
    if token in text_names:
        return "names"
    if token[:1].isdigit():
        return "numbers"
    return "other words" if token[:1].isalpha() else None
