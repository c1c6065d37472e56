"""Validates the tensors of an untrusted file, and loads them into a network."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ptrgen.core.errors import InputError

# Appended to every error about an unsupported network.
ADAPTER_HINT = (
    "Any other network runs through an adapter that calls ptrgen.wrap: give adapter.py:build as "
    "the model (see docs/checkpoints.md)."
)


def rename_weights(
    weights: Mapping[str, torch.Tensor], prefixes: Mapping[str, str]
) -> dict[str, torch.Tensor]:
    """Rename the keys of `weights`. `prefixes` maps a stored prefix to its replacement."""

    def rename_key(name: str) -> str:
        old_prefix = next((prefix for prefix in prefixes if name.startswith(prefix)), "")
        return prefixes.get(old_prefix, "") + name.removeprefix(old_prefix)

    return {rename_key(name): tensor for name, tensor in weights.items()}


def get_matrix_size(path: Path, weights: Mapping[str, torch.Tensor], name: str, axis: int) -> int:
    if name not in weights or weights[name].dim() != 2 or not weights[name].numel():
        raise InputError(f"{path} lacks the matrix {name}.")
    return weights[name].size(axis)


def parse_step(stored: object) -> int:
    """Return `stored` if it is a valid training step count, and 0 otherwise."""
    return stored if type(stored) is int and 0 < stored < 2**63 else 0


def build_and_load[NetworkT: nn.Module](
    path: Path, build: Callable[[], NetworkT], weights: Mapping[str, torch.Tensor]
) -> NetworkT:
    """Build a network and load `weights`. Names and shapes are checked before any allocation."""
    with torch.device("meta"), _SkipInitialization():
        network = build()
    expected = {name: tuple(t.shape) for name, t in network.state_dict().items()}
    check_shapes(path, {name: tuple(t.shape) for name, t in weights.items()}, expected)
    with _SkipInitialization():
        network = build().float()  # whatever torch's default dtype is
    network.load_state_dict(weights)
    return network.eval()


def check_shapes(
    path: Path, actual: Mapping[str, tuple[int, ...]], expected: Mapping[str, tuple[int, ...]]
) -> None:
    for name in sorted(expected.keys() | actual.keys()):
        if expected.get(name) != actual.get(name):
            hint = "" if name in expected else f" {ADAPTER_HINT}"
            raise InputError(
                f"{path} does not match its settings: {name[:200]} is "
                f"{actual.get(name, 'absent')}, and should be {expected.get(name, 'absent')}."
                + hint
            )


class _SkipInitialization(torch.overrides.TorchFunctionMode):
    """Turns the `torch.nn.init` functions into no-ops.

    The initial values would be overwritten, and on the meta device computing them triggers a second
    of imports.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))
