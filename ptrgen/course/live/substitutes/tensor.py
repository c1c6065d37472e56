"""`torch.Tensor` on NumPy, for inference on the CPU. Each method behaves as torch documents it."""

import builtins
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np

np.seterr(all="ignore")  # torch returns inf and NaN without a warning


class Device(nullcontext[None]):
    type = "cpu"

    def __init__(self, name: object = "cpu") -> None:
        super().__init__()

    def __str__(self) -> str:
        return self.type


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


def unwrap(value: Any) -> Any:
    """Return the array of a tensor, and any other `value` unchanged."""
    return value.array if type(value) is Tensor else value


def _unwrap_index(index: Any) -> Any:
    return tuple(map(unwrap, index)) if type(index) is tuple else unwrap(index)


def _wrap(function: Callable[..., Any]) -> Callable[..., Tensor]:
    """Turn a function of arrays into a function of tensors."""
    return lambda *arguments: Tensor(function(*map(unwrap, arguments)))


def _wrap_reduction(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def reduce(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return Tensor(function(self.array, axis=dim, keepdims=keepdim))

    return reduce


def _compute_sigmoid(array: Any) -> Any:
    return 1 / (1 + np.exp(-array))


def _compute_logsumexp(array: Any, axis: int, keepdims: bool) -> Any:
    peak = array.max(axis, keepdims=True)
    peak[np.isinf(peak)] = 0
    result = np.log(np.exp(array - peak).sum(axis, keepdims=True)) + peak
    return result if keepdims else result.squeeze(axis)


def _multiply_matrices(left: Any, right: Any) -> Any:
    """`left @ right`. This NumPy has no BLAS, and its einsum is over twice as fast as matmul."""
    subscripts = {1: "...k,k->...", 2: "...k,kn->...n"}.get(right.ndim, "...mk,...kn->...mn")
    return np.einsum(subscripts, left, right)


class Tensor:
    __slots__ = ("array",)
    device = Device()
    is_cpu, is_mkldnn = True, False

    def __init__(self, array: Any) -> None:
        self.array = array

    __add__ = __radd__ = _wrap(operator.add)
    __mul__ = __rmul__ = _wrap(operator.mul)
    __sub__, __rsub__ = _wrap(operator.sub), _wrap(lambda right, left: left - right)
    __truediv__, __matmul__ = _wrap(operator.truediv), _wrap(_multiply_matrices)
    __neg__, __invert__ = _wrap(operator.neg), _wrap(operator.invert)
    __and__, __or__ = _wrap(operator.and_), _wrap(operator.or_)
    __eq__, __ne__ = _wrap(operator.eq), _wrap(operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _wrap(operator.lt), _wrap(operator.le)
    __gt__, __ge__ = _wrap(operator.gt), _wrap(operator.ge)
    exp, log, tanh, sigmoid = _wrap(np.exp), _wrap(np.log), _wrap(np.tanh), _wrap(_compute_sigmoid)
    isnan, isfinite, logaddexp = _wrap(np.isnan), _wrap(np.isfinite), _wrap(np.logaddexp)
    clone, contiguous = _wrap(np.copy), _wrap(np.ascontiguousarray)
    unsqueeze, bmm = _wrap(np.expand_dims), _wrap(_multiply_matrices)
    logit = _wrap(lambda array: np.log(array / (1 - array)))
    expand_as = _wrap(lambda array, other: np.broadcast_to(array, other.shape))
    where = _wrap(lambda array, condition, other: np.where(condition, array, other))
    masked_fill = _wrap(lambda array, mask, value: np.where(mask, value, array))
    view = _wrap(lambda array, *shape: array.reshape(shape, copy=False))
    sum, logsumexp = _wrap_reduction(np.sum), _wrap_reduction(_compute_logsumexp)
    amax, argmax = _wrap_reduction(np.max), _wrap_reduction(np.argmax)
    any, all = _wrap_reduction(np.any), _wrap_reduction(np.all)

    def __getitem__(self, index: Any) -> Tensor:
        return Tensor(self.array[_unwrap_index(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[_unwrap_index(index)] = unwrap(value)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(Tensor, self.array)

    def __bool__(self) -> bool:
        return bool(self.array)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def T(self) -> Tensor:  # noqa: N802
        return Tensor(self.array.T)

    @property
    def mT(self) -> Tensor:  # noqa: N802
        return Tensor(self.array.mT)

    def size(self, dim: int) -> int:
        return self.array.shape[dim]

    def numel(self) -> int:
        return self.array.size

    def item(self) -> builtins.float:
        return self.array.item()

    def tolist(self) -> Any:
        return self.array.tolist()

    def numpy(self) -> Any:
        return self.array

    def cpu(self) -> Self:
        return self

    def float(self) -> Tensor:
        return Tensor(self.array.astype(np.float32, copy=False))

    def new_zeros(self, *shape: int) -> Tensor:
        return Tensor(np.zeros(shape, self.array.dtype))

    new_empty = new_zeros

    def flatten(self, start_dim: int) -> Tensor:
        return Tensor(self.array.reshape(*self.shape[:start_dim], -1))

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Tensor:
        return Tensor(self.array.reshape(*self.shape[:dim], *sizes, *self.shape[dim:][1:]))

    def unbind(self, dim: int) -> tuple[Tensor, ...]:
        return tuple(map(Tensor, np.unstack(self.array, axis=dim)))

    def chunk(self, chunks: int, dim: int) -> tuple[Tensor, ...]:
        return tuple(map(Tensor, np.split(self.array, chunks, dim)))

    def split(self, sizes: Sequence[int], dim: int) -> tuple[Tensor, ...]:
        return tuple(map(Tensor, np.split(self.array, np.cumsum(sizes[:-1]), dim)))

    def clamp(self, min: builtins.float | None = None, max: builtins.float | None = None) -> Tensor:
        return Tensor(np.clip(self.array, min, max))

    def cumsum(self, dim: int) -> Tensor:
        return Tensor(self.array.cumsum(dim))

    def softmax(self, dim: int) -> Tensor:
        weights = np.exp(self.array - self.array.max(dim, keepdims=True))
        return Tensor(weights / weights.sum(dim, keepdims=True))

    def log_softmax(self, dim: int) -> Tensor:
        shifted = self.array - self.array.max(dim, keepdims=True)
        return Tensor(shifted - np.log(np.exp(shifted).sum(dim, keepdims=True)))

    def max(self, dim: int | None = None, keepdim: bool = False) -> Tensor | ValuesAndIndices:
        values = self.amax(dim, keepdim)
        return values if dim is None else ValuesAndIndices(values, self.argmax(dim, keepdim))

    def topk(self, k: int) -> ValuesAndIndices:
        indices = Tensor(np.argpartition(-self.array, k - 1)[..., :k])
        order = Tensor(np.argsort(-self.gather(-1, indices).array, kind="stable"))
        indices = indices.gather(-1, order)
        return ValuesAndIndices(self.gather(-1, indices), indices)

    def gather(self, dim: int, index: Tensor) -> Tensor:
        return Tensor(np.take_along_axis(self.array, index.array, dim))

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        return self[*[slice(None)] * dim, index]

    def index_fill(self, dim: int, index: Tensor, value: builtins.float) -> Tensor:
        result = self.clone()
        result[*[slice(None)] * dim, index] = value
        return result

    def scatter_add_(self, dim: int, index: Tensor, source: Tensor) -> Self:
        indices = list(np.indices(index.shape, sparse=True))
        indices[dim] = index.array
        np.add.at(self.array, tuple(indices), source.array)
        return self

    def scatter_add(self, dim: int, index: Tensor, source: Tensor) -> Tensor:
        return self.clone().scatter_add_(dim, index, source)

    def addcmul_(self, left: Tensor, right: Tensor) -> Self:
        self.array += left.array * right.array
        return self

    def sigmoid_(self) -> Self:
        array = self.array
        np.exp(np.negative(array, out=array), out=array)
        np.divide(1, np.add(array, 1, out=array), out=array)
        return self
