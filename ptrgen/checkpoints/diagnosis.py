"""Recognizes files that are often given in place of a model, and names what they are."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from ptrgen.checkpoints import archives
from ptrgen.core.errors import InputError

_LFS_POINTER_START = b"version https://git-lfs"
_ZIP_START = b"PK\x03\x04"
_SPREADSHEET_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}  # Excel; OpenDocument
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".parquet")
_TABLE_HINT = "A table of pairs is a data set: give it to ptrgen evaluate, or under On a data set."


def check_not_lfs_pointers(paths: Iterable[Path]) -> None:
    for path in paths:
        if _read_start(path).startswith(_LFS_POINTER_START):
            raise InputError(
                f"{path} is a Git LFS pointer: the real file was not downloaded. Run git lfs pull "
                "in its repository, or download the raw file."
            )


def check_zip_is_model(path: Path) -> None:
    """Raise `InputError` if `path` is a zip archive that cannot be a PyTorch file."""
    if not _read_start(path).startswith(_ZIP_START):
        return
    if not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is truncated: it is a zip archive without its end. Download or copy it again."
        )
    members = archives.list_members(path)
    if any(path / name in members for name in _SPREADSHEET_MEMBERS):
        raise InputError(f"{path} is a spreadsheet, not a model. {_TABLE_HINT}")
    if not any(member.suffix == ".pkl" for member in members):
        raise InputError(
            f"{path} is a zip archive without a TensorFlow checkpoint. Extract it, and open the "
            "model inside."
        )


def check_not_table(path: Path) -> None:
    """Raise `InputError` if `path`, which has no known model format, is a table."""
    if path.suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"{path} is a spreadsheet or another table, not a model. {_TABLE_HINT}")


def _read_start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(len(_LFS_POINTER_START))
    except OSError:  # the reader of the file reports why
        return b""
