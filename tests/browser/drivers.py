"""Drivers for the system's Firefox and WebKit, of which Playwright supports only its own builds."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count

from websockets.sync.client import connect

from tests.support import skip_or_fail

TIMEOUT_SECONDS = 60
KEY_CODES = {"Enter": "\ue007", "PageUp": "\ue00e", "PageDown": "\ue00f", "ArrowRight": "\ue014"}
# Defines `findAll(selector)`, which also searches the shadow roots of Streamlit's components.
_FIND_ALL_JS = """const findAll = (selector) =>
  [document, ...[...document.querySelectorAll("*")].flatMap((node) => node.shadowRoot ?? [])]
    .flatMap((root) => [...root.querySelectorAll(selector)]);"""


class Driver(ABC):
    """One browser tab."""

    @abstractmethod
    def navigate(self, url): ...

    @abstractmethod
    def set_viewport(self, width, height): ...

    @abstractmethod
    def _run_script(self, expression):
        """Return the value of `expression`, which must be a string."""

    @abstractmethod
    def _perform_actions(self, input_source): ...

    def evaluate(self, expression):
        """Return the JSON value of the JavaScript `expression`, which may call `findAll`."""
        script = f"(() => {{ {_FIND_ALL_JS} return JSON.stringify(({expression}) ?? null); }})()"
        return json.loads(self._run_script(script))

    def wait_until(self, expression):
        """Return the first truthy value of `expression`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (value := self.evaluate(expression)):
            assert time.monotonic() < deadline, f"Timed out waiting for {expression}"
            time.sleep(0.05)
        return value

    def wait_for_element(self, selector, text=""):
        """Wait for a visible element that contains `text`. Return an expression that finds it."""
        element = (
            f"findAll({json.dumps(selector)}).find((node) => "
            f"node.getBoundingClientRect().width && node.textContent.includes({json.dumps(text)}))"
        )
        self.wait_until(f"Boolean({element})")
        return element

    def read_texts(self, selector):
        return self.evaluate(f"findAll({json.dumps(selector)}).map((node) => node.textContent)")

    def press_keys(self, *keys):
        """Press each of `keys`: a character, or a name in `KEY_CODES`."""
        actions = [
            {"type": action, "value": KEY_CODES.get(key, key)}
            for key in keys
            for action in ("keyDown", "keyUp")
        ]
        self._perform_actions({"type": "key", "id": "keyboard", "actions": actions})

    def click(self, selector, text="", pointer_type="mouse"):
        """Click the center of an element. With `pointer_type="touch"`, tap it.

        Only Firefox then fires touch events: WebKitGTK delivers a tap as mouse events.
        """
        element = self.wait_for_element(selector, text)
        self.evaluate(f'{element}.scrollIntoView({{ block: "center" }})')
        box = self.evaluate(f"{element}.getBoundingClientRect()")
        x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        actions = [
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        input_source = {"type": "pointer", "id": pointer_type, "actions": actions}
        self._perform_actions(input_source | {"parameters": {"pointerType": pointer_type}})


class FirefoxDriver(Driver):
    """Uses WebDriver BiDi, which Firefox speaks without a driver program."""

    def __init__(self, websocket):
        self._websocket, self._message_ids = websocket, count()
        self._send("session.new", capabilities={})
        self._tab = {"context": self._send("browsingContext.getTree")["contexts"][0]["context"]}

    def navigate(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def set_viewport(self, width, height):
        viewport = {"width": width, "height": height}
        self._send("browsingContext.setViewport", viewport=viewport, **self._tab)

    def _run_script(self, expression):
        reply = self._send(
            "script.evaluate", expression=expression, target=self._tab, awaitPromise=False
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return reply["result"]["value"]

    def _perform_actions(self, input_source):
        self._send("input.performActions", actions=[input_source], **self._tab)

    def _send(self, method, **params):
        message = {"id": next(self._message_ids), "method": method, "params": params}
        self._websocket.send(json.dumps(message))
        response = json.loads(self._websocket.recv(timeout=TIMEOUT_SECONDS))
        assert response["type"] == "success", response
        return response["result"]


class WebKitDriver(Driver):
    """Uses classic WebDriver, through the WebKitWebDriver program on `port`."""

    def __init__(self, port, capabilities):
        self._port, self._path = port, "/session"
        self._path += "/" + self._post("", capabilities={"alwaysMatch": capabilities})["sessionId"]

    def navigate(self, url):
        self._post("/url", url=url)

    def set_viewport(self, width, height):
        """The window has a minimum width, so a narrower viewport comes out at that minimum."""
        toolbar_height = self.evaluate("outerHeight - innerHeight")
        self._post("/window/rect", width=width, height=height + toolbar_height)

    def _run_script(self, expression):
        return self._post("/execute/sync", script=f"return {expression}", args=[])

    def _perform_actions(self, input_source):
        self._post("/actions", actions=[input_source])

    def _post(self, path, **params):
        with closing(HTTPConnection("127.0.0.1", self._port, TIMEOUT_SECONDS)) as connection:
            connection.request("POST", self._path + path, json.dumps(params))
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value


@contextmanager
def launch_firefox(profile_directory):
    executable = _find_program("firefox-esr", "firefox")
    with _reserve_closed_port() as proxy_port:
        proxy = {
            "type": 1,
            "socks": "127.0.0.1",
            "socks_port": proxy_port,
            "socks5_remote_dns": True,
        }
        lines = (f'user_pref("network.proxy.{k}", {json.dumps(v)});' for k, v in proxy.items())
        (profile_directory / "user.js").write_text("\n".join(lines))
        arguments = ["--headless", "--profile", profile_directory, "--remote-debugging-port", "0"]
        with _run_process_group([executable, *arguments], stderr=subprocess.PIPE) as process:
            url = next(line.split()[-1] for line in process.stderr if "ws://" in line)
            with connect(f"{url}/session", proxy=None, max_size=None) as websocket:
                yield FirefoxDriver(websocket)


@contextmanager
def launch_webkit(profile_directory):
    command = [_find_program("xvfb-run"), "-a", "-s", "-screen 0 1920x1200x24"]
    with _reserve_closed_port() as port:
        command += [_find_program("WebKitWebDriver"), f"--port={port}"]
    env = os.environ | {"HOME": str(profile_directory), "TMPDIR": str(profile_directory)}
    with (
        _reserve_closed_port() as proxy_port,
        _run_process_group(command, env=env, stderr=subprocess.DEVNULL),
    ):
        _wait_for_listener(port)
        proxy = dict.fromkeys(["httpProxy", "sslProxy"], f"127.0.0.1:{proxy_port}")
        yield WebKitDriver(
            port, {"proxy": proxy | {"proxyType": "manual", "noProxy": ["127.0.0.1"]}}
        )


# Each is a context manager that takes an empty directory and yields a `Driver`.
LAUNCHERS = {"firefox": launch_firefox, "webkit": launch_webkit}


def _find_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or skip_or_fail(f"{' or '.join(names)} is not on PATH.")


@contextmanager
def _reserve_closed_port():
    """Yield a port that refuses connections. As a proxy, it keeps a browser off the network."""
    with socket.socket() as reservation:
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


@contextmanager
def _run_process_group(command, **options):
    """Run `command`, and terminate it with its child processes when the block exits."""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def _wait_for_listener(port):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"Nothing listens on port {port}.")
