"""Substitutes for the libraries that have no WebAssembly build: torch, regex and safetensors.

Each implements only the calls that ptrgen makes between a text and the player's payload, and
contains no ptrgen logic. `tests/course/live/test_parity.py` fails if a call is missing or differs.
"""

import sys
from importlib import import_module

_SUBSTITUTE_BY_MODULE = {
    "regex": "regex",
    "safetensors": "safetensors",
    "safetensors.torch": "safetensors",
    "torch": "torch",
    "torch.nn": "nn",
    "torch.nn.functional": "functional",
}


def install_substitutes() -> None:
    """Make later imports of the libraries return their substitutes."""
    for module_name, substitute_name in _SUBSTITUTE_BY_MODULE.items():
        sys.modules[module_name] = import_module(f"{__name__}.{substitute_name}")
