"""File reading and writing, with errors that name the file and the cause."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from ptrgen.core import limits
from ptrgen.core.errors import InputError

PARTIAL_SUFFIX = ".partial"  # the suffix of a file that is still being written
# The candidates for detection: Unicode, and the code pages in which Windows saves text.
ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "ascii", "cp1250", "cp1251", "cp1252",
    "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_BUFFER_BYTES = 32_000_000  # the most that is held in memory, and used to detect the encoding
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


class DecodingError(InputError):
    """A file is not text in the given or detected encoding."""


class TextFile:
    """The lines of a seekable file, streamed anew by each iteration.

    Lines end at LF, or at CR if the file has no LF. Each keeps its terminator, as LF.
    """

    def __init__(self, path: Path, file: IO[bytes], encoding: str | None = None) -> None:
        import chardet

        file.seek(0)
        head = file.read(_BUFFER_BYTES)
        encoding = encoding or chardet.detect(
            head, max_bytes=_BUFFER_BYTES, include_encodings=ENCODINGS, compat_names=False
        ).get("encoding")
        self.path = path
        self.encoding = "utf-8" if encoding in (None, "ascii", "utf-8-sig") else str(encoding)
        try:
            self._stream = io.TextIOWrapper(
                file, self.encoding, newline="\n" if b"\n" in head else None
            )
        except LookupError:
            raise DecodingError(f"There is no text encoding {self.encoding[:40]!r}.") from None

    def __iter__(self) -> Iterator[str]:
        self._stream.seek(0)
        line_count = 0
        try:
            for line_count, line in enumerate(self._stream, 1):
                text = line.replace("\r\n", "\n")
                yield text.removeprefix("\ufeff") if line_count == 1 else text
        except UnicodeDecodeError as error:
            line_number = line_count + 1 + error.object[: error.start].count(b"\n")
            raise DecodingError(
                f"{self.path} is not text in {self.encoding.upper()}: line {line_number} has the "
                f"byte 0x{error.object[error.start]:02X}."
            ) from None

    @property
    def lines(self) -> list[str]:
        return list(self)


@contextmanager
def open_seekable(path: Path, limit: int) -> Iterator[tuple[IO[bytes], str]]:
    """Yield a decompressed copy of the file or pipe `path`, and the suffix of the copy's name."""
    with SpooledTemporaryFile(_BUFFER_BYTES) as copy:
        try:
            with _open_decompressed(path) as (file, name):
                while copy.tell() <= limit and (chunk := file.read(2**20)):
                    copy.write(chunk)
        except InputError:
            raise
        except READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {path}: {cause}.") from None
        if copy.tell() > limit:
            raise InputError(f"{path} exceeds the limit of {limit:,} bytes.")
        copy.seek(0)
        yield copy, Path(name).suffix.lower()


def list_archive_files(archive: zipfile.ZipFile) -> list[str]:
    """Return the names in `archive`, without directories and the hidden files that macOS adds."""
    return [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]


@contextmanager
def _open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        with _DECOMPRESSORS.get(suffix, open)(path, "rb") as file:
            yield file, path.stem if suffix in _DECOMPRESSORS else path.name
        return
    with zipfile.ZipFile(path) as archive:
        if len(names := list_archive_files(archive)) != 1:
            raise InputError(
                f"{path} contains {len(names)} files. Extract it, and specify one of them."
            )
        with archive.open(names[0]) as file:
            yield file, names[0]


def decode_text(path: Path, content: bytes) -> TextFile:
    return TextFile(path, io.BytesIO(content))


def read_lines(path: Path, limit: int = limits.MAX_DATA_FILE_BYTES) -> list[str]:
    with open_seekable(path, limit) as (file, _):
        return TextFile(path, file).lines


def write_file_atomically(path: Path, content: bytes) -> None:
    """Write `content` to a temporary file, then rename it over `path`.

    After any failure, `path` has either its old or its new content. Its mode and any symbolic link
    are preserved.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(target.name + PARTIAL_SUFFIX)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        with suppress(OSError):
            temporary_path.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
