import hashlib
import re

import pytest

from ptrgen import InputError
from ptrgen.core.paths import APP_ROOT
from ptrgen.course.live import downloads

WHEEL_NAME = "zorp-1.0-py3-none-any.whl"


@pytest.fixture
def pinned_wheel(tmp_path, monkeypatch):
    checksums = {WHEEL_NAME: hashlib.sha256(b"wheel").hexdigest()}
    monkeypatch.setattr(downloads, "load_checksums", lambda: checksums)
    monkeypatch.setattr(downloads.shutil, "which", lambda name: name)
    monkeypatch.setattr(downloads, "run_program", lambda *_: pytest.fail("unexpected download"))
    return tmp_path / WHEEL_NAME


def test_complete_directory_needs_no_download(pinned_wheel):
    pinned_wheel.write_bytes(b"wheel")
    assert downloads.fetch_runtime_files(pinned_wheel.parent) == [pinned_wheel]


def test_altered_file_is_rejected(pinned_wheel):
    pinned_wheel.write_bytes(b"altered")
    with pytest.raises(InputError, match=f"{WHEEL_NAME} does not match its SHA-256"):
        downloads.fetch_runtime_files(pinned_wheel.parent)


def test_missing_node_is_reported_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs Node\.js, but node is not on PATH"):
        downloads.fetch_runtime_files(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_wheel_versions_equal_those_of_requirements():
    requirements = (APP_ROOT / "requirements.txt").read_text().lower()
    pins = dict(re.findall(r"^(\S+)==([\w.]+)", requirements.replace("-", "_"), re.MULTILINE))
    wheels = dict(name.split("-")[:2] for name in downloads.load_checksums() if ".whl" in name)
    assert "numpy" in pins
    assert wheels == {name: pins.get(name, version) for name, version in wheels.items()}
