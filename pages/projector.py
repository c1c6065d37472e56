"""The Projector page: an enlarged player that hides each word until it is revealed."""

import streamlit as st

from ptrgen.core.paths import APP_ROOT
from ptrgen.ui import input_bar, player, session, shell

with shell.page_context("projector"):
    with st.container(horizontal=True, vertical_alignment="center", key="projector"):
        input_bar.render_page_title(
            "What will it write next?", "Page Down reveals; Page Up goes back."
        )
        st.page_link(APP_ROOT / "pages" / "step_through.py", label="Leave")
    player.render_player(session.build_screen())
