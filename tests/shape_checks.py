"""Checks the jaxtyping shape annotations. Import this before ptrgen's modules."""

from collections import Counter
from functools import wraps
from importlib.machinery import SourceFileLoader

import jaxtyping
from beartype import beartype
from jaxtyping import _import_hook, install_import_hook, jaxtyped

# The modules whose functions pass tensors. Checking the others would only slow the tests down.
CHECKED_MODULES = [
    "ptrgen.model",
    "ptrgen.inference.fast",
    "ptrgen.inference.incremental_decoder",
    "ptrgen.inference.native_network",
    "ptrgen.inference.occlusion",
    "ptrgen.inference.top_k",
    "ptrgen.checkpoints.importers.layers",
    "ptrgen.checkpoints.importers.abisee.network",
    "ptrgen.checkpoints.importers.huggingface.decoder_only",
    "ptrgen.checkpoints.importers.huggingface.encoder_decoder",
    "ptrgen.checkpoints.importers.opennmt.network",
    "ptrgen.checkpoints.importers.opennmt.transformer",
    "ptrgen.checkpoints.importers.pointer_summarizer.network",
]


# A check takes longer than a tiny model's step, so each test checks only a function's first calls.
MAX_CHECKED_CALLS = 2
call_counts = Counter()


def check_first_calls(typechecker):
    """Stands in for `jaxtyped`, which the import hook applies to every function and class."""

    def decorate(function):
        if isinstance(function, type) or "jaxtyping" not in repr(function.__annotations__):
            return function
        checked_function = jaxtyped(typechecker=typechecker)(function)

        @wraps(function)
        def call(*args, **kwargs):
            call_counts[function] += 1
            is_checked = call_counts[function] <= MAX_CHECKED_CALLS
            return (checked_function if is_checked else function)(*args, **kwargs)

        return call

    return decorate


def check_shapes(function):
    """Check only the tensor annotations. mypy checks the others."""
    annotations = function.__annotations__.items()
    function.__annotations__ = {key: hint for key, hint in annotations if "jaxtyping" in repr(hint)}
    return beartype(function)


class UncachedLoader(_import_hook._JaxtypingLoader):
    """jaxtyping 0.3.11 caches bytecode with an importlib argument that Python 3.15 removed."""

    exec_module = SourceFileLoader.exec_module

    def get_code(self, fullname):
        return self.source_to_code(self.get_data(self.path), self.path)


_import_hook._JaxtypingLoader = UncachedLoader
jaxtyping.jaxtyped = check_first_calls
install_import_hook(CHECKED_MODULES, "tests.shape_checks.check_shapes")
