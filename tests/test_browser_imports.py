"""The code that runs under Pyodide imports no server-side library and is valid Python 3.14."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

FORBIDDEN_PACKAGES = {
    "altair",
    "chardet",
    "google_crc32c",
    "matplotlib",
    "pandas",
    "plotly",
    "pyarrow",
    "sentencepiece",
    "streamlit",
    "sympy",  # some operators import it on the meta device, which takes about a second
    "transformers",
}
TEXT_TO_PAYLOAD = """
import importlib, json, pkgutil, sys
import ptrgen
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.trace_set import TraceSet

names = ["data.examples", "server.view_state", "server.links", "server.screen"]
names += ["course.calculator_payload"]
for package in ("core", "text", "model", "inference"):
    path = importlib.import_module(f"ptrgen.{package}").__path__
    names += [module.name for module in pkgutil.walk_packages(path, f"ptrgen.{package}.")]
for name in names:
    importlib.import_module("ptrgen." + name.removeprefix("ptrgen."))
trace = ptrgen.load("headlines", "cpu").trace("Zorp opened the bridge.", beam=2, occlusion=True)
build_payload(TraceSet.from_recording(trace), ["source"])
print(json.dumps({name: getattr(m, "__file__", None) for name, m in list(sys.modules.items())}))
"""


@pytest.fixture(scope="module")
def imported_files():
    return json.loads(subprocess.check_output([sys.executable, "-c", TEXT_TO_PAYLOAD]))


def test_browser_code_imports_no_server_library_or_importer(imported_files):
    assert "ptrgen.inference.tracing" in imported_files
    assert not FORBIDDEN_PACKAGES & imported_files.keys()
    assert not [name for name in imported_files if name.startswith("ptrgen.checkpoints.importers.")]


def test_browser_code_is_valid_python_3_14(imported_files):
    paths = [path for name, path in imported_files.items() if name.startswith("ptrgen")]
    for path in paths:
        tree = ast.parse(Path(path).read_text("utf-8"), path)
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        assert not names & {"frozendict", "sentinel"}, path
    command = ["ruff", "check", "--isolated", "--target-version=py314", "--select=E9", *paths]
    subprocess.run([sys.executable, "-m", *command], check=True)
