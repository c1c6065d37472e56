"""Fetch the pinned files of the browser's runtime with the user's npm and pip, and verify them."""

import hashlib
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from ptrgen.core.errors import InputError

_PYTHON_VERSION = "3.14"  # Pyodide's
_PLATFORMS = ("pyemscripten_2026_0_wasm32", "manylinux_2_28_x86_64")  # in order of preference
_MAX_ERROR_LINES = 8


def load_checksums() -> dict[str, str]:
    """Return the SHA-256 checksum of each runtime file, by its name."""
    return tomllib.loads(Path(__file__).with_name("runtime.toml").read_text("utf-8"))


def fetch_runtime_files(directory: Path | None = None) -> list[Path]:
    """Download those runtime files that `directory` lacks, and return the paths of all of them.

    `directory` defaults to the user's cache.
    """
    _find_command("node")  # the build needs it last, so fail before any other work
    directory = directory or platformdirs.user_cache_path("ptrgen", appauthor=False) / "runtime"
    checksums = load_checksums()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {directory}: {error.strerror}.") from None
    missing_names = [name for name in checksums if not (directory / name).is_file()]
    for name in (name for name in missing_names if name.endswith(".tgz")):
        package = "@".join(name.removesuffix(".tgz").split("-"))
        run_program("npm", ["pack", package, "--pack-destination", directory])
    if wheel_names := [name for name in missing_names if name.endswith(".whl")]:
        _download_wheels(wheel_names, directory)
    for name, checksum in checksums.items():
        path = directory / name
        if not path.is_file():
            raise InputError(f"The download did not produce {name}. Copy it into {directory}.")
        if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise InputError(f"{path} does not match its SHA-256 checksum. Delete it and retry.")
    return [directory / name for name in checksums]


def run_program(name: str, arguments: Sequence[str | Path]) -> None:
    """Run npm, node or pip. Raises `InputError` with the end of its output if it fails."""
    process = subprocess.run(
        [*_find_command(name), *arguments], capture_output=True, text=True, errors="replace"
    )
    if process.returncode:
        lines = (line[:300] for line in process.stderr.strip().splitlines()[-_MAX_ERROR_LINES:])
        raise InputError(f"{name} exited with code {process.returncode}:\n" + "\n".join(lines))


def _find_command(name: str) -> list[str]:
    if name == "pip":
        return [sys.executable, "-m", "pip"]
    if executable := shutil.which(name):
        return [executable]
    raise InputError(f"A live site needs Node.js, but {name} is not on PATH.")


def _download_wheels(wheel_names: Iterable[str], directory: Path) -> None:
    requirements = ["==".join(name.split("-")[:2]) for name in wheel_names]
    options = ["--no-deps", "--only-binary=:all:", f"--python-version={_PYTHON_VERSION}"]
    options += [f"--platform={platform}" for platform in _PLATFORMS]
    run_program("pip", ["download", *options, "--dest", directory, *requirements])
