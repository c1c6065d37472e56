"""Optimised single operators. Every private torch operator that ptrgen calls is here.

If a private operator is missing, the public equivalent runs.

In single precision torch sends matrix products to MKL, which on AMD processors has half the
speed of the oneDNN that torch also includes.
"""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import linear


def _find_onednn_operator(name: str) -> Any:
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return None
    return getattr(getattr(torch.ops.mkldnn, name, None), "default", None)


MAX_CACHED_ELEMENTS = 250_000  # a CPU works through a larger table more quickly in pieces
_DROPOUT_LEVELS = 2**16
_ONEDNN_LINEAR = _find_onednn_operator("_linear_pointwise")
_ONEDNN_REORDER = _find_onednn_operator("_reorder_linear_weight") if _ONEDNN_LINEAR else None


def project(
    x: Float[Tensor, "*rows inputs"],
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
) -> Float[Tensor, "*rows outputs"]:
    """x @ weight.T + bias. oneDNN's operator has no autograd, so it runs only under no_grad."""
    if weight.is_mkldnn or (_ONEDNN_LINEAR and x.is_cpu and not torch.is_grad_enabled()):
        return _ONEDNN_LINEAR(x, weight, bias, "none", [], "")
    return linear(x, weight, bias)


def apply_layer(
    layer: nn.Module, x: Float[Tensor, "*rows inputs"]
) -> Float[Tensor, "*rows outputs"]:
    """layer(x), with oneDNN for a linear layer's three products: one forward and two back."""
    is_faster = x.is_cpu and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if not (_ONEDNN_LINEAR and is_faster and isinstance(layer, nn.Linear)):
        return layer(x)
    return _Linear.apply(x.flatten(0, -2), layer.weight, layer.bias).unflatten(0, x.shape[:-1])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return project(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (x, weight), (gradient,) = ctx.saved_tensors, gradients
        bias_gradient = gradient.sum(dim=0) if ctx.needs_input_grad[2] else None
        return project(gradient, weight.T), project(gradient.T, x.T), bias_gradient


def pack_weight(weight: Float[Tensor, "outputs inputs"]) -> Float[Tensor, "outputs inputs"]:
    """Prepack a constant weight for `project`, which doubles its speed on small batches."""
    return _ONEDNN_REORDER(weight.detach(), 4) if _ONEDNN_REORDER and weight.is_cpu else weight


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bf16. Emulating it is slower, or fails in the LSTM."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class FastDropout(nn.Dropout):
    """Dropout for the CPU, where torch draws one random number per element, serially.

    One 64-bit draw serves four elements, so the rate is rounded down to a multiple of 1/65,536.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not (dropped := int(self.p * _DROPOUT_LEVELS)):
            return input
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (
            levels.float()
            .ge_(dropped - _DROPOUT_LEVELS // 2)
            .mul_(_DROPOUT_LEVELS / (_DROPOUT_LEVELS - dropped))
        )
        return input * kept
