"""The worker's files, run with the substitutes in a subprocess, against the real libraries.

If this fails with an AttributeError or a TypeError, inference has started to use an operator or an
argument that `ptrgen/course/live/substitutes` lacks. Add it there.
"""

import json
import os
import subprocess
import sys

import pytest

from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.course.live.builder import stage_own_files
from ptrgen.course.live.downloads import load_checksums
from tests.course.live import parity


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("worker")
    stage_own_files(directory, {})
    (directory / "assets" / "models").symlink_to(ASSETS_DIRECTORY / "models")
    return directory


@pytest.fixture(scope="module")
def actual(working_directory):
    env = os.environ | {"PYTHONPATH": str(working_directory), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, parity.__file__]
    process = subprocess.run(command, cwd=working_directory, env=env, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return json.loads(process.stdout)


@pytest.fixture(scope="module")
def expected():
    return json.loads(json.dumps(parity.compute_results()))


def test_traces_equal_those_of_torch(actual, expected):
    assert sum(isinstance(trace, dict) for trace in expected["traces"].values()) > 100
    assert list(parity.find_differences(actual["traces"], expected["traces"])) == []


def test_tokens_equal_those_of_regex(actual, expected):
    assert len(expected["tokens"]) == 5000
    assert list(parity.find_differences(actual["tokens"], expected["tokens"])) == []


def test_pages_equal_those_of_torch(actual, expected):
    assert list(parity.find_differences(actual["pages"], expected["pages"])) == []


def test_worker_imports_only_what_the_site_ships(actual, working_directory):
    shipped = {name.partition("-")[0] for name in load_checksums()}
    files = {name: path for name, path in actual["files"].items() if path}
    foreign = {
        name.partition(".")[0]
        for name, path in files.items()
        if "site-packages" in path or not path.startswith((sys.base_prefix, str(working_directory)))
    }
    assert "numpy" in foreign
    assert foreign - shipped <= {"markdown_it"}  # the package of markdown_it_py
    assert files["ptrgen.inference.tracing"].startswith(str(working_directory))
