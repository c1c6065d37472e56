"""A model's architecture, parameter counts, model card and health checks."""

import streamlit as st

from ptrgen.analysis.inspection import Inspection
from ptrgen.api import Model
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import escaped_text, figures


def render_model_overview(cached_model: CachedModel) -> None:
    inspection, card = cached_model.get_or_compute(Model.inspect), cached_model.model.card
    left, right = st.columns(2, gap="large")
    with left:
        escaped_text.render_heading("What it is")
        escaped_text.render_definition_list(inspection.facts)
        if inspection.parameters:
            escaped_text.render_heading("Parameters by part")
            escaped_text.render_bars(inspection.parameters)
    with right:
        render_health_checks(inspection)
        if card.format_facts():
            escaped_text.render_heading("Its card")
            escaped_text.render_definition_list(card.format_facts())


def render_health_checks(inspection: Inspection) -> None:
    escaped_text.render_heading(f"Health: {inspection.summary}", f"on {inspection.checked_on}")
    for check in inspection.findings:
        escaped_text.render_finding(str(check.finding), check.evidence, check.cause)
    escaped_text.render_definition_list(inspection.passed)
    if inspection.copy_scores:
        escaped_text.render_heading("Copy score of each head", "on the same texts")
        figures.render_table(inspection.copy_scores[0], inspection.copy_scores[1:], "copy-scores")
