"""The Compare page: two or more models, on one text or on a data set."""

import streamlit as st

from ptrgen.ui import compare, input_bar, session, shell

SCOPES = {"text": "On this text", "data": "On a data set"}

with shell.page_context("compare"):
    if session.get_page_state().compare_on == "text":
        subtitle = "Models with and without them, on the same text."
        input_bar.render_input_bar(
            "What do the pointer and coverage buy?", subtitle, single_model=False, get_screen=None
        )
    else:
        input_bar.render_page_title(
            "Why is one model worse?", "The first model is compared with each other one."
        )
    with st.container(horizontal=True, key="comparison-controls"):
        scope = st.segmented_control(
            "Compare on",
            list(SCOPES),
            format_func=SCOPES.__getitem__,
            required=True,
            label_visibility="collapsed",
            **session.bind_page_state("compare_on"),
        )
        cached_models = compare.render_model_selector()
    if scope == "text":
        compare.render_text_comparison(cached_models)
    else:
        from ptrgen.ui import dataset_comparison

        dataset_comparison.render_dataset_comparison(cached_models)
