"""The choice of training runs whose curves are drawn."""

from collections.abc import Sequence

import streamlit as st

from ptrgen.ui import session


def render_run_selector(run_ids: Sequence[str], default_ids: Sequence[str]) -> list[str]:
    """Return the selected `run_ids`. Until some are selected, they are `default_ids`."""
    selected = [run_id for run_id in run_ids if run_id in (session.get_page_state().runs or ())]
    selected = selected or list(default_ids)
    if len(run_ids) > 1:
        st.session_state.runs = selected
        st.multiselect(
            "Runs on the charts",
            run_ids,
            key="runs",
            on_change=lambda: session.set_page_state(runs=tuple(st.session_state.runs)),
        )
    return selected


def add_to_selection(run_id: str) -> None:
    """Draw a run that has been started or resumed. The default selection already includes it."""
    if selected := session.get_page_state().runs:
        session.set_page_state(runs=tuple(dict.fromkeys([*selected, run_id])))
