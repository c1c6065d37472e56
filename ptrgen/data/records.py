"""Streams the records of a table, a file of texts, or two line-aligned files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import ENCODINGS, DecodingError, TextFile, open_seekable
from ptrgen.data import columns as table_columns
from ptrgen.data.columns import Columns
from ptrgen.data.table_options import OptionRequiredError, TableOptions
from ptrgen.data.tables import PLAIN_TEXT, Table, read_table

PairPaths = Path | tuple[Path, Path]
TargetUse = Literal["required", "optional", "ignored"]


class Record(NamedTuple):
    line_number: int
    source: str
    targets: list[str]  # alternatives; empty if the row is blank, or targets are absent or ignored


class RecordFile(NamedTuple):
    paths: tuple[Path, ...]
    description: str  # of the format, encoding and columns
    iter_records: Callable[[], Iterator[Record]]  # restarts at each call; one iteration at a time
    columns: Columns | None = None  # None if the file is not a table


@contextmanager
def open_records(
    location: PairPaths,
    options: TableOptions,
    target_use: TargetUse,
    limit: int = limits.MAX_DATA_FILE_BYTES,
) -> Iterator[RecordFile]:
    """Open a table, or a source file and a target file that are aligned by line.

    Unless `target_use` is "required", a table without targets or a file with one text per line is
    also accepted.
    """
    paths = (location,) if isinstance(location, Path) else location
    if len(paths) > 1 and options.columns:
        raise InputError("Line-aligned files have no columns to pick.")
    with ExitStack() as stack:
        files = {path: stack.enter_context(open_seekable(path, limit)) for path in paths}
        try:
            if isinstance(location, Path):
                is_header = partial(table_columns.is_header, selection=options.columns)
                allow_plain_text = target_use != "required" and not options.columns
                table = read_table(
                    location, *files[location], options, limit, is_header, allow_plain_text
                )
                yield _open_table(location, table, options, target_use)
            else:
                yield _open_aligned_files(
                    *(TextFile(path, files[path][0], options.encoding) for path in paths)
                )
        except DecodingError as error:
            hint = "Name its encoding with --encoding, such as --encoding cp1252."
            raise OptionRequiredError(str(error), hint, "encoding", ENCODINGS) from None


def _open_table(
    path: Path, table: Table, options: TableOptions, target_use: TargetUse
) -> RecordFile:
    description = _describe_format(table.format, table.encoding)
    if table.format == PLAIN_TEXT:
        return RecordFile(
            (path,),
            description,
            lambda: (Record(n, str(cells[0]).strip(), []) for n, cells in table.iter_rows()),
        )
    columns = table_columns.find_columns(path, table, options.columns, target_use == "required")
    column_count = len(columns.header)

    def iter_records() -> Iterator[Record]:
        # A spreadsheet's blank rows are records only if data follows them.
        blank_records = []
        for row in islice(table.iter_rows(), columns.header_row_count, None):
            line_number, cells = row
            if not (table.has_column_names or any(table_columns.normalize_names(cells))):
                is_empty_line = table.encoding and not cells and len(columns.first_row) > 1
                blank_records += [] if is_empty_line else [Record(line_number, "", [])]
                continue
            extra_cells = cells[column_count:] if column_count and table.encoding else []
            if any(table_columns.normalize_names(extra_cells)):
                raise InputError(
                    f"{path}, line {line_number}: {len(cells)} cells under {column_count} columns. "
                    "Put text that contains the separator in double quotes."
                )
            yield from blank_records
            blank_records = []
            targets = []
            if columns.target and target_use != "ignored":
                targets = table_columns.extract_targets(path, columns, row, options.target_list)
            yield Record(line_number, table_columns.extract_source(path, columns, row), targets)

    return RecordFile((path,), f"{description}, {columns.describe()}", iter_records, columns)


def _open_aligned_files(source_file: TextFile, target_file: TextFile) -> RecordFile:
    sources, targets = ([line.strip() for line in file] for file in (source_file, target_file))
    # Trailing empty lines are ignored; any other difference in length would misalign the pairs.
    line_counts = [
        max((n for n, line in enumerate(lines, 1) if line), default=0)
        for lines in (sources, targets)
    ]
    if max(line_counts) > min(len(sources), len(targets)):
        raise InputError(
            f"{source_file.path} has {line_counts[0]:,} lines and {target_file.path} has "
            f"{line_counts[1]:,}. Each source needs its target on the same line."
        )

    def iter_records() -> Iterator[Record]:
        for line_number, pair in enumerate(zip_longest(sources, targets, fillvalue=""), 1):
            if any(pair):
                yield Record(line_number, pair[0], [pair[1]])

    encoding = " and ".join(dict.fromkeys([source_file.encoding, target_file.encoding]))
    description = _describe_format("matched by line", encoding)
    return RecordFile((source_file.path, target_file.path), description, iter_records)


def _describe_format(format_name: str, encoding: str) -> str:
    if encoding in ("", "utf-8"):
        return format_name
    return f"{format_name}, in {encoding.replace('utf', 'UTF')}"
