import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from ptrgen.core.paths import APP_ROOT
from ptrgen.ui import models

# The app registers each component once per process, so all tests need the same registry.
COMPONENT_MANAGER = BidiComponentManager()


@pytest.fixture
def open_page(monkeypatch, tmp_path):
    """Return a function that runs one page of the app in a new session, with query parameters."""
    monkeypatch.setenv("PTRGEN_HOME", str(tmp_path))
    monkeypatch.setattr(models, "preload_default_model", lambda: None)
    apps = []

    def run_page(page_name, **query):
        app = AppTest.from_string(
            "from ptrgen.ui import shell; shell.run_app()", default_timeout=120
        )
        app._bidi_component_manager = COMPONENT_MANAGER
        app.query_params = {key: str(value) for key, value in query.items()}
        apps.append(app)
        return app.switch_page(str(APP_ROOT / "pages" / f"{page_name}.py")).run()

    yield run_page
    assert [error.value for app in apps for error in app.exception] == []
