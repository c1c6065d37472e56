"""Start-up of the server process, and the release of what departed visitors leave behind."""

import asyncio
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ptrgen.server import scheduler

# A session holds three file descriptors until it is closed. A browser that reconnects after that
# restores its view from the URL.
_RECONNECT_SECONDS = 10
_MAX_DISCONNECTED_SESSIONS = 8
_SWEEP_SECONDS = 0.25
_MIN_OPEN_FILE_LIMIT = 4096  # macOS defaults to 256, and a visitor needs up to ten

_last_connected_times: dict[str, float] = {}  # by session id


@asynccontextmanager
async def manage_server(_: st.App) -> AsyncIterator[None]:
    _raise_open_file_limit()
    # Every torch call releases the GIL. By default, reacquiring it from a busy thread takes 5 ms.
    sys.setswitchinterval(0.0002)
    scheduler.add_cancellation_check(_raise_if_script_is_stopped)
    if not st.get_option("server.headless"):  # `st.App` itself opens no browser
        threading.Thread(target=webbrowser.open, args=(_get_local_url(),), daemon=True).start()
    sweeper = asyncio.create_task(_close_disconnected_sessions())
    yield
    sweeper.cancel()


def register_session() -> None:
    if context := get_script_run_ctx():
        _last_connected_times[context.session_id] = time.monotonic()


async def _close_disconnected_sessions() -> None:
    runtime = Runtime.instance()
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        now, disconnected_count = time.monotonic(), 0
        newest_first = sorted(_last_connected_times.copy().items(), key=lambda entry: -entry[1])
        for session_id, connected_time in newest_first:
            if runtime.is_active_session(session_id):
                _last_connected_times[session_id] = now
                continue
            disconnected_count += 1
            if (
                disconnected_count > _MAX_DISCONNECTED_SESSIONS
                or now - connected_time > _RECONNECT_SECONDS
            ):
                del _last_connected_times[session_id]
                runtime.close_session(session_id)


def _raise_if_script_is_stopped() -> None:
    """Reading session state raises if the visitor has left or has requested another run."""
    if get_script_run_ctx(suppress_warning=True):
        st.session_state.get("view")


def _raise_open_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < _MIN_OPEN_FILE_LIMIT:  # RLIM_INFINITY may be negative
            limit = (
                min(hard_limit, _MIN_OPEN_FILE_LIMIT) if hard_limit > 0 else _MIN_OPEN_FILE_LIMIT
            )
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))


def _get_local_url() -> str:
    address = st.get_option("server.address")
    host = "localhost" if address in (None, "0.0.0.0", "::") else address
    base_path = st.get_option("server.baseUrlPath").strip("/")
    return f"http://{host}:{st.get_option('server.port')}/{base_path}"
