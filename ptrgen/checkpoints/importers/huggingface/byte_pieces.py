"""Readable spellings and offsets for tokenizers whose pieces stand for UTF-8 bytes."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from ptrgen.core.tokens import Span

_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # how `surrogateescape` decodes an incomplete character


def find_byte_alphabet(tokenizer: Any) -> dict[int, str] | None:
    """Return the character that stands for each byte in a piece, or None if pieces are text."""
    pieces = "".join(tokenizer.tokenize("\u2019"))
    for alphabet in (bytes_to_unicode(), {byte: chr(byte) for byte in range(256)}):
        if "".join(alphabet[byte] for byte in "\u2019".encode()) in pieces:
            return alphabet
    return None


def build_spellings(tokenizer: Any, alphabet: dict[int, str]) -> dict[str, str]:
    """Map each piece that has non-ASCII bytes to its text, with a stray byte as `<0xC3>`."""
    to_bytes = {ord(character): byte for byte, character in alphabet.items()}
    to_marks = {byte: alphabet[byte] for byte in range(128)}  # keeps the marks for white space
    spellings, marks = {}, {mark for mark in to_marks.values() if not mark.isascii()}
    for piece in tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys():
        content = piece.translate(to_bytes).encode("latin-1", "replace")
        if not content.isascii():
            text = content.decode(errors="surrogateescape")
            if marks.isdisjoint(text):  # a real Ġ would be read back as a space
                text = _STRAY_BYTE.sub(lambda match: f"<0x{ord(match[0]) & 0xFF:X}>", text)
                spellings[piece] = text.translate(to_marks)
    return spellings


def find_byte_offsets(tokens: Sequence[str], text: str) -> list[Span]:
    """Each token spells bytes in Latin-1. A character belongs to the token of its first byte."""
    content = text.encode()
    character_counts = [0, *accumulate(byte & 0xC0 != 0x80 for byte in content)]
    spans, cursor = [], 0
    for token in tokens:
        start = max(cursor, content.find(token.encode("latin-1", "replace"), cursor))
        cursor = min(start + len(token), len(content))
        spans.append((character_counts[start], character_counts[cursor]))
    return spans
