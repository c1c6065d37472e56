"""The Checkpoints page: model upload, inspection, evaluation and training history."""

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.ui import (
    dataset_report,
    escaped_text,
    input_bar,
    model_overview,
    saved_work,
    session,
    shell,
    timeline,
    uploads,
)

SECTIONS = {"model": "Open and inspect", "data": "On a data set", "training": "Through training"}

with shell.page_context("checkpoints"):
    section = session.get_page_state().section
    input_bar.render_input_bar(
        "What is this model, and is it well?",
        "Open a checkpoint, and every page works on it.",
        get_screen=session.build_screen if section == "training" else None,
    )
    st.segmented_control(
        "Section",
        list(SECTIONS),
        format_func=SECTIONS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **session.bind_page_state("section"),
    )
    if section == "model":
        uploads.render_model_uploader()
        try:
            model_overview.render_model_overview(session.get_current_model())
        except InputError as error:  # a model that fails to load must remain deletable
            escaped_text.render_alert(str(error))
        saved_work.render_saved_work()
    elif section == "data":
        dataset_report.render_dataset_report()
    else:
        timeline.render_timeline()
