"""The Calculator page: ids, mixture and loss, computed from editable inputs."""

import streamlit as st

from ptrgen.course.calculator_inputs import DEFAULT_INPUTS
from ptrgen.course.calculator_payload import build_calculator_payload
from ptrgen.ui import input_bar, player, session, sharing, shell


def on_fields_change() -> None:
    if field_values := st.session_state.calculator.fields:
        session.set_page_state(calculator=DEFAULT_INPUTS.encode_edits(field_values))


with shell.page_context("calculator"):
    with st.container(horizontal=True, vertical_alignment="center"):
        input_bar.render_page_title(
            "Can you work it out by hand?", "Change any box, and check your answer."
        )
        with st.container(width="content"):
            sharing.render_share_menu(session.get_view, None)
    inputs = DEFAULT_INPUTS.apply_link_params(session.get_page_state().calculator)
    data = build_calculator_payload(inputs).model_dump(mode="json")
    player.mount_entry_point(
        "mountCalculator", "calculator", data, on_fields_change=on_fields_change
    )
