"""The server process on loopback: outside connections, file descriptors and abandoned jobs."""

import json
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ptrgen.core.paths import APP_ROOT
from scripts.browser import run_server

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="POSIX limits")]

# The audit hook logs and cancels every outgoing connection and every look-up of another host.
RUN_APP = """
import resource, runpy, sys

def cancel_outgoing(event, arguments):
    is_lookup = event.startswith(("socket.getaddrinfo", "socket.gethostby"))
    if event in ("socket.connect", "socket.sendto") or (is_lookup and arguments[0] != "127.0.0.1"):
        print("CANCELLED", event, arguments, flush=True)
        raise OSError("cancelled")

sys.addaudithook(cancel_outgoing)
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 256))
runpy.run_module("streamlit", run_name="__main__")
"""


@pytest.fixture(scope="module")
def server():
    with run_server(["-c", RUN_APP, "run", str(APP_ROOT / "app.py"), "--server.port"]) as server:
        yield server


def open_socket(server, origin=None):
    url = server.address.replace("http", "ws") + "/_stcore/stream"
    return connect(url, origin=origin, proxy=None, max_size=None, max_queue=None, open_timeout=60)


@contextmanager
def visit(server, page_name, query=""):
    """Request a page, and yield an iterator over the server's messages."""
    with open_socket(server) as socket:
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = page_name, query
        socket.send(request.SerializeToString())
        yield (ForwardMsg.FromString(socket.recv(120)) for _ in range(10_000))


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("origin", ["http://foreign.example", "null", "http://[", "http://[::1]:1"])
def test_foreign_origin_is_refused_without_outside_lookup(server, origin):
    with pytest.raises(InvalidStatus, match="403"), open_socket(server, origin):
        pass
    with open_socket(server, server.address) as socket:
        assert socket.response.status_code == 101
    assert "CANCELLED" not in server.stdout_file.read_text()


def test_departed_visitors_release_file_descriptors(server):
    process = psutil.Process(server.pid)
    initial_count = process.num_fds()
    for _ in range(90):  # each would keep three of the 256 descriptors
        with visit(server, "calculator") as messages:
            for message in messages:
                assert not message.delta.new_element.HasField("exception")
                if message.HasField("script_finished"):
                    break
    wait_until(lambda: process.num_fds() < initial_count + 40, timeout=10)


def test_search_stops_when_its_visitor_leaves(server):
    process = psutil.Process(server.pid)
    text = "+".join(f"word{number}" for number in range(1_000))
    settings = {"beam": 16, "min_length": 1_000, "max_length": 1_000, "truncate": 0}
    with visit(server, "step_through", "model=articles&text=Zorp+won.") as messages:  # loads it
        assert any(message.HasField("script_finished") for message in messages)
    with visit(
        server, "step_through", f"model=articles&text={text}&what_if={json.dumps(settings)}"
    ):
        start_seconds = process.cpu_times().user
        wait_until(lambda: process.cpu_times().user > start_seconds + 1, timeout=60)
    departure_seconds = process.cpu_times().user
    wait_until(lambda: process.cpu_percent(0.5) < 5, timeout=60)
    assert process.cpu_times().user - departure_seconds < 1
