"""Reads CSV, TSV, JSON, Excel and Parquet files into a common `Table`."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import TextFile, open_seekable
from ptrgen.data.json_records import MAX_NESTING_DEPTH, iter_json_records
from ptrgen.data.table_options import OptionRequiredError, TableOptions

HEADER_SEARCH_ROWS = 20  # spreadsheets often have a title or a note above the header
PLAIN_TEXT = "one text a line"
_FORMAT_NAMES = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet"}
# In a TSV from a CSV writer, quotes only enclose a whole cell, or are doubled inside one.
_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]|"")*+"|[^"\t\n]*+)(?:[\t\n]|\Z))*+')
_MAX_COLUMNS = 500
_ZIP_MAGIC_NUMBER = b"PK\x03\x04"

Row = tuple[int, Sequence[object]]  # its line number, and its cells
HeaderTest = Callable[[Sequence[object]], bool]


class Table(NamedTuple):
    format: str
    iter_rows: Callable[[], Iterator[Row]]  # restarts at each call; one iteration at a time
    has_column_names: bool = False  # the format guarantees column names, in the first row
    encoding: str = ""  # empty for a binary format


def read_table(
    path: Path,
    file: IO[bytes],
    suffix: str,
    options: TableOptions,
    limit: int,
    is_header: HeaderTest,
    allow_plain_text: bool,
) -> Table:
    """Read `file`, which holds the content of `path`, decompressing at most `limit` bytes.

    `is_header` is used to detect the separator, or to select the sheet.
    """
    magic_number = file.read(4)
    if magic_number == b"PAR1":
        iter_rows = partial(_iter_parquet_rows, file)
        return Table("Parquet", partial(_limit_rows, path, iter_rows, limit), has_column_names=True)
    if magic_number == _ZIP_MAGIC_NUMBER:
        return _read_workbook(path, file, options.sheet, limit, is_header)
    if magic_number == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or locked Excel file. Save it as .xlsx or as CSV.")
    text = TextFile(path, file, options.encoding)
    first_lines = list(islice(filter(str.strip, text), HEADER_SEARCH_ROWS))
    first_line = first_lines[0].strip() if first_lines else ""
    if (
        allow_plain_text
        and suffix not in _TABLE_SUFFIXES
        and not _is_table_start(first_line, is_header)
    ):
        return Table(
            PLAIN_TEXT, lambda: enumerate(([line] for line in text), 1), encoding=text.encoding
        )
    if not first_line:
        raise InputError(f"{path} is empty.")
    if re.match(r'\{\s*("|$)|\[\s*(\{|$)', first_line) or suffix in (".json", ".jsonl"):
        return _read_json(text, is_header)
    separator = _detect_separator(first_lines, suffix, is_header)
    is_quoted = separator != "\t" or _is_quoted_tsv(text)
    iter_rows = partial(_iter_delimited_rows, text, separator, is_quoted)
    return Table(_FORMAT_NAMES[separator], iter_rows, encoding=text.encoding)


def _is_table_start(line: str, is_header: HeaderTest) -> bool:
    """Return whether a file's first line is certainly JSON or a header, and not a sentence."""
    is_prose = re.search(r"[,;] ", line) and re.search(r"\w \w|[.!?]$", line)
    return bool(re.match(r'\[?\s*\{\s*"|\[$|\{$', line)) or any(
        is_header(line.split(separator)) for separator in ("\t" if is_prose else _FORMAT_NAMES)
    )


def _detect_separator(lines: list[str], suffix: str, is_header: HeaderTest) -> str:
    """Return the separator that yields a header, or else the most consistent column count."""
    lines = [line.replace("\r", " ")[:10_000] for line in lines]
    if suffix == ".tsv" and any("\t" in line for line in lines):
        return "\t"

    def score_separator(separator: str) -> tuple[bool, int]:
        readers = (csv.reader([line], delimiter=separator, skipinitialspace=True) for line in lines)
        rows = [row for row in map(next, readers) if len(row) > 1]
        widths = list(map(len, rows))
        return any(map(is_header, rows)), max(map(widths.count, widths), default=0)

    separator = max(_FORMAT_NAMES, key=score_separator)
    is_single_column = re.fullmatch(r"\w+\s*", lines[0]) and not score_separator(separator)[0]
    return "\t" if is_single_column else separator


def _iter_delimited_rows(text: TextFile, separator: str, is_quoted: bool) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)  # overlong rows are skipped later, as in other formats
    reader = csv.reader(
        (line.replace("\r", " ") for line in text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        strict=True,
        skipinitialspace=True,
    )
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{text.path}, line {line_number}: {error}. A cell that starts with a double quote "
            "must be quoted whole, with its own quotes doubled."
        ) from None


