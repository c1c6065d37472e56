"""`torch.nn.functional` on NumPy."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from ptrgen.course.live.substitutes.tensor import Tensor


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = x @ weight.T
    return product if bias is None else product + bias


def logsigmoid(x: Tensor) -> Tensor:
    return Tensor(-np.logaddexp(0, -x.array))


def pad(x: Tensor, widths: Sequence[int]) -> Tensor:
    """`widths` has a (before, after) pair per axis, last axis first. A negative width crops."""
    pairs = list(batched([*widths, *[0] * (2 * x.array.ndim - len(widths))], 2, strict=True))[::-1]
    crop = tuple(slice(max(0, -before), after if after < 0 else None) for before, after in pairs)
    return Tensor(np.pad(x.array[crop], np.maximum(pairs, 0)))


def apply_lstm_gates(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return an LSTM's next hidden and cell states, from its four gates before activation."""
    size = cell.size(1)
    input_gate, forget_gate, cell_gate, output_gate = (
        gates[:, start : start + size] for start in range(0, 4 * size, size)
    )
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * cell_gate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell
