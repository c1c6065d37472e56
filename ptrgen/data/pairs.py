"""Reads tokenized pairs or texts from a file, and reports which rows were skipped and why."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.data.records import PairPaths, open_records
from ptrgen.data.table_options import DEFAULT_TABLE_OPTIONS, TableOptions
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.text.words import WORD_TOKENIZER

_MAX_LISTED_LINES = 5
_PROGRESS_INTERVAL = 1_000  # rows per `on_progress` call


class Pair(NamedTuple):
    source: str
    target: str  # empty if the file has no targets
    source_tokens: tuple[str, ...]
    target_tokens: tuple[str, ...]


@dataclass(frozen=True)
class PairFile:
    """The usable pairs of a file, and the line numbers of the skipped rows by reason."""

    paths: tuple[Path, ...]
    description: str
    columns: list[str] = field(default_factory=list)
    selected_columns: tuple[str, str] = ("", "")
    pairs: list[Pair] = field(default_factory=list)
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    truncated: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.paths))

    @property
    def short_name(self) -> str:
        """The file names without their directories, which a shared model must not leak."""
        return " and ".join(path.name for path in self.paths)

    @property
    def skipped_row_count(self) -> int:
        return sum(map(len, self.skipped.values()))

    def format_notices(self) -> list[str]:
        """Return a summary of what was read, then one sentence for each reason to skip rows."""
        unit = "pair" if not self.pairs or self.pairs[0].target else "text"
        notices = [
            f"Read {format_count(len(self.pairs), unit)} from {self.name} ({self.description})."
        ]
        for reason, lines in self.skipped.items():
            listed = ", ".join(map(str, lines[:_MAX_LISTED_LINES]))
            line_label = f"line {listed}" if len(lines) == 1 else f"lines {listed}"
            ellipsis = ", ..." if len(lines) > _MAX_LISTED_LINES else ""
            notices.append(
                f"Left out {format_count(len(lines), 'row')} with {reason} "
                f"({line_label}{ellipsis})."
            )
        if self.truncated:
            notices.append(f"Truncation cut {format_count(len(self.truncated), 'source')}.")
        return notices

    def group_references(self) -> list[tuple[str, list[str]]]:
        """Return each distinct source with all of its targets."""
        targets: dict[str, dict[str, None]] = defaultdict(dict)
        for pair in self.pairs:
            targets[pair.source][pair.target] = None
        return [(source, [t for t in references if t]) for source, references in targets.items()]


def read_pairs(
    location: PairPaths,
    table_options: TableOptions = DEFAULT_TABLE_OPTIONS,
    limit: int = limits.MAX_DATA_FILE_BYTES,
    tokenizer: Tokenizer = WORD_TOKENIZER,
    truncate: int = 0,
    needs_target: bool = True,
    on_progress: Callable[[float], object] = lambda _: None,
) -> PairFile:
    """Read and tokenize the rows, skipping those that are empty or exceed a length limit."""
    with open_records(
        location, table_options, "required" if needs_target else "optional", limit
    ) as (paths, description, iter_records, columns):
        rows = [
            (line_number, source, target)
            for line_number, source, targets in iter_records()
            if source or targets
            for target in targets or (None,)
        ]
    file = PairFile(paths, description)
    if columns:
        file = PairFile(paths, description, columns.first_row, columns.get_names())
    normalize = cache(tokenizer.normalize)  # also interns the tokens of a large file
    for index, (line_number, source, target) in enumerate(rows):
        if index % _PROGRESS_INTERVAL == 0:
            on_progress(index / len(rows))
        if max(len(source), len(target or "")) > limits.MAX_TEXT_CHARACTERS:
            file.skipped[f"a side of more than {limits.MAX_TEXT_CHARACTERS:,} characters"].append(
                line_number
            )
            continue
        raw_tokens = tokenizer.split(source), tokenizer.split(target or "")
        if reason := _get_skip_reason(*raw_tokens, truncate, has_target=target is not None):
            file.skipped[reason].append(line_number)
            continue
        if 0 < truncate < len(raw_tokens[0]):
            file.truncated.append(line_number)
            del raw_tokens[0][truncate:]
        source_tokens, target_tokens = (tuple(map(normalize, side)) for side in raw_tokens)
        file.pairs.append(Pair(source, target or "", source_tokens, target_tokens))
    if not file.pairs:
        summary = f"There are no usable rows in {file.name} ({description})."
        raise InputError(" ".join([summary, *file.format_notices()[1:]]))
    return file


def format_count(count: int, unit: str) -> str:
    return f"1 {unit}" if count == 1 else f"{count:,} {unit}s"


def _get_skip_reason(
    source: list[str], target: list[str], truncate: int, has_target: bool
) -> str | None:
    if not source or (has_target and not target):
        return "an empty side"
    if len(source) > limits.MAX_SOURCE_TOKENS and not truncate:
        return f"a source of more than {limits.MAX_SOURCE_TOKENS:,} tokens"
    if len(target) > limits.MAX_REFERENCE_TOKENS:
        return f"a target of more than {limits.MAX_REFERENCE_TOKENS:,} tokens"
    if max(map(len, source + target)) > limits.MAX_TOKEN_CHARACTERS:
        return f"a token of more than {limits.MAX_TOKEN_CHARACTERS:,} characters"
    return None
