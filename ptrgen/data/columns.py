"""Selects the source and target columns of a table, and converts their cells to text."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, get_args

from ptrgen.core.errors import InputError
from ptrgen.data.table_options import ColumnSelection, OptionRequiredError, TargetList
from ptrgen.data.tables import HEADER_SEARCH_ROWS, Row, Table

_KNOWN_COLUMN_PAIRS = [
    pair.split("/")
    for pair in (
        "source/target", "src/tgt", "article/summary", "article/highlights", "document/summary",
        "dialogue/summary", "text/summary", "text/headline", "text/headlines", "text/title",
        "abstract/title", "input/output", "mr/ref", "source/references", "text/references",
    )
]  # fmt: skip
# A list under one of these names holds alternative targets, and under "highlights", sentences.
_TARGET_LIST_BY_COLUMN: dict[str, TargetList] = {
    "references": "references",
    "refs": "references",
    "targets": "references",
    "highlights": "sentences",
}
_COLUMNS_HINT = "Pick two columns with --columns SOURCE TARGET"


class Columns(NamedTuple):
    source: list[int]
    target: list[int]  # empty if the table has no targets
    first_row: list[str]
    header_row_count: int  # the header and the rows above it; 0 without a header
    target_list: TargetList | None = None  # implied by the names of the target columns

    @property
    def header(self) -> list[str]:
        return self.first_row if self.header_row_count else []

    def get_names(self) -> tuple[str, str]:
        """Return the source and target columns in the syntax of `--columns`."""
        labels = self.header or [str(i + 1) for i in range(len(self.first_row))]
        return "+".join(labels[i] for i in self.source), "+".join(labels[i] for i in self.target)

    def describe(self) -> str:
        source, target = self.get_names()
        if self.target_list == "references" and len(self.target) > 1:
            target = f"the references {target.replace('+', ', ')}"
        columns = f"columns {source} and {target}" if target else f"column {source}"
        if self.header_row_count > 1:
            return f"{columns}, below the header in row {self.header_row_count}"
        return columns if self.header else f"{columns}, with no header"


def normalize_names(cells: Iterable[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip(' "\n').lower() for cell in cells]


def is_header(cells: Sequence[object], selection: ColumnSelection | None) -> bool:
    names = normalize_names(cells)
    if requested := _get_requested_names(selection):
        return all(name in names or _find_numbered_columns(name, names) for name in requested)
    return bool(_find_known_pairs(names))


def find_columns(
    path: Path, table: Table, selection: ColumnSelection | None, needs_target: bool
) -> Columns:
    row_count = 1 if table.has_column_names else HEADER_SEARCH_ROWS
    head_rows = [normalize_names(cells) for _, cells in islice(table.iter_rows(), row_count)]
    first_index = next((i for i, names in enumerate(head_rows) if any(names)), None)
    if first_index is None:
        raise InputError(f"{path} is empty.")
    header_index = next((i for i, row in enumerate(head_rows) if is_header(row, selection)), None)
    names = head_rows[first_index if header_index is None else header_index]
    if header_index is not None:
        header_row_count = header_index + 1
        selection = selection or _select_known_pair(path, names)
    elif selection and not _get_requested_names(selection):
        header_row_count = int(table.has_column_names)
    else:
        source_name = next((name for name, _ in _KNOWN_COLUMN_PAIRS if name in names), None)
        if needs_target or selection or source_name is None:
            raise _build_columns_error(path, table, names, selection, needs_target)
        return Columns([names.index(source_name)], [], names, first_index + 1)
    source, target = (_resolve_indices(path, column_spec, names) for column_spec in selection)
    target_list = _TARGET_LIST_BY_COLUMN.get(names[target[0]]) if header_row_count else None
    if len(target) > len(_split_column_spec(selection[1], names)):  # numbered columns
        target_list = "references"
    return Columns(source, target, names, header_row_count, target_list)


def extract_source(path: Path, columns: Columns, row: Row) -> str:
    line_number, cells = row
    values = [cells[i] for i in columns.source if i < len(cells)]
    return " ".join(_convert_cell(path, line_number, value) for value in values)


def extract_targets(
    path: Path, columns: Columns, row: Row, target_list: TargetList | None
) -> list[str]:
    """Return the alternative targets of `row`, or [""] if its target cells are empty."""
    line_number, cells = row
    values = [cells[i] for i in columns.target if i < len(cells)]
    target_list = target_list or columns.target_list
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
        if len(values) > 1 and target_list is None:
            raise OptionRequiredError(
                f"{path}, line {line_number}: the target is a list of {len(values)} texts, which "
                "could be the sentences of one target or alternative references.",
                "Pass --target-list sentences or --target-list references.",
                "target_list",
                get_args(TargetList),
            )
    texts = [text for value in values if (text := _convert_cell(path, line_number, value))]
    return texts if texts and target_list == "references" else [" ".join(texts)]


def _convert_cell(path: Path, line_number: int, value: object) -> str:
    if isinstance(value, list) and not any(isinstance(part, list) for part in value):
        return " ".join(_convert_cell(path, line_number, sentence) for sentence in value)
    if isinstance(value, dict | list | bytes):
        raise InputError(f"{path}, line {line_number}: the source and the target must be text.")
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _split_column_spec(column_spec: str | int, names: Sequence[str] = ()) -> list[str]:
    spec = str(column_spec).strip().lower()
    return [spec] if spec in names or not all(spec.split("+")) else normalize_names(spec.split("+"))


def _get_requested_names(selection: ColumnSelection | None) -> list[str]:
    parts = (part for column_spec in selection or () for part in _split_column_spec(column_spec))
    return [part for part in parts if not part.isdecimal()]


def _find_numbered_columns(stem: str, names: list[str]) -> list[int]:
    """Return the indices of names such as summary1 and summary_2, for the `stem` summary."""
    pattern = re.compile(rf"{re.escape(stem.removesuffix('s'))}s?[ _.-]?\d+")
    return [i for i, name in enumerate(names) if pattern.fullmatch(name)]


def _resolve_indices(path: Path, column_spec: str | int, names: list[str]) -> list[int]:
    indices = []
    for part in _split_column_spec(column_spec, names):
        if part.isdecimal():
            if not 1 <= int(part) <= len(names):
                raise InputError(f"{path} has columns 1 to {len(names)}, and no column {part}.")
            indices.append(int(part) - 1)
        elif names.count(part) > 1:
            raise InputError(f"{path} has more than one column named {part!r}.")
        else:
            indices += [names.index(part)] if part in names else _find_numbered_columns(part, names)
    return indices


def _find_known_pairs(names: list[str]) -> list[tuple[str, str]]:
    pairs = [(source, target) for source, target in _KNOWN_COLUMN_PAIRS if source in names]
    numbered_pairs = {
        tuple(indices): (source, target)
        for source, target in pairs
        if (indices := _find_numbered_columns(target, names))
    }
    return [pair for pair in pairs if pair[1] in names] or list(numbered_pairs.values())


def _select_known_pair(path: Path, names: list[str]) -> tuple[str, str]:
    pairs = _find_known_pairs(names)
    if len(pairs) > 1 and pairs[0] != ("source", "target"):
        problem = f"{path} is ambiguous: its pairs could be {' or '.join(map('/'.join, pairs))}."
        raise OptionRequiredError(problem, f"{_COLUMNS_HINT}.", "columns", names)
    return pairs[0]


def _build_columns_error(
    path: Path,
    table: Table,
    names: list[str],
    selection: ColumnSelection | None,
    needs_target: bool,
) -> InputError:
    actual = ", ".join(repr(name[:40]) for name in names[:20])
    expected = "/".join(map(str, selection or ())) or "source/target, text/summary or the like"
    if table.has_column_names:
        hint = f"{_COLUMNS_HINT}."
    elif len(names) == 1 and needs_target:
        hint = "If it has one source per line, provide the target file too."
    elif len(names) == 1:
        hint = "If it has one text per line, give it the extension .txt."
    else:
        hint = f"{_COLUMNS_HINT}, or with --columns 1 2 if the file has no header."
    problem = f"{path}: expected the columns {expected}, but found {actual}."
    return OptionRequiredError(problem, hint, "columns", names)
