"""Run the worker once under Pyodide, and compile each module that it imported.

Bytecode is specific to Pyodide's Python, and it more than halves the time to start. A module that
this run does not import keeps its source. The run also proves that the runtime works.
"""

import os
import py_compile
import sys
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path

_PACKAGES_DIRECTORY = Path("/staging/packages")
_STANDARD_LIBRARY_DIRECTORY = Path("/staging/standard_library")
_REQUEST = '{"kind": "page", "query": "page=%s&text=Zorp+met+us.&reference=Zorp", "actions": []}'


def _run_worker() -> None:
    os.chdir(_PACKAGES_DIRECTORY)
    sys.path.insert(0, str(_PACKAGES_DIRECTORY))
    import_module("ptrgen.course.live.substitutes").install_substitutes()
    worker = import_module("ptrgen.course.live.worker")
    import_module("ptrgen.course.live.cards")
    for page in worker.pages.PAGE_NAMES:
        worker.handle_request(_REQUEST % page, lambda _: None)


def _compile_imported_modules() -> None:
    file_names = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    for file_name in filter(lambda name: name.endswith(".py"), file_names):
        source = _STANDARD_LIBRARY_DIRECTORY / file_name.rpartition(".zip/")[2]
        # The glossary displays ptrgen's source code, so those files stay.
        keeps_source = source.is_relative_to(_PACKAGES_DIRECTORY / "ptrgen")
        py_compile.compile(
            str(source),
            cache_from_source(source) if keeps_source else f"{source}c",
            doraise=True,
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )
        if not keeps_source:
            source.unlink()


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    _run_worker()
    _compile_imported_modules()
