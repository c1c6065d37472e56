"""Runs an adapter (`adapter.py:build`): a user-defined function that wraps any other network.

This is the only way in which loading a model executes code. Call it only with a name that the user
typed, never with one from an upload or a link.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

from ptrgen.core.errors import InputError, format_user_exception

_MODULE_NAME = "ptrgen_adapter"


def is_adapter(name: str) -> bool:
    file_name, _, function_name = name.rpartition(":")
    return file_name.endswith(".py") and function_name.isidentifier()


def run_adapter(name: str) -> object:
    """Call the function that `name` ("FILE:FUNCTION") refers to, and return its result.

    The file's directory is added to `sys.path`, as it is for a script.
    """
    file_name, _, function_name = name.rpartition(":")
    path = Path(file_name).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no adapter at {file_name}.")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        build = getattr(_execute_module(path), function_name, None)
        if callable(build):
            return build()
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        raise InputError(f"The adapter failed: {format_user_exception(error)}") from error
    raise InputError(f"{file_name} has no function named {function_name}.")


def _execute_module(path: Path) -> ModuleType:
    """Execute `path` as a new module, without reading or writing cached bytecode.

    `runpy.run_path` sets no `__spec__.loader`, so tracebacks would emit a DeprecationWarning.
    """
    loader = SourceFileLoader(_MODULE_NAME, str(path))
    module = importlib.util.module_from_spec(ModuleSpec(_MODULE_NAME, loader))
    module.__file__ = str(path)
    sys.modules[_MODULE_NAME] = module  # dataclasses and pickle look up a class's module by name
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
