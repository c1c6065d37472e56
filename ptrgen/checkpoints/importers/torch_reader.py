"""Reads `torch.save` files: a zip or, before PyTorch 1.6, concatenated pickles and storages.

Tensors are read on demand, so the optimizer state is never loaded.
"""

import io
import math
import mmap
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from ptrgen.checkpoints import archives
from ptrgen.checkpoints.importers import pickle_reader
from ptrgen.checkpoints.importers.pickle_reader import ParsedPickle, PickledObject, get_fields
from ptrgen.core.errors import InputError

_MAGIC = 0x1950A86A20F9469CFC6C  # the first pickle of the legacy format
_MAX_SIZE_RATIO = 4  # total tensor bytes / file size; tied weights count once per name
_STORAGE_DTYPES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_READ_ERRORS = (*pickle_reader.READ_ERRORS, *archives.READ_ERRORS)
_ReadStorage = Callable[[str], bytes]  # takes the storage key


class TorchFile:
    def __init__(self, path: Path, pickle: ParsedPickle, read_storage: _ReadStorage) -> None:
        self.path = path
        self.content = get_fields(pickle.content)
        self.from_python2 = pickle.from_python2
        self._read_storage = read_storage
        self._storages: dict[str, bytearray] = {}
        self._remaining_bytes = _MAX_SIZE_RATIO * path.stat().st_size

    def read_state_dict(
        self, key: str, is_unused: Callable[[str], object] = lambda _: False
    ) -> dict[str, torch.Tensor]:
        """Read the state dict under `key`, skipping the names for which `is_unused` is true."""
        if not (stored := get_fields(self.content.get(key))):
            raise InputError(f"{self.path} has no weights under {key!r}.")
        return {
            name: self._read_tensor(name[:200], value)
            for name, value in stored.items()
            if not is_unused(name)
        }

    def _read_tensor(self, name: str, value: Any) -> torch.Tensor:
        if isinstance(value, PickledObject) and value.name == "torch._utils._rebuild_parameter":
            value = value.arguments[0]
        if not (
            isinstance(value, PickledObject)
            and value.name in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")
            and _get_storage_dtype(value.arguments[0]).is_floating_point
        ):
            raise InputError(f"In {self.path}, {name} is not a floating-point tensor.")
        storage_id, offset, shape, strides = value.arguments[:4]
        if len(shape) > 8 or not all(type(n) is int and 0 < n < 2**40 for n in shape):
            raise InputError(f"In {self.path}, {name} has an invalid shape.")
        dtype, key = _get_storage_dtype(storage_id), _get_storage_key(storage_id)
        if len(storage_id) > 5 and storage_id[5]:  # before PyTorch 1.0: a view of a storage
            offset = int(offset) + int(storage_id[5][1])
        if key not in self._storages:
            try:
                self._storages[key] = bytearray(self._read_storage(key))
            except _READ_ERRORS:
                raise InputError(
                    f"{self.path} is corrupt: the bytes of {name} are missing, or do not match "
                    "their checksum."
                ) from None
        size = math.prod(shape) * dtype.itemsize
        if size > len(self._storages[key]):
            raise InputError(
                f"In {self.path}, {name} declares the shape {shape}, which exceeds its storage."
            )
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise InputError(
                f"{self.path} declares tensors of more than {_MAX_SIZE_RATIO} times its size."
            )
        return torch.frombuffer(self._storages[key], dtype=dtype).as_strided(shape, strides, offset)


@contextmanager
def open_torch_file(path: Path) -> Iterator[TorchFile]:
    """Open `path`. Inside the context, errors from malformed content become an `InputError`."""
    try:
        with path.open("rb") as file, ExitStack() as stack:
            if file.read(2) == b"PK":
                pickle, read_storage = _parse_zip_format(
                    path, stack.enter_context(zipfile.ZipFile(file))
                )
            else:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                pickle, read_storage = _parse_legacy_format(stack.enter_context(mapped))
            yield TorchFile(path, pickle, read_storage)
    except InputError:
        raise
    except _READ_ERRORS:
        raise InputError(f"{path} is truncated, corrupt, or not a PyTorch checkpoint.") from None


def _parse_zip_format(path: Path, archive: zipfile.ZipFile) -> tuple[ParsedPickle, _ReadStorage]:
    names = [name for name in archive.namelist() if name.endswith("/data.pkl")]
    if not names:
        raise InputError(f"{path} is a zip with no TensorFlow checkpoint in it. Extract it first.")
    declared_bytes = sum(member.file_size for member in archive.infolist())
    if declared_bytes > (size := path.stat().st_size):  # torch.save never compresses
        raise InputError(f"{path} has {size:,} bytes but declares {declared_bytes:,}.")

    def read_member(name: str) -> bytes:
        """Read an uncompressed member. zipfile verifies its checksum."""
        member = archive.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED or member.compress_size != member.file_size:
            raise ValueError(f"the member {name} is compressed")
        return archive.read(member)

    prefix = names[0].removesuffix("data.pkl")
    return pickle_reader.parse_pickle(io.BytesIO(read_member(names[0]))), lambda key: read_member(
        f"{prefix}data/{key}"
    )


def _parse_legacy_format(file: mmap.mmap) -> tuple[ParsedPickle, _ReadStorage]:
    if pickle_reader.parse_pickle(file).content != _MAGIC:
        raise ValueError("the torch.save magic number is missing")
    _version, _system_info, pickle, keys = (pickle_reader.parse_pickle(file) for _ in range(4))
    dtypes = {
        _get_storage_key(i): _get_storage_dtype(i)
        for i in pickle.persistent_ids
        if i[0] == "storage"
    }
    byte_ranges = {}
    for key in keys.content:  # each storage is preceded by its element count
        if not isinstance(key, str):
            raise ValueError("a storage key is not a string")
        size = int.from_bytes(file.read(8), "little") * dtypes[key].itemsize
        byte_ranges[key] = slice(file.tell(), file.tell() + size)
        file.seek(byte_ranges[key].stop)
    return pickle, lambda key: file[byte_ranges[key]]


def _get_storage_dtype(storage_id: tuple[Any, ...]) -> torch.dtype:
    return _STORAGE_DTYPES[storage_id[1].name[-40:].rpartition(".")[2]]


def _get_storage_key(storage_id: tuple[Any, ...]) -> str:
    if not isinstance(storage_id[2], str):
        raise ValueError("a storage key is not a string")
    return storage_id[2]
