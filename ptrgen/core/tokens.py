"""The token types that a trace stores, and the text that its tokens spell."""

from collections.abc import Iterable, Sequence
from typing import Literal

import regex

Span = tuple[int, int]  # of a token in the typed text: its first character, and one past its last
# Whether a target token can be generated (vocabulary), copied (source), both or neither.
TargetKind = Literal["both", "vocab_only", "source_only", "neither"]

SPACE_TOKEN = "␣"  # stands for white space where that is a token
CHARACTER_TOKENIZER_NAME = "characters"
# By tokenizer name, the marks that show how a subword joins its neighbours.
SUBWORD_MARKS = {
    "sentencepiece": regex.compile("^▁"),
    "bpe": regex.compile("@@$"),
    "huggingface": regex.compile("^(?:[▁ĠĊ]|##)|@@$"),
}
_BYTES = regex.compile(r"(?:<0x([0-9A-F]{2})>)+")


def strip_subword_marks(token: str, tokenizer_name: str) -> str:
    marks = SUBWORD_MARKS.get(tokenizer_name)
    return marks.sub("", token) if marks else token


def group_positions_by_text(
    tokens: Sequence[str], positions: Iterable[int], tokenizer_name: str
) -> dict[str, list[int]]:
    """Group `positions` by their token without its marks, so that " X" and "X" count as one.

    A token that is only a mark has no text, and is left out.
    """
    groups: dict[str, list[int]] = {}
    for i in positions:
        if text := strip_subword_marks(tokens[i], tokenizer_name):
            groups.setdefault(text, []).append(i)
    return groups


def assemble_text(typed: Sequence[str], spaces: Sequence[bool], tokenizer_name: str) -> str:
    if tokenizer_name in SUBWORD_MARKS:
        typed = [strip_subword_marks(token, tokenizer_name) for token in typed]
    text = "".join(f" {t}" if space else t for t, space in zip(typed, spaces, strict=True))
    if tokenizer_name in (
        "sentencepiece",
        "huggingface",
    ):  # they may spell a rare character as its bytes
        return _BYTES.sub(
            lambda run: bytes.fromhex("".join(run.captures(1))).decode(errors="replace"), text
        )
    return text.replace(SPACE_TOKEN, " ") if tokenizer_name == CHARACTER_TOKENIZER_NAME else text