def _is_quoted_tsv(lines: Iterable[str]) -> bool:
    """Return whether `lines` use CSV-style quoting.

    Two stray quotes can look like one quoted cell, but such a cell would contain whole rows.
    """
    row_lines, quote_count = [], 0
    for line in lines:
        row_lines.append(line)
        quote_count += line.count('"')
        if quote_count % 2 == 0:
            row, row_lines = "".join(row_lines), []
            spans_rows = any("\t" in cell and "\n" in cell for cell in row.split('"')[1::2])
            if spans_rows or not _QUOTED_TSV.fullmatch(row):
                return False
    return not row_lines


def _read_json(text: TextFile, is_header: HeaderTest) -> Table:
    keys = dict.fromkeys(key for _, record in iter_json_records(text, is_header) for key in record)
    names = list(keys)[:_MAX_COLUMNS]

    def iter_rows() -> Iterator[Row]:
        yield 0, names
        for line_number, record in iter_json_records(text, is_header):
            yield line_number, [record.get(name) for name in names]

    return Table("JSON", iter_rows, has_column_names=True, encoding=text.encoding)


def _read_workbook(
    path: Path, file: IO[bytes], sheet_name: str | None, limit: int, is_header: HeaderTest
) -> Table:
    """Read `sheet_name`, or else the only sheet that has a header, or the only one with cells.

    Rows are streamed, which pandas cannot do: one distant cell would exhaust memory.
    """
    with _report_parser_errors(path):
        sheets = _load_sheets(path, file, limit)
        for sheet in sheets.values():
            sheet.reset_dimensions()  # the stored dimensions are often wrong
        head_rows = {
            name: list(islice(sheet.values, HEADER_SEARCH_ROWS)) for name, sheet in sheets.items()
        }
    if sheet_name is None:
        names = (
            [name for name, rows in head_rows.items() if any(map(is_header, rows))]
            or [name for name, rows in head_rows.items() if any(map(any, rows))]
            or list(sheets)[:1]
        )
        choices, problem = names, f"{path} has data in several sheets"
    else:
        names = [name for name in sheets if name.casefold() == sheet_name.casefold()]
        choices, problem = list(sheets), f"{path} has no sheet {sheet_name[:40]!r}, only"
    if len(names) != 1:
        problem += f": {', '.join(map(repr, choices))}."
        raise OptionRequiredError(problem, "Pick one with --sheet NAME.", "sheet", choices)
    iter_rows = partial(_limit_rows, path, lambda: enumerate(sheets[names[0]].values, 1), limit)
    return Table(f"Excel, sheet {names[0]}" if len(sheets) > 1 else "Excel", iter_rows)


def list_sheet_names(path: Path, limit: int = limits.MAX_PAGE_DATA_BYTES) -> list[str]:
    """Return the names of a workbook's sheets, or [] if `path` is not a workbook."""
    with open_seekable(path, limit) as (file, _), _report_parser_errors(path):
        return list(_load_sheets(path, file, limit)) if file.read(4) == _ZIP_MAGIC_NUMBER else []


def _load_sheets(path: Path, file: IO[bytes], limit: int) -> dict[str, Any]:
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()), limit)
    workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    return {sheet.title: sheet for sheet in workbook.worksheets}


def _iter_parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    def flatten_structs(table: pyarrow.Table) -> pyarrow.Table:
        for _ in range(MAX_NESTING_DEPTH):
            table = table.flatten()
        return table

    reader = parquet.ParquetFile(file)
    yield 0, flatten_structs(reader.schema_arrow.empty_table()).column_names
    # Use small batches: dictionary encoding lets a few bytes expand to many copies of a long text.
    batches = reader.iter_batches(batch_size=16, use_threads=False)
    rows = (row for batch in batches for row in flatten_structs(pyarrow.table(batch)).to_pylist())
    yield from enumerate((list(row.values()) for row in rows), 1)


def _limit_rows(path: Path, iter_rows: Callable[[], Iterator[Row]], limit: int) -> Iterator[Row]:
    size = 0
    with _report_parser_errors(path):
        for line_number, cells in iter_rows():
            size += 1 + len(cells) + sum(len(str(cell)) for cell in cells if cell is not None)
            _check_size(path, size, limit)
            yield line_number, cells


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} exceeds the limit of {limit:,} bytes when decompressed.")


@contextmanager
def _report_parser_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is corrupt, or neither an .xlsx nor a Parquet file ({str(error)[:80]})."
        ) from None
