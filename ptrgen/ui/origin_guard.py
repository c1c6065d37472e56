"""Middleware that refuses a WebSocket handshake from a foreign origin.

Streamlit refuses it too, but first asks an outside host for this machine's external IP address.
"""

from dataclasses import dataclass
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


@dataclass
class OriginGuard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = scope["type"] == "websocket" and not _is_origin_allowed(Headers(scope=scope))
        handler = WebSocketClose(WS_1008_POLICY_VIOLATION) if is_refused else self.app
        await handler(scope, receive, send)


def _is_origin_allowed(headers: Headers) -> bool:
    """Accept exactly the origins that Streamlit accepts without a look-up."""
    if "origin" not in headers or not st.get_option("server.enableCORS"):
        return True
    configured = st.get_option("browser.serverAddress"), *st.get_option("server.corsAllowedOrigins")
    hostnames = {urlsplit(url if "://" in url else f"//{url}").hostname for url in configured}
    try:
        origin = urlsplit(headers["origin"])
    except ValueError:
        return False
    return origin.netloc == headers.get("host") or (
        origin.scheme in ("http", "https")
        and origin.hostname in {"localhost", "127.0.0.1", "0.0.0.0", *hostnames}
    )
