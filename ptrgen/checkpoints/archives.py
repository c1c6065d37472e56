"""Reads files that may be members of a zip, by paths such as `model.zip/train/checkpoint`."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ptrgen.core import limits
from ptrgen.core.errors import InputError

# The exceptions that reading a corrupt zip can raise.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    zlib.error,
    zipfile.BadZipFile,
)

# Weights barely compress, unless training diverged and they are all NaN.
_MAX_COMPRESSION_RATIO = 20
_ALWAYS_ALLOWED_BYTES = 256_000_000  # uncompressed size up to which the ratio is not checked


def list_members(archive: Path) -> list[Path]:
    """Return the member paths, excluding directories and the hidden files that macOS adds."""
    try:
        with zipfile.ZipFile(archive) as zip_file:
            names = zip_file.namelist()
    except READ_ERRORS:
        raise InputError(
            f"{archive} is truncated or corrupt: it is not a valid zip archive."
        ) from None
    return [archive / name for name in names if not re.search(r"^/|/$|(^|/)\.", name)]


def is_file(path: Path) -> bool:
    archive = find_parent_archive(path)
    return path in list_members(archive) if archive else path.is_file()


@contextmanager
def open_binary(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    """Yield the open file and its size in bytes."""
    try:
        if archive := find_parent_archive(path):
            with zipfile.ZipFile(archive) as zip_file:
                member = zip_file.getinfo(path.relative_to(archive).as_posix())
                _check_compression(archive, zip_file, member)
                with zip_file.open(member) as file:
                    yield file, member.file_size
        else:
            with path.open("rb") as file:
                yield file, path.stat().st_size
    except InputError:
        raise
    except KeyError, FileNotFoundError:
        raise InputError(f"{path} is missing.") from None
    except READ_ERRORS as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def read_bytes(path: Path, limit: int) -> bytes:
    with open_binary(path) as (file, size):
        if size > limit:
            raise InputError(f"{path} has {size:,} bytes; the limit for such a file is {limit:,}.")
        return file.read(limit)


def find_parent_archive(path: Path) -> Path | None:
    return next((parent for parent in path.parents if parent.is_file()), None)


def _check_compression(archive: Path, zip_file: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    max_bytes = min(
        max(_ALWAYS_ALLOWED_BYTES, _MAX_COMPRESSION_RATIO * archive.stat().st_size),
        limits.MAX_DATA_FILE_BYTES,
    )
    if (uncompressed_bytes := sum(other.file_size for other in zip_file.infolist())) > max_bytes:
        raise InputError(
            f"{archive} declares an uncompressed size of {uncompressed_bytes:,} bytes. Extract it "
            "first."
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{archive} uses an unsupported compression method. Extract it first.")
