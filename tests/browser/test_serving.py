import http.client
import zipfile
from urllib.parse import urlsplit

import pytest
from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect

from ptrgen.checkpoints.native import save
from ptrgen.core.paths import APP_ROOT, BEST_CHECKPOINT_FILE
from scripts.browser import find_menu_link, serve_app
from tests.browser.actions import expect_words
from tests.support import make_tiny_checkpoint, make_tiny_model

pytestmark = pytest.mark.slow


def get_handshake_status(address, host):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    headers = {
        "Host": host,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    }
    connection.request("GET", "/_stcore/stream", headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_websocket_accepts_only_local_host_headers(address):
    assert get_handshake_status(address, "localhost") == 101
    assert get_handshake_status(address, "rebound.example") == 403


def test_wheel_serves_custom_model_on_loopback_from_any_directory(visit, tmp_path):
    (wheel,) = WheelBuilder(str(APP_ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "site/ptrgen/_app/pages/step_through.py").open("a").write(
        "\nimport streamlit as st\nst.text(f'wheel on {st.get_option(\"server.address\")}')"
    )
    save(
        make_tiny_checkpoint(pointer=False), tmp_path / "elsewhere" / "mine" / BEST_CHECKPOINT_FILE
    )
    env = {"PYTHONPATH": str(tmp_path / "site")}
    with serve_app(["--model", "mine"], tmp_path / "elsewhere", env) as address:
        page = visit(base_url=address, text="zorp sat")
        steps = make_tiny_model(pointer=False).trace("zorp sat").steps
        expect(page.locator(".written .word")).to_have_text([step.text for step in steps])
        expect(page.get_by_text("This model has no pointer")).to_be_visible()
        expect(page.get_by_text("wheel on 127.0.0.1")).to_be_attached()
        expect(
            visit(base_url=address, model="headlines").locator(".written .copy-share").first
        ).to_be_visible()
        page.goto("about:blank")


def test_deep_link_to_new_server_loads_full_navigation(visit):
    with serve_app() as address:
        page = visit("loss", base_url=address)
        expect(page.locator(".costs tbody tr").first).to_be_visible()
        find_menu_link(page, "Step through").click()
        expect(page.locator(".heatmap")).to_be_visible()
        page.goto("about:blank")


def test_uploads_are_disabled_for_proxied_client(browser, address):
    page = browser.new_page(extra_http_headers={"X-Forwarded-For": "203.0.113.5"})
    page.goto(f"{address}/checkpoints")
    expect(page.get_by_text("Uploads are off")).to_be_visible()
    page.context.close()


def test_adapter_loads_from_command_line_but_not_from_url(visit, tmp_path):
    for name in ("mine", "other"):
        (tmp_path / f"{name}.py").write_text(
            f"import pathlib, tests.support\npathlib.Path('{name}.ran').touch()\n"
            "build = lambda: tests.support.make_tiny_model(pointer=False)"
        )
    with serve_app(
        ["--model", "mine.py:build"], tmp_path, {"PYTHONPATH": str(APP_ROOT)}
    ) as address:
        page = visit(base_url=address, text="zorp sat", model="other.py:build")
        expect(page.get_by_role("alert")).to_contain_text("so this is mine")
        expect_words(page, make_tiny_model(pointer=False).trace("zorp sat"))
        page.goto("about:blank")
    assert [file.name for file in tmp_path.glob("*.ran")] == ["mine.ran"]
