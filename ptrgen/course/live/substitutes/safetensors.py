"""`safetensors`, for reading floating-point tensors."""

import json
from pathlib import Path
from typing import Self

import numpy as np

from ptrgen.course.live.substitutes.tensor import Tensor

_DTYPES = {"F16": "<f2", "F32": "<f4"}


class SafetensorError(Exception):
    pass


class safe_open:  # noqa: N801
    def __init__(self, path: Path, framework: str) -> None:
        content = memoryview(path.read_bytes())
        header_end = 8 + int.from_bytes(content[:8], "little")
        self._entries = json.loads(bytes(content[8:header_end]))
        self._metadata = self._entries.pop("__metadata__", None)
        self._buffer = content[header_end:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def metadata(self) -> dict[str, str] | None:
        return self._metadata

    def offset_keys(self) -> list[str]:
        return sorted(self._entries, key=lambda name: self._entries[name]["data_offsets"])

    def get_tensor(self, name: str) -> Tensor:
        entry = self._entries[name]
        content = self._buffer[slice(*entry["data_offsets"])]
        return Tensor(np.frombuffer(content, _DTYPES[entry["dtype"]]).reshape(entry["shape"]))
