"""AdamW whose state is a flat dictionary of tensors, so that it fits in a safetensors file.

It calls torch's functional `adamw`, because the class imports torch._dynamo, which takes a second.
"""

from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ptrgen.core.errors import InputError

_MOMENT_NAMES = ("exp_avg", "exp_avg_sq")


class Optimizer:
    def __init__(
        self, network: nn.Module, weight_decay: float, stored: Mapping[str, Tensor] | None
    ) -> None:
        self._weights, self._weight_decay = dict(network.named_parameters()), weight_decay
        self.moments = {
            f"{kind}.{name}": torch.zeros_like(weight)
            for name, weight in self._weights.items()
            for kind in _MOMENT_NAMES
        }
        if stored is None:
            return
        for name, moment in self.moments.items():
            if name not in stored or stored[name].shape != moment.shape:
                raise InputError(f"The run cannot resume: it lacks {name}.")
            moment.copy_(stored[name])

    @torch.no_grad()
    def update(self, step: int, learning_rate: float) -> None:
        """Clip the gradients to norm 1, apply them, and clear them. Only matrices get decay."""
        for weight in self._weights.values():
            if weight.grad is not None and weight.grad.is_sparse:  # untied embeddings
                weight.grad = weight.grad.to_dense()
        nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        for is_matrix in (True, False):
            group = {n: w for n, w in self._weights.items() if (w.dim() > 1) == is_matrix}
            weights = list[Tensor](group.values())
            means, squares = (
                [self.moments[f"{kind}.{n}"] for n in group] for kind in _MOMENT_NAMES
            )
            adamw(
                weights,
                [cast(Tensor, weight.grad) for weight in weights],
                means,
                squares,
                max_exp_avg_sqs=[],
                state_steps=list(weights[0].new_full((len(weights),), step - 1).unbind()),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.98,
                lr=learning_rate,
                weight_decay=self._weight_decay if is_matrix else 0,
                eps=1e-8,
                maximize=False,
            )
        for weight in self._weights.values():
            weight.grad = None
