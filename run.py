"""Create or update .venv, then start the app. Works on Linux, macOS and Windows."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

MIN_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "app-installed"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# rouge-score is pure Python and publishes no wheel. No other package is built from source.
WHEELS_ONLY = ("--only-binary", ":all:", "--no-binary", "rouge-score")


def format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def get_venv_version() -> tuple[int, ...]:
    """Return the (major, minor) version of .venv's Python, or () if it cannot run pip."""
    command = [str(PYTHON), "-I", "-c", "import pip, sys; print(*sys.version_info[:2])"]
    try:
        output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return ()
    return tuple(map(int, output.split()))


def ensure_venv() -> None:
    """Create .venv if it is missing, and rebuild it if it is broken or its Python is too old."""
    if get_venv_version() >= MIN_PYTHON:
        return
    if sys.version_info < MIN_PYTHON:
        sys.exit(
            f"Error: ptrgen requires Python {format_version(MIN_PYTHON)} or newer, but "
            f"{sys.executable} is Python {format_version(sys.version_info[:2])}."
        )
    if VENV.exists():
        print(f"Rebuilding {VENV} with Python {format_version(sys.version_info[:2])}.", flush=True)
    venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")


def should_use_cpu_index(platform: str, pip_config: str, gpu: bool) -> bool:
    """PyPI's torch includes CUDA only on Linux. An index configured in pip takes precedence."""
    has_custom_index = re.search(r"\.((extra-)?index-url|find-links|no-index)=", pip_config)
    return platform == "linux" and not gpu and not has_custom_index


def run_pip(*arguments: str) -> None:
    """Run pip and relay its stderr. On failure, exit and name the package that has no wheel."""
    command = [str(PYTHON), "-m", "pip", *arguments]
    stderr = ""
    with subprocess.Popen(
        command, cwd=ROOT, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stderr or ():
            sys.stderr.write(line)
            stderr += line
    if not process.returncode:
        return
    if match := re.search(r"No matching distribution found for (\S+)", stderr):
        sys.exit(
            f"Error: pip found no wheel of {match[1]} for Python "
            f"{format_version(get_venv_version())} on this platform, and run.py does not compile "
            "packages. Check that the package index is reachable, and see docs/installing.md."
        )
    sys.exit(f"Error: pip {arguments[0]} exited with code {process.returncode}; see its output.")


def read_pip_output(*arguments: str) -> str:
    environment = {**os.environ, "PIP_QUIET": "0"}  # a quiet `pip config list` prints nothing
    return subprocess.check_output([PYTHON, "-m", "pip", *arguments], text=True, env=environment)


def install_requirements(gpu: bool) -> None:
    requirements = (ROOT / "requirements.txt").read_text(encoding="utf-8")
    digest = hashlib.sha256(requirements.encode() + (ROOT / "pyproject.toml").read_bytes())
    if not gpu and STAMP.exists() and STAMP.read_text() == digest.hexdigest():
        return
    (torch_pin,) = re.findall(r"^torch==\S+", requirements, re.MULTILINE)
    if should_use_cpu_index(sys.platform, read_pip_output("config", "list"), gpu):
        run_pip("install", *WHEELS_ONLY, "--no-deps", "--index-url", CPU_INDEX, torch_pin)
    elif gpu and f"{torch_pin}+cpu" in read_pip_output("freeze"):
        run_pip("uninstall", "--yes", "torch")
    run_pip("install", *WHEELS_ONLY, "--requirement", "requirements.txt", "--editable", ".")
    STAMP.write_text(digest.hexdigest())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ptrgen app.")
    parser.add_argument("--gpu", action="store_true", help="install torch's CUDA build, about 5 GB")
    parser.add_argument("--install-only", action="store_true", help="do not start the app")
    options, app_arguments = parser.parse_known_args()
    ensure_venv()
    install_requirements(options.gpu)
    if not options.install_only:
        command = [str(PYTHON), "-P", "-m", "ptrgen", "app", *app_arguments]
        if os.name == "posix":
            os.execv(PYTHON, command)  # replace this process, so that signals reach the server
        sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
