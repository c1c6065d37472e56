"""The app shell around every page: navigation, styles and error handling."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.core.paths import APP_ROOT, ASSETS_DIRECTORY
from ptrgen.server.pages import MENU
from ptrgen.ui import access, escaped_text, invitation, models, player, session


def run_app() -> None:
    """Render the navigation and run the page that the URL selects."""
    st.set_page_config(page_title="ptrgen", page_icon=ASSETS_DIRECTORY / "icon.svg", layout="wide")
    st.logo(ASSETS_DIRECTORY / "logo.svg", size="large")
    st.html(_load_styles())
    player.send_player_bundle()
    access.authenticate_session()
    invitation.render_invite_button()
    pages = {
        group: [
            st.Page(APP_ROOT / "pages" / f"{name}.py", title=name.replace("_", " ").capitalize())
            for name in names
        ]
        for group, names in MENU.items()
    }
    st.navigation(pages, position="top").run()
    models.preload_default_model()


def is_step_through_link() -> bool:
    """Return whether the root URL's query is a Step through link.

    Existing Step through links use the root URL. The `own` parameter marks the Start page's.
    """
    keys = {"text", "model", "reference", "step", "run", "what_if"}
    return "own" not in st.query_params and not keys.isdisjoint(st.query_params)


@cache
def _load_styles(pattern: str = "*.css") -> str:
    if not (stylesheets := sorted(Path(__file__).with_name("styles").glob(pattern))):
        return ""
    return f"<style>{''.join(stylesheet.read_text('utf-8') for stylesheet in stylesheets)}</style>"


@contextmanager
def page_context(name: str) -> Iterator[None]:
    """Wrap a page script: restore its state, render `InputError` as an alert, and sync the URL."""
    if page_style := _load_styles(f"pages/{name}.css"):
        st.html(page_style)
    try:
        session.enter_page(name)
        yield
    except InputError as error:
        escaped_text.render_alert(str(error))
    session.sync_url("page")
