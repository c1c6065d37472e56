"""Operations that a decoder applies at every step to the same large tensors.

Autograd would allocate a full-size gradient for those tensors at each step, and then sum them.
These operations accumulate across steps, and return each shared gradient once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from ptrgen.inference.fast.operators import MAX_CACHED_ELEMENTS, pack_weight, project


class RecurrentOperation(Protocol):
    @property
    def shared(self) -> Sequence[Tensor]:
        """The tensors that every step reads."""

    def forward(self, *inputs: Any) -> Tensor: ...

    def backward(self, gradient: Tensor, *inputs: Any) -> Sequence[Tensor | None]:
        """Return the gradients of one step's inputs, and accumulate those of `shared`."""

    def collect_shared_gradients(self) -> Sequence[Tensor | None]:
        """Called once, after the backward pass of every step."""


def make_step_function(operation: RecurrentOperation) -> Callable[..., Tensor]:
    """Return a differentiable function that applies `operation` to one step's inputs."""
    if not torch.is_grad_enabled():
        return operation.forward
    return partial(
        _StepNode.apply, operation, _SharedGradientNode.apply(operation, *operation.shared)
    )


class _SharedGradientNode(torch.autograd.Function):
    """Every step depends on its empty output, so its backward pass runs last."""

    @staticmethod
    def forward(ctx: Any, operation: RecurrentOperation, *shared: Tensor) -> Tensor:
        ctx.operation = operation
        return shared[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.operation.collect_shared_gradients()


class _StepNode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: RecurrentOperation, _: Tensor, *inputs: Tensor) -> Tensor:
        ctx.operation = operation
        ctx.save_for_backward(*inputs)
        return operation.forward(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.operation.backward(gradients[0], *ctx.saved_tensors)


def compute_additive_scores(
    doubled_keys: Float[Tensor, "batch source size"],
    query: Float[Tensor, "batch size"],
    doubled_v: Float[Tensor, " size"],
) -> Float[Tensor, "batch source"]:
    """`AdditiveScores` for one step, with no coverage and no gradient."""
    batch, source, size = doubled_keys.shape
    rows = max(1, MAX_CACHED_ELEMENTS // (source * size))
    if batch > rows and query.is_cpu:
        chunks = zip(doubled_keys.split(rows), query.split(rows), strict=True)
        return torch.cat(
            [compute_additive_scores(keys, queries, doubled_v) for keys, queries in chunks]
        )
    return torch.add(doubled_keys, query.unsqueeze(1), alpha=2).sigmoid_() @ doubled_v


class AdditiveScores:
    """v . tanh(keys + query + w_cov coverage), up to a constant that softmax ignores.

    The tanh's input is not saved: the backward pass recomputes it in one reused buffer.
    It uses tanh(x) = 2 sigmoid(2x) - 1, since torch's sigmoid is several times faster.
    """

    def __init__(
        self,
        doubled_keys: Float[Tensor, "batch source size"],
        v: Float[Tensor, " size"],
        w_cov: Float[Tensor, " size"] | None,
    ) -> None:
        self._has_coverage = w_cov is not None
        self.shared = doubled_keys, 2 * v, torch.zeros_like(v) if w_cov is None else 2 * w_cov
        self._buffer = torch.empty_like(doubled_keys)
        self._accumulated_gradients: list[Tensor] = []

    def _compute_sigmoids(
        self, query: Tensor, coverage: Tensor
    ) -> Float[Tensor, "batch source size"]:
        keys, _, w_cov = self.shared
        table = torch.add(keys, query[:, None], alpha=2, out=self._buffer)
        if self._has_coverage:
            table.addcmul_(coverage[:, :, None], w_cov)
        return table.sigmoid_()

    def forward(
        self, query: Float[Tensor, "batch size"], coverage: Float[Tensor, "batch source"]
    ) -> Float[Tensor, "batch source"]:
        return self._compute_sigmoids(query, coverage) @ self.shared[1]

    def backward(
        self, gradient: Tensor, query: Tensor, coverage: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        _, v, w_cov = self.shared
        self._accumulated_gradients = self._accumulated_gradients or [
            torch.zeros_like(tensor) for tensor in self.shared
        ]
        # The gradients of keys and w_cov are multiplied by v once, after the last step.
        keys_gradient, v_gradient, w_cov_gradient = self._accumulated_gradients
        table = self._compute_sigmoids(query, coverage)
        rows = table.flatten(0, 1)
        v_gradient.addmv_(rows.T, gradient.flatten())
        table.addcmul_(table, table, value=-1)  # the sigmoid's derivative
        table.mul_(gradient[:, :, None])
        keys_gradient.add_(table)
        query_gradient = table.sum(dim=1).mul_(2 * v)
        if not self._has_coverage:
            return query_gradient, None
        w_cov_gradient.addmv_(rows.T, coverage.flatten())
        return query_gradient, table @ (v * w_cov)

    def collect_shared_gradients(self) -> tuple[Tensor, Tensor, Tensor]:
        (keys_gradient, v_gradient, w_cov_gradient), self._accumulated_gradients = (
            self._accumulated_gradients,
            [],
        )
        return keys_gradient.mul_(self.shared[1]), v_gradient, w_cov_gradient.mul_(self.shared[1])


class ContextVector:
    """The encoder's states, weighted by one step's attention."""

    def __init__(self, states: Float[Tensor, "batch source encoder"]) -> None:
        self.shared = (states,)
        self._steps: list[tuple[Tensor, Tensor]] = []

    def forward(self, attention: Float[Tensor, "batch source"]) -> Float[Tensor, "batch encoder"]:
        return attention[:, None].bmm(self.shared[0])[:, 0]

    def backward(self, gradient: Tensor, attention: Tensor) -> tuple[Tensor]:
        self._steps.append((attention.detach(), gradient))
        return (gradient[:, None].bmm(self.shared[0].mT)[:, 0],)

    def collect_shared_gradients(self) -> tuple[Tensor]:
        steps, self._steps = self._steps, []
        attention, gradients = (torch.stack(part, dim=1) for part in zip(*steps, strict=True))
        return (attention.mT @ gradients,)


class LinearProjection:
    """inputs @ weight.T + bias."""

    def __init__(
        self, weight: Float[Tensor, "outputs inputs"], bias: Float[Tensor, " outputs"]
    ) -> None:
        self.shared = weight, bias
        self._weight = pack_weight(weight)
        self._transposed = (
            pack_weight(weight.T.contiguous()) if torch.is_grad_enabled() else weight.T
        )
        self._steps: list[tuple[Tensor, Tensor]] = []

    def forward(self, inputs: Float[Tensor, "batch inputs"]) -> Float[Tensor, "batch outputs"]:
        return project(inputs, self._weight, self.shared[1])

    def backward(self, gradient: Tensor, inputs: Tensor) -> tuple[Tensor]:
        self._steps.append((inputs.detach(), gradient))
        return (project(gradient, self._transposed),)

    def collect_shared_gradients(self) -> tuple[Tensor, Tensor]:
        steps, self._steps = self._steps, []
        inputs, gradients = (torch.cat(part) for part in zip(*steps, strict=True))
        return project(gradients.T, inputs.T), gradients.sum(dim=0)
