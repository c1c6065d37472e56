"""The `torch` namespace on NumPy: one CPU thread, and no autograd."""

import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np

from ptrgen.course.live.substitutes import nn
from ptrgen.course.live.substitutes.functional import apply_lstm_gates, linear
from ptrgen.course.live.substitutes.tensor import Device, Tensor, unwrap

_PRECISION = SimpleNamespace(fp32_precision="ieee")
_ABSENT_BACKEND = SimpleNamespace(
    is_available=lambda: False, matmul=_PRECISION, rnn=_PRECISION, conv=_PRECISION
)

inf, nan = math.inf, math.nan
float32, float64 = np.float32, np.float64
device, from_numpy, logaddexp = Device, Tensor, Tensor.logaddexp
autograd = SimpleNamespace(Function=object)
backends = SimpleNamespace(mkl=_ABSENT_BACKEND, mkldnn=_ABSENT_BACKEND, mps=_ABSENT_BACKEND)
cuda = SimpleNamespace(device_count=lambda: 0)
overrides = SimpleNamespace(TorchFunctionMode=nullcontext)
inference_mode = nullcontext

__all__ = ["Tensor", "nn"]


def autocast(device_type: str, enabled: bool) -> nullcontext[None]:
    assert not enabled
    return nullcontext()


def is_grad_enabled() -> bool:
    return False


def get_num_threads() -> int:
    return 1


def set_num_threads(count: int) -> None:
    pass


def tensor(values: Sequence[Any], dtype: Any = None) -> Tensor:
    array = np.array(values, dtype)
    return Tensor(array).float() if dtype is None and array.dtype == float64 else Tensor(array)


def arange(end: int, device: Device) -> Tensor:
    return Tensor(np.arange(end))


def zeros(*shape: int) -> Tensor:
    return Tensor(np.zeros(shape, float32))


def zeros_like(x: Tensor, dtype: Any = None) -> Tensor:
    return Tensor(np.zeros(x.shape, dtype or x.array.dtype))


empty, empty_like = zeros, zeros_like


def full(shape: Sequence[int], value: float) -> Tensor:
    return Tensor(np.full(shape, value, float32))


def full_like(x: Tensor, value: float) -> Tensor:
    return Tensor(np.full_like(x.array, value))


def cat(tensors: Iterable[Tensor], dim: int = 0) -> Tensor:
    return Tensor(np.concatenate([x.array for x in tensors], dim))


def stack(tensors: Iterable[Tensor], dim: int = 0) -> Tensor:
    return Tensor(np.stack([x.array for x in tensors], dim))


def where(condition: Tensor, x: Tensor | float, other: Tensor | float) -> Tensor:
    result = Tensor(np.where(condition.array, unwrap(x), unwrap(other)))
    return result.float() if isinstance(x, float) and isinstance(other, float) else result


def minimum(x: Tensor, other: Tensor) -> Tensor:
    return Tensor(np.minimum(x.array, other.array))


def add(x: Tensor, other: Tensor, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    return Tensor(np.add(x.array, alpha * other.array, out=unwrap(out)))


def mul(x: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    return Tensor(np.multiply(x.array, other.array, out=unwrap(out)))


def addcmul(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return x + left * right


def lstm_cell(
    x: Tensor,
    state: tuple[Tensor, Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor,
    b_hh: Tensor,
) -> tuple[Tensor, Tensor]:
    return apply_lstm_gates(linear(x, w_ih, b_ih) + linear(state[0], w_hh, b_hh), state[1])
