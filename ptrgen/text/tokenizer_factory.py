"""Create a tokenizer from its `TokenKind` name."""

from collections.abc import Container
from typing import Literal

from ptrgen.text.tokenizer import CharacterTokenizer, Tokenizer, WhitespaceTokenizer
from ptrgen.text.words import WordTokenizer

TokenKind = Literal["words", "characters", "spaces"]


def make_tokenizer(
    kind: TokenKind,
    keep_case: bool,
    vocabulary: Container[str] = (),
    markers: tuple[str, str] = ("", ""),
) -> Tokenizer:
    """`vocabulary` holds the model's tokens; it is empty if no model exists yet."""
    if kind == "words":
        return WordTokenizer(keep_case, markers, vocabulary)
    return (CharacterTokenizer if kind == "characters" else WhitespaceTokenizer)(keep_case, markers)
