"""Watch a pointer-generator network write, step by step."""

from importlib import import_module
from typing import TYPE_CHECKING

from ptrgen.core import openmp

if TYPE_CHECKING:
    from ptrgen.api import Model, compare_models, load, read_pairs, wrap
    from ptrgen.core.errors import InputError
    from ptrgen.core.trace import Trace
    from ptrgen.homework.checker import check
    from ptrgen.inference.protocol import Network, StepOutput
    from ptrgen.model.loss import compute_loss_with_oov
    from ptrgen.model.switch import CopySwitch
    from ptrgen.text.oov import OOVHandler
    from ptrgen.train_api import train

__version__ = "0.4.0"
__all__ = [
    "CopySwitch",
    "InputError",
    "Model",
    "Network",
    "OOVHandler",
    "StepOutput",
    "Trace",
    "check",
    "compare_models",
    "compute_loss_with_oov",
    "load",
    "read_pairs",
    "train",
    "wrap",
]

openmp.limit_spin_wait()  # OpenMP reads its environment variables when torch is imported

# Imported on first access: importing torch takes seconds, and the app's first page needs no torch.
_EXPORT_MODULES = {
    "CopySwitch": "model.switch",
    "InputError": "core.errors",
    "Model": "api",
    "Network": "inference.protocol",
    "OOVHandler": "text.oov",
    "StepOutput": "inference.protocol",
    "Trace": "core.trace",
    "check": "homework.checker",
    "compare_models": "api",
    "compute_loss_with_oov": "model.loss",
    "load": "api",
    "read_pairs": "api",
    "train": "train_api",
    "wrap": "api",
}


def __getattr__(name: str) -> object:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'ptrgen' has no attribute {name!r}")
    return getattr(import_module(f"ptrgen.{_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
