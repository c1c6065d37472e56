"""The box at the end of a subject page that shows its challenge."""

from html import escape

import streamlit as st

from ptrgen.analysis.challenges import ChallengeResult
from ptrgen.ui import session


def render_challenge(result: ChallengeResult) -> None:
    """Render `result`. A toast announces a solution, since the box may be out of view."""
    page_name = session.get_page_name()
    if result.is_solved and st.session_state.get("challenge_status") == (page_name, False):
        st.toast("You solved this page's challenge.")
    st.session_state.challenge_status = page_name, result.is_solved
    status = "✓ Solved." if result.is_solved else "Not yet."
    st.html(
        f'<section class="ptrgen-challenge{" solved" if result.is_solved else ""}">'
        f"<h2>Challenge: {escape(result.goal)}</h2>"
        f'<p role="status"><b>{status}</b> {escape(result.message)}</p></section>'
    )
