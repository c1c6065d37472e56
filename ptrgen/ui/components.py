"""Streamlit components that need browser-side code. Each is one file in scripts/."""

from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer


@cache
def _register_component(script_name: str) -> ComponentRenderer:
    code = (Path(__file__).parent / "scripts" / f"{script_name}.js").read_text(encoding="utf-8")
    return st.components.v2.component(f"ptrgen_{script_name}", js=code, isolate_styles=False)


def mount_component(script_name: str, key: str, data: object, **callbacks: Any) -> None:
    _register_component(script_name)(key=key, data=data, width="content", **callbacks)


def set_cookie(name: str, value: str, days: int | None = None) -> None:
    """Set a cookie, which the server receives from the next page load on.

    With `days=None` it is a session cookie.
    """
    lifetime = f"; max-age={days * 86_400}" if days else ""
    # SameSite=Lax: under Strict, a cross-site link would look like a first visit and overwrite it.
    mount_component("cookie", f"unseen-{name}", f"{name}={value}; path=/; SameSite=Lax{lifetime}")
