"""run.py, on temporary projects, and the consistency of the version declarations."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv

import pytest
from packaging.requirements import Requirement

import run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Point run.py at `tmp_path`, so that no test can modify the repository's .venv."""
    shutil.copy(run.ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "requirements.txt").write_text("torch==1.2.3\n")
    (tmp_path / ".venv").mkdir()
    for name in ("VENV", "PYTHON", "STAMP"):
        monkeypatch.setattr(run, name, tmp_path / getattr(run, name).relative_to(run.ROOT))
    monkeypatch.setattr(run, "ROOT", tmp_path)
    return tmp_path


@pytest.fixture
def venv_without_pip(monkeypatch):
    """Skip ensurepip, which takes seconds."""
    create = venv.create
    monkeypatch.setattr(
        venv, "create", lambda path, **options: create(path, **options | {"with_pip": False})
    )


@pytest.mark.parametrize(
    ("platform", "pip_config", "gpu", "expected"),
    [
        ("linux", "", False, True),
        ("linux", "global.cert='/a.crt'\n:env:.default-timeout='180'", False, True),
        ("linux", "", True, False),
        ("win32", "", False, False),
        ("darwin", "", False, False),
        ("linux", "global.index-url='https://mirror.example/simple'", False, False),
        ("linux", "install.extra-index-url='file:///wheels'", False, False),
        ("linux", ":env:.find-links='/wheels'", False, False),
    ],
)
def test_cpu_index_is_used_only_on_linux_without_custom_index(platform, pip_config, gpu, expected):
    assert run.should_use_cpu_index(platform, pip_config, gpu) == expected


def test_install_starts_with_torch_and_skips_unchanged_requirements(project, monkeypatch):
    calls = []
    monkeypatch.setattr(run, "run_pip", lambda *arguments: calls.append(" ".join(arguments)))
    monkeypatch.setattr(
        run, "read_pip_output", lambda command, *_: "torch==1.2.3+cpu" * (command == "freeze")
    )
    monkeypatch.setattr(run.sys, "platform", "linux")
    for gpu in (False, False, True):
        run.install_requirements(gpu)
    install = "install --only-binary :all: --no-binary rouge-score"
    install_torch = f"{install} --no-deps --index-url {run.CPU_INDEX} torch==1.2.3"
    install_all = f"{install} --requirement requirements.txt --editable ."
    assert calls == [install_torch, install_all, "uninstall --yes torch", install_all]


def test_install_stops_at_package_without_wheel(project, monkeypatch):
    (project / "index").mkdir()
    shutil.make_archive(project / "index" / "torch-1.2.3", "gztar", project, "pyproject.toml")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_QUIET", "1")  # must not hide the index settings from run.py
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(project / "index"))
    monkeypatch.setattr(run, "PYTHON", sys.executable)
    monkeypatch.setenv("PIP_DRY_RUN", "1")
    # Without the editable project, whose build backend the empty index cannot supply.
    run_pip = run.run_pip
    monkeypatch.setattr(run, "run_pip", lambda *arguments: run_pip(*arguments[:-2]))
    version = run.format_version(sys.version_info[:2])
    with pytest.raises(SystemExit, match=f"no wheel of torch==1.2.3 for Python {version}"):
        run.install_requirements(gpu=False)
    assert not run.STAMP.exists()


@pytest.mark.parametrize("venv_version", [(3, 11), ()], ids=["old", "broken"])
def test_ensure_venv_rebuilds_unusable_venv(project, venv_without_pip, monkeypatch, venv_version):
    run.STAMP.touch()
    monkeypatch.setattr(run, "get_venv_version", lambda: venv_version)
    run.ensure_venv()
    assert not run.STAMP.exists()
    output = subprocess.check_output(
        [run.PYTHON, "-c", "import sys; print(sys.version)"], text=True
    )
    assert output.strip() == sys.version


def test_ensure_venv_keeps_current_venv(project, monkeypatch):
    run.STAMP.touch()
    monkeypatch.setattr(run, "PYTHON", sys.executable)
    run.ensure_venv()
    assert run.STAMP.exists()


def test_ensure_venv_rejects_old_python_before_deleting_anything(project, monkeypatch):
    run.STAMP.touch()
    monkeypatch.setattr(run, "MIN_PYTHON", (4, 0))
    with pytest.raises(SystemExit, match=r"requires Python 4\.0 or newer, but .* is Python 3\."):
        run.ensure_venv()
    assert run.STAMP.exists()


def test_declared_versions_are_consistent():
    metadata = tomllib.loads((run.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    python_version = run.format_version(run.MIN_PYTHON)
    assert metadata["requires-python"] == f">={python_version}"
    assert (run.ROOT / ".python-version").read_text().strip() == python_version
    lines = (run.ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    requirements = [Requirement(dependency) for dependency in metadata["dependencies"]]
    assert set(pins) == {requirement.name for requirement in requirements}
    assert all(pins[requirement.name] in requirement.specifier for requirement in requirements)
