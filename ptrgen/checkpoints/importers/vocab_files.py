"""Reads the vocabulary files of the paper's code and of pointer_summarizer.

Their checkpoints contain no vocabulary. Both programs read a file with a word and its count on each
line, and skip any other line. Python 2 splits a line as bytes, so a word may contain a no-break
space. Python 3 also splits at that space and skips the line, which shifts every later id by one.
"""

import csv
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from ptrgen.checkpoints import archives
from ptrgen.checkpoints.importers import METADATA_FILE
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import decode_text, read_lines
from ptrgen.text.vocabulary import SpecialTokens, Vocabulary

VOCAB_FILE = "vocab"

_SPECIALS = SpecialTokens(pad="[PAD]", unk="[UNK]", sos="[START]", eos="[STOP]")
_RESERVED_TOKENS = [_SPECIALS.unk, _SPECIALS.pad, _SPECIALS.sos, _SPECIALS.eos]
_MAX_FILE_BYTES = 64_000_000


class VocabFile(NamedTuple):
    vocabulary: Vocabulary
    warnings: list[str]  # reasons why this may not be the training vocabulary


def read_vocabulary(path: Path, vocab_size: int, python_version: int | None) -> VocabFile:
    """Read the first `vocab_size` entries of a vocab file or a vocab_metadata.tsv.

    `python_version` is the major version that trained the model, or None if it is unknown.
    """
    lines = _read_lines(path)
    if _is_metadata(lines):
        return VocabFile(_build_vocabulary(path, _parse_metadata(path, lines), vocab_size), [])
    entries = _parse_entries(lines, vocab_size, python_version or 2)
    words, warnings = [word for word, _ in entries], []
    if python_version is None and entries != (
        python3_entries := _parse_entries(lines, vocab_size, 3)
    ):
        first_difference = next(
            i for i, entry in enumerate(entries) if python3_entries[i : i + 1] != [entry]
        )
        warnings.append(
            "The model's vocabulary file was parsed as by Python 2, as in the paper's code. If a "
            "Python 3 fork trained it, the words from id "
            f"{first_difference + len(_RESERVED_TOKENS):,} on are wrong: pass that run's "
            f"{METADATA_FILE} as the vocabulary file."
        )
    _check_sorted_by_count(path, lines, len(entries), python_version or 2)
    return VocabFile(_build_vocabulary(path, _RESERVED_TOKENS + words, vocab_size), warnings)


def check_matches_metadata(path: Path, metadata_path: Path, vocabulary: Vocabulary) -> None:
    """Raise `InputError` unless `path` yields `vocabulary` under Python 2 or Python 3."""
    lines, words = _read_lines(path), vocabulary.words
    candidates = [
        _RESERVED_TOKENS + [word for word, _ in _parse_entries(lines, len(words), python_version)]
        for python_version in (2, 3)
    ]
    if _is_metadata(lines):
        candidates.append(_parse_metadata(path, lines))
    if words not in candidates:
        raise InputError(
            f"{path} does not belong to this checkpoint: its words differ from those that "
            f"training recorded in {metadata_path}. Omit it to use the recorded words."
        )


def _check_sorted_by_count(
    path: Path, lines: list[str], used_count: int, python_version: int
) -> None:
    """Refuse a reordered file, since the ids follow the order of the lines."""
    entries = _parse_entries(lines, len(lines) + len(_RESERVED_TOKENS), python_version)
    used, unused = (
        [int(count) for _, count in part if count.isdecimal() and len(count) < 20]
        for part in (entries[:used_count], entries[used_count:])
    )
    # In ascending order, the used entries of a long file may all have the same count.
    if any(a < b for a, b in pairwise(used)) or (used and max(unused, default=0) > used[0]):
        raise InputError(
            f"{path} is not sorted by descending count, so its word ids would not match the "
            "weights. Use the file that training read. If that is this file, give its words "
            f"without counts, one on each line, after the lines {', '.join(_RESERVED_TOKENS)}."
        )


def _read_lines(path: Path) -> list[str]:
    if path.is_file():
        return read_lines(path, _MAX_FILE_BYTES)
    return decode_text(path, archives.read_bytes(path, _MAX_FILE_BYTES)).lines


def _parse_entries(lines: list[str], vocab_size: int, python_version: int) -> list[tuple[str, str]]:
    def iter_entries() -> Iterator[tuple[str, str]]:
        for line in lines:
            parts = (
                line.split() if python_version == 3 else [p.decode() for p in line.encode().split()]
            )
            if len(parts) == 2:
                yield parts[0], parts[1]

    return list(islice(iter_entries(), max(vocab_size - len(_RESERVED_TOKENS), 0)))


def _is_metadata(lines: list[str]) -> bool:
    return bool(lines) and lines[0].strip() == _SPECIALS.unk


def _parse_metadata(path: Path, lines: list[str]) -> list[str]:
    try:
        words = [row[0] for row in csv.reader(lines, delimiter="\t") if row]
    except csv.Error as error:
        raise InputError(f"{path} is not a list of words: {error}.") from None
    if words[: len(_RESERVED_TOKENS)] != _RESERVED_TOKENS:
        raise InputError(f"{path} does not start with {' '.join(_RESERVED_TOKENS)}.")
    return words


def _build_vocabulary(path: Path, words: list[str], vocab_size: int) -> Vocabulary:
    if len(words) != vocab_size:
        raise InputError(
            f"{path} has {len(words):,} entries, but the checkpoint has {vocab_size:,}. Use the "
            "training vocabulary file, with a word, a space and a count on each line."
        )
    try:
        return Vocabulary(words, _SPECIALS)
    except InputError as error:
        raise InputError(f"{path} is not a valid vocabulary file. {error}") from None
