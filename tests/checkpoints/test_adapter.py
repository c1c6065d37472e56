import shutil
import sys
from pathlib import Path

import pytest

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.adapter import is_adapter, run_adapter
from ptrgen.core.paths import APP_ROOT

pytestmark = pytest.mark.filterwarnings("error:Module globals:DeprecationWarning")


@pytest.fixture(autouse=True)
def isolated_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_is_adapter_requires_python_file_and_function_name():
    assert all(map(is_adapter, ["adapter.py:build", r"C:\runs\my adapter.py:make_2"]))
    assert not any(map(is_adapter, ["adapter.py", "adapter.py:", "model.pt:build", "news"]))


def test_adapter_returns_live_model_and_imports_sibling_modules():
    Path("code").mkdir()
    shutil.copy(APP_ROOT / "docs" / "wrap_example.py", "code/beside_the_adapter.py")
    Path("code/adapter.py").write_text(
        "from beside_the_adapter import model\nbuild = lambda: model"
    )
    trace = ptrgen.load("code/adapter.py:build", "cpu").trace("the mayor", hide=[0])
    assert (trace.architecture, trace.steps[0].attention) == ("GruPointer", (0, 1))


def test_adapter_can_define_dataclass_and_read_its_own_path():
    Path("adapter.py").write_text(
        "import dataclasses\n"
        "@dataclasses.dataclass\n"
        "class Config: path: 'str'\n"
        "build = lambda: Config(__file__)"
    )
    assert run_adapter("adapter.py:build").path == str(Path("adapter.py").resolve())


def test_load_never_executes_path_argument():
    for name in ("adapter.py", "adapter.py:build"):
        Path(name).write_text("open('ran', 'w').close()")
        with pytest.raises(InputError, match="unknown format"):
            ptrgen.load(Path(name))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "There is no adapter at adapter.py"),
        ("build = 3", "no function named build"),
        ("def build(): return 3", r"must return ptrgen.wrap\(...\), not 3"),
        (
            "def build():\n    return 1 / 0",
            r"adapter.py, line 2 \(return 1 / 0\), raised ZeroDivisionError",
        ),
        ("def build(:", r"it raised SyntaxError: .*adapter.py, line 1"),
        (
            "raise SystemExit('no weights')",
            r"line 1 \(raise SystemExit\('no weights'\)\), raised SystemExit: no weights",
        ),
    ],
)
def test_load_reports_adapter_failure(code, message):
    if code:
        Path("adapter.py").write_text(code)
    with pytest.raises(InputError, match=message):
        ptrgen.load("adapter.py:build")
