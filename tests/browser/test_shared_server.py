"""A multi-user server: ownership of saved work, upload limits and network setups."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from ptrgen.core.paths import APP_ROOT
from scripts.browser import run_server, serve_classroom, wait_for_page
from tests.browser.actions import expect_words, locate_field, submit_text, upload_checkpoint
from tests.support import OPENNMT, skip_or_fail

pytestmark = pytest.mark.slow

CLASSROOM_COMMAND = ["-m", "ptrgen", "app", "--classroom"]
TEXT = "Okonkwo met the mayor of Tromsø."
UPLOAD_FILE_JS = """async (session) => {
    const body = new FormData();
    body.append("file", new Blob(["x"]), "x");
    const token = document.cookie.match(/_streamlit_xsrf=([^;]*)/)[1];
    const options = {method: "PUT", body, headers: {"X-Xsrftoken": token}};
    return (await fetch(`/_stcore/upload_file/${session}/${Math.random()}`, options)).status;
}"""


def require_executables(*executables):
    for name in executables:
        if not shutil.which(name):
            skip_or_fail(f"This test needs {name} on PATH.")


def get_session_id(page, address):
    frames = []
    page.on("websocket", lambda s: s.on("framereceived", lambda frame: frames.append(frame)))
    page.goto(f"{address}/checkpoints")
    wait_for_page(page)
    messages = (ForwardMsg.FromString(frame) for frame in frames)
    return next(filter(None, (m.new_session.initialize.session_id for m in messages)))


def test_saved_work_is_owned_by_persistent_cookie(browser, page, tmp_path):
    command = [*CLASSROOM_COMMAND, "--allow-uploads", "--host=127.0.0.1", "--port"]
    env = {"PTRGEN_HOME": str(tmp_path)}
    with run_server(command, env=env) as first_server:
        page.goto(f"{first_server.address}/checkpoints")
        upload_checkpoint(page, OPENNMT)
        expect(page.get_by_text("of your 1,000.0 MB")).to_be_visible()
        page.wait_for_url("**model=model_step_900**")
        link = page.url.removeprefix(first_server.address)
        persistent_cookies = [
            cookie for cookie in page.context.cookies() if cookie["expires"] > time.time()
        ]
        page.goto("about:blank")
    with run_server(command, env=env) as second_server, browser.new_context() as new_context:
        new_context.add_cookies(persistent_cookies)  # simulates a browser restart
        (owner_page := new_context.new_page()).goto(second_server.address + link)
        expect(locate_field(owner_page, "Kind")).to_have_text("OpenNMT-py model")
        page.context.clear_cookies()
        page.goto(second_server.address + link)
        expect(page.get_by_role("alert")).to_contain_text("There is no model 'model_step_900'")
        expect(page.get_by_text("Your saved work")).to_have_count(0)
        page.goto("about:blank")


def test_upload_route_rejects_client_without_permission(page):
    with serve_classroom() as classroom_server:
        assert page.evaluate(UPLOAD_FILE_JS, get_session_id(page, classroom_server.address)) == 403
        page.goto("about:blank")


def test_upload_count_is_limited_and_reset_after_submit(page, address):
    session = get_session_id(page, address)
    for _ in range(2):
        statuses = [page.evaluate(UPLOAD_FILE_JS, session) for _ in range(101)]
        assert statuses == [204] * 100 + [413]
        page.get_by_role("button", name="Open", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("exceeds the limit of 12 files")
        wait_for_page(page)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def run_in_background(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def test_documented_nginx_config_serves_app_over_tls(browser, headlines, tmp_path):
    require_executables("nginx", "openssl")
    certificate_flags = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "certificate.pem"]
    openssl_command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split()
    subprocess.run([*openssl_command, *certificate_flags], check=True, capture_output=True)
    url = f"https://localhost:{(port := find_free_port())}/ptrgen"
    with run_server(
        [*CLASSROOM_COMMAND, "--allow-uploads", "--host=127.0.0.1", f"--url={url}", "--port"]
    ) as upstream:
        documentation = (APP_ROOT / "docs" / "hosting.md").read_text("utf-8")
        config = documentation.partition("```nginx")[2].partition("```")[0]
        config = re.sub(r"127\.0\.0\.1:860\d", upstream.address.removeprefix("http://"), config)
        config = config.replace("443", f"127.0.0.1:{port}").replace(
            "/etc/ssl/ptrgen", str(tmp_path)
        )
        temp_path_directives = "".join(
            f"{name}_temp_path {name};"
            for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} "
            f"http {{ access_log off; {temp_path_directives} {config} }}"
        )
        nginx = "nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"
        with run_in_background(*nginx), browser.new_context(ignore_https_errors=True) as context:
            while not (tmp_path / "pid").exists():
                time.sleep(0.01)
            (page := context.new_page()).goto(f"{url}/step_through?model=headlines")
            submit_text(page, "Text", TEXT)
            expect_words(page, headlines.trace(TEXT))
            page.goto(f"{url}/checkpoints")
            upload_checkpoint(page, OPENNMT)
            expect(locate_field(page, "Kind")).to_have_text("OpenNMT-py model")
            assert [c["secure"] for c in context.cookies() if c["name"] == "ptrgen_owner"] == [True]


CLIENT_SCRIPT = """
import json, sys
from scripts.browser import launch_chromium, wait_for_page
with launch_chromium() as browser:
    page = browser.new_page()
    texts = []
    for path in ("/?text=Zorp+won.", "/train"):
        page.goto(sys.argv[1] + path)
        wait_for_page(page)
        texts += page.locator(".written .word, [role=alert]").all_inner_texts()
print(json.dumps(texts))
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
def test_classroom_is_reachable_from_another_network_namespace(browser, headlines):
    require_executables("ip")
    teacher, student = (f"ptrgen-{side}-{os.getpid()}" for side in ("teacher", "student"))

    def run_ip_command(arguments):
        subprocess.run(["ip", *arguments.split()], check=True)

    if subprocess.run(["ip", "netns", "add", teacher]).returncode:
        pytest.skip("This system does not allow network namespaces.")
    try:
        run_ip_command(f"netns add {student}")
        run_ip_command(f"link add wire netns {teacher} type veth peer name wire netns {student}")
        for host_number, namespace in enumerate((teacher, student), 1):
            # Chromium drops its requests when an address appears, as an IPv6 one would later.
            run_ip_command(f"-n {namespace} link set wire addrgenmode none")
            run_ip_command(f"-n {namespace} address add 10.77.0.{host_number}/24 dev wire")
            run_ip_command(f"-n {namespace} link set wire up")
            run_ip_command(f"-n {namespace} link set lo up")
        while b"state UP" not in subprocess.check_output(
            ["ip", "-n", student, "link", "show", "wire"]
        ):
            time.sleep(0.01)
        with run_in_background("ip", "netns", "exec", teacher, sys.executable, *CLASSROOM_COMMAND):
            list_sockets_command = ["ip", "netns", "exec", teacher, "ss", "-Hltn"]
            deadline = time.monotonic() + 90
            while b"10.77.0.1:8501" not in subprocess.check_output(list_sockets_command):
                assert time.monotonic() < deadline
                time.sleep(0.1)
            command = ["ip", "netns", "exec", student, sys.executable, "-c", CLIENT_SCRIPT]
            *words, error_message = json.loads(
                subprocess.check_output([*command, "http://10.77.0.1:8501"], cwd=APP_ROOT)
            )
    finally:
        for namespace in (teacher, student):
            subprocess.run(["ip", "netns", "delete", namespace])
    assert words == [step.text for step in headlines.trace("Zorp won.").steps]
    assert error_message.startswith("Training is off")
