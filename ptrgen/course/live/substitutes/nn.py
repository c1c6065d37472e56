"""`torch.nn` on NumPy. Modules are always in eval mode, and their weights start as zeros."""

from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from ptrgen.course.live.substitutes.functional import apply_lstm_gates, linear
from ptrgen.course.live.substitutes.tensor import Tensor

init = SimpleNamespace(normal_=lambda tensor, std: tensor)


def Parameter(tensor: Tensor) -> Tensor:  # noqa: N802
    return tensor


def _create_weight(*shape: int) -> Tensor:
    return Tensor(np.zeros(shape, np.float32))


class Module:
    """Every tensor attribute is a parameter, unless `register_buffer` set it."""

    training = False
    forward: Any
    _buffer_names: tuple[str, ...] = ()

    def __call__(self, *inputs: Any) -> Any:
        return self.forward(*inputs)

    def register_buffer(self, name: str, tensor: Tensor, persistent: bool) -> None:
        assert not persistent
        setattr(self, name, tensor)
        self._buffer_names += (name,)

    def named_parameters(self, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        for name, value in vars(self).items():
            if isinstance(value, Module):
                yield from value.named_parameters(f"{prefix}{name}.")
            elif isinstance(value, Tensor) and name not in self._buffer_names:
                yield prefix + name, value

    def parameters(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_parameters())

    def state_dict(self) -> dict[str, Tensor]:
        return dict(self.named_parameters())

    def load_state_dict(self, weights: Mapping[str, Tensor]) -> None:
        for name, tensor in self.named_parameters():
            tensor[...] = weights[name]

    def to(self, device: object = None) -> Self:
        return self

    eval = float = to


class ModuleList(Module):
    def __init__(self, modules: Iterable[Module]) -> None:
        self.extend(modules)

    def extend(self, modules: Iterable[Module]) -> None:
        for index, module in enumerate(modules, len(vars(self))):
            setattr(self, str(index), module)

    def __iter__(self) -> Iterator[Module]:
        return iter(vars(self).values())


class Sequential(ModuleList):
    def __init__(self, *modules: Module) -> None:
        super().__init__(modules)

    def forward(self, x: Tensor) -> Tensor:
        for module in self:
            x = module(x)
        return x


class Dropout(Module):
    def __init__(self, p: float) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return x


class Tanh(Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()


class Embedding(Module):
    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        self.weight = _create_weight(num_embeddings, embedding_dim)

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight[ids]


class Linear(Module):
    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self.weight = _create_weight(out_features, in_features)
        self.bias = _create_weight(out_features) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class LSTM(Module):
    """One layer in one direction, with the batch axis first."""

    def __init__(self, input_size: int, hidden_size: int, *, batch_first: bool) -> None:
        assert batch_first
        self.weight_ih_l0 = _create_weight(4 * hidden_size, input_size)
        self.weight_hh_l0 = _create_weight(4 * hidden_size, hidden_size)
        self.bias_ih_l0 = _create_weight(4 * hidden_size)
        self.bias_hh_l0 = _create_weight(4 * hidden_size)

    def forward(
        self, x: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        zeros = x.new_zeros(len(x), self.weight_hh_l0.size(1))
        hidden, cell = (state[0][0], state[1][0]) if state else (zeros, zeros)
        outputs = []
        for gates in linear(x, self.weight_ih_l0, self.bias_ih_l0 + self.bias_hh_l0).unbind(1):
            hidden, cell = apply_lstm_gates(gates + linear(hidden, self.weight_hh_l0), cell)
            outputs.append(hidden.array)
        return Tensor(np.stack(outputs, 1)), (hidden[None], cell[None])
