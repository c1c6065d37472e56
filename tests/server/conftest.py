import pytest

from ptrgen.server.storage import HOME_ENV_VAR


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_ENV_VAR, str(tmp_path / "home"))
