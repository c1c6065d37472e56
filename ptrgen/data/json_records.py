"""Reads flat records from JSON Lines, a JSON array, or one of pandas' JSON layouts."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ptrgen.core.errors import InputError
from ptrgen.core.file_io import TextFile

MAX_NESTING_DEPTH = 4
_NEXT_VALUE = re.compile(r"[^\s,]")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

_Record = dict[str, Any]


def iter_json_records(
    text: TextFile, is_header: Callable[[Sequence[object]], bool]
) -> Iterator[tuple[int, _Record]]:
    """Yield each record with its line number. Nested keys are joined by dots."""
    first_lines = list(islice(filter(str.strip, text), 2))
    if len(first_lines) > 1 and all(re.match(r"\{.*\}\s*$", line) for line in first_lines):
        for line_number, line in enumerate(text, 1):  # JSON Lines, which can be streamed
            for _, record in _iter_objects(text.path, line, line_number):
                yield line_number, _flatten_record(record)
        return
    records = list(_iter_objects(text.path, "".join(text)))
    if len(records) == 1 and (rows := _unpack_table(records[0][1], is_header)) is not None:
        records = list(enumerate(rows, 1))
    for line_number, record in records:
        yield line_number, _flatten_record(record)


def _iter_objects(path: Path, text: str, line_number: int = 1) -> Iterator[tuple[int, _Record]]:
    """Yield each object of a sequence or an array, with the number of its first line."""
    start, end = 0, len(text.rstrip())
    if text.lstrip().startswith("["):
        if text[end - 1] != "]":
            raise InputError(f"{path} is truncated: its JSON array has no closing bracket.")
        start, end = text.index("[") + 1, end - 1
    counted_offset = 0
    while (match := _NEXT_VALUE.search(text, start, end)) is not None:
        line_number += text.count("\n", counted_offset, match.start())
        counted_offset = match.start()
        try:
            record, start = _DECODER.raw_decode(text, match.start())
        except json.JSONDecodeError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line_number}: expected a complete JSON object.")
        yield line_number, record


def _unpack_table(
    document: _Record, is_header: Callable[[Sequence[object]], bool]
) -> list[_Record] | None:
    """Return the rows of an object that holds a whole table, or None if it is a single record."""
    rows, names = document.get("data"), document.get("columns")
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):  # orient="table"
        return rows
    if isinstance(rows, list) and isinstance(names, list):  # orient="split"
        is_rectangular = all(isinstance(row, list) and len(row) == len(names) for row in rows)
        return (
            [dict(zip(map(str, names), r, strict=True)) for r in rows] if is_rectangular else None
        )
    values = list(document.values())
    if not values or not all(isinstance(value, dict) for value in values):
        return None
    if all(map(str.isdecimal, document)) or is_header(list(values[0])):  # orient="index"
        return values
    if len(values) == 1 and not all(map(str.isdecimal, values[0])):
        return None
    rows_by_index: dict[str, _Record] = {}  # orient="columns", the default
    for name, column in document.items():
        for index, value in column.items():
            rows_by_index.setdefault(index, {})[name] = value
    return list(rows_by_index.values())


def _flatten_record(record: _Record, prefix: str = "", depth: int = 0) -> _Record:
    flat_record: _Record = {}
    for key, value in record.items():
        name = prefix + key.strip().lower()
        if isinstance(value, dict) and depth < MAX_NESTING_DEPTH:
            flat_record |= _flatten_record(value, f"{name}.", depth + 1)
        else:
            flat_record[name] = value
    return flat_record
