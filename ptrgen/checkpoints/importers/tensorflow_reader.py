"""Reads TensorFlow's checkpoint format, without TensorFlow.

`PREFIX.index` is a LevelDB table that maps each variable's name to a protocol buffer, which gives
the offset and size of its values in `PREFIX.data-00000-of-00001`.
"""

import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import torch

from ptrgen.checkpoints import archives
from ptrgen.core.errors import InputError

_MAX_INDEX_BYTES = 1_000_000  # the index of the paper's model has 2,157
_MAX_KEY_BYTES = 1_000
_FOOTER_BYTES = 48
_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_DTYPES = {1: torch.float32, 2: torch.float64, 3: torch.int32, 9: torch.int64, 19: torch.float16}


class Variable(NamedTuple):
    dtype: torch.dtype | None  # None for an unsupported data type
    shape: tuple[int, ...]
    file: Path
    offset: int
    size: int  # in bytes
    checksum: int


def read_index(index_path: Path) -> dict[str, Variable]:
    content = archives.read_bytes(index_path, _MAX_INDEX_BYTES)
    try:
        entries = dict(_iter_table(content))
        shard_count = _get_int_field(_parse_message(entries.pop(b"")), 1)
        return {
            name.decode(): _parse_variable(index_path, entry, shard_count)
            for name, entry in entries.items()
        }
    except ValueError, LookupError, TypeError, OverflowError:
        raise InputError(
            f"{index_path} is truncated, corrupt, or not a TensorFlow index."
        ) from None


def read_values(variables: Mapping[str, Variable]) -> dict[str, torch.Tensor]:
    """Read only the tensors in `variables`, and verify the checksum of each."""
    values = {}
    for path in sorted({variable.file for variable in variables.values()}):
        names = [name for name, variable in variables.items() if variable.file == path]
        with archives.open_binary(path) as (file, file_size):
            if truncated := [
                n for n in names if variables[n].offset + variables[n].size > file_size
            ]:
                raise InputError(f"{path} is truncated: it ends before the end of {truncated[0]}.")
            # Read in offset order: seeking backwards in a zip member decompresses it again.
            for name in sorted(names, key=lambda name: variables[name].offset):
                dtype, shape, _, offset, size, checksum = variables[name]
                if not dtype or not 0 < size == math.prod(shape) * dtype.itemsize:
                    raise InputError(f"In {path}, {name} has an unsupported dtype or size.")
                if offset < file.tell():
                    raise InputError(f"{path} is corrupt: {name} overlaps another tensor.")
                try:
                    file.seek(offset)
                    content = file.read(size)
                except archives.READ_ERRORS:
                    content = b""
                if len(content) != size or compute_masked_crc32c(content) != checksum:
                    raise InputError(
                        f"{path} is corrupt: the bytes of {name} do not match their checksum."
                    )
                values[name] = torch.frombuffer(bytearray(content), dtype=dtype).reshape(shape)
    return values


def compute_masked_crc32c(content: bytes) -> int:
    """Return the CRC-32C, rotated and offset as LevelDB and TensorFlow store it."""
    crc = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def _parse_variable(index_path: Path, entry: bytes, shard_count: int) -> Variable:
    """Parse a BundleEntryProto. Its shape is a message with a nested message for each axis."""
    fields = _parse_message(entry)
    axes = _parse_message(fields[2][0]).get(2, []) if 2 in fields else []
    return Variable(
        dtype=_DTYPES.get(_get_int_field(fields, 1)),
        shape=tuple(_get_int_field(_parse_message(axis), 1) for axis in axes),
        file=index_path.with_suffix(f".data-{_get_int_field(fields, 3):05}-of-{shard_count:05}"),
        offset=_get_int_field(fields, 4),
        size=_get_int_field(fields, 5),
        checksum=_get_int_field(fields, 6),
    )


def _iter_table(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield every key and value. The footer locates the index block, which locates the others."""
    if not content.endswith(_MAGIC):
        raise ValueError("the LevelDB magic number is missing")
    footer = io.BytesIO(content[-_FOOTER_BYTES:])
    _, _, offset, size = (_read_varint(footer) for _ in range(4))
    end = 0
    for _, handle in _iter_block(content, offset, size):
        handle_reader = io.BytesIO(handle)
        offset, size = _read_varint(handle_reader), _read_varint(handle_reader)
        if offset < end:
            raise ValueError("blocks overlap")
        end = offset + size
        yield from _iter_block(content, offset, size)


def _iter_block(content: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield a block's keys and values.

    Each block is followed by a compression type byte (0 for none) and a checksum.
    """
    end = offset + size
    checksum = int.from_bytes(content[end + 1 : end + 5], "little")
    if content[end] != 0 or compute_masked_crc32c(content[offset : end + 1]) != checksum:
        raise ValueError(f"the block at offset {offset} is compressed or corrupt")
    # A block ends with an array of restart offsets, followed by the length of that array.
    entries_size = size - 4 * (int.from_bytes(content[end - 4 : end], "little") + 1)
    block, key = io.BytesIO(content[offset:end]), b""
    while block.tell() < entries_size:
        shared_size, unshared_size, value_size = (_read_varint(block) for _ in range(3))
        key = key[:shared_size] + block.read(unshared_size)  # keys are prefix-compressed
        if len(key) > _MAX_KEY_BYTES:
            raise ValueError(f"a key exceeds {_MAX_KEY_BYTES} bytes")
        yield key, block.read(value_size)


def _parse_message(content: bytes) -> dict[int, list[Any]]:
    """Map each field number of a protocol buffer to its values, as integers or bytes."""
    file, fields = io.BytesIO(content), dict[int, list[Any]]()
    while file.tell() < len(content):
        field_number, wire_type = divmod(_read_varint(file), 8)
        values = fields.setdefault(field_number, [])
        if wire_type == 0:
            values.append(_read_varint(file))
        elif wire_type == 2:
            values.append(file.read(_read_varint(file)))
        else:
            values.append(int.from_bytes(file.read({1: 8, 5: 4}[wire_type]), "little"))
    return fields


def _get_int_field(message: dict[int, list[Any]], field: int) -> int:
    """Return an integer field. Protocol buffers omit a field whose value is 0."""
    (value,) = message.get(field, [0])
    if not isinstance(value, int):
        raise ValueError(f"field {field} is not an integer")
    return value


def _read_varint(file: io.BytesIO) -> int:
    """Read a base-128 varint: 7 bits per byte, least significant first, and a continuation bit."""
    value = 0
    for shift in range(0, 64, 7):
        (byte,) = file.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a varint exceeds 64 bits")
