"""The Switch page's p_gen statistics, which test the claim about function words and names."""

import streamlit as st

from ptrgen.analysis import switch_survey
from ptrgen.analysis.inspection import select_bundled_pairs, select_survey_pairs
from ptrgen.api import Model
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import escaped_text, figures, session
from ptrgen.viz.charts.p_gen_distribution import plot_p_gen_by_class, plot_p_gen_by_frequency

_DECODING_MODES = {"free": "running free", "fed": "teacher forcing"}


def can_run_survey(cached_model: CachedModel) -> bool:
    return cached_model.bundled or cached_model.get_or_compute(_can_read_bundled_texts)


def render_p_gen_statistics(cached_model: CachedModel) -> None:
    escaped_text.render_heading(
        "Is the textbook right?",
        f"It says that function words get p_gen above "
        f"{switch_survey.FUNCTION_WORD_P_GEN_THRESHOLD}, "
        f"and names below {switch_survey.NAME_P_GEN_THRESHOLD}: the grey areas.",
    )
    run = st.segmented_control(
        "Run",
        list(_DECODING_MODES),
        required=True,
        format_func=lambda name: _DECODING_MODES[name].capitalize(),
        label_visibility="collapsed",
        **session.bind_page_state("survey"),
    )
    all_samples = cached_model.get_or_compute(switch_survey.run_switch_survey)
    samples = [sample for sample in all_samples if sample.run == _DECODING_MODES[run]]
    if not samples:
        escaped_text.render_paragraph(
            "This model writes no words for the sentences that this is measured on."
        )
        return
    escaped_text.render_paragraph(" ".join(switch_survey.summarize_survey(samples)))
    class_column, frequency_column = st.columns(2, gap="large")
    with class_column:
        figures.render_altair_chart(plot_p_gen_by_class(samples), "p_gen-by-class")
    with frequency_column:
        if all(sample.examples is not None for sample in samples):
            figures.render_altair_chart(plot_p_gen_by_frequency(samples), "p_gen-by-frequency")
        else:
            escaped_text.render_paragraph(
                "This model's file does not record how frequent its words are."
            )
    pair_count = len(select_survey_pairs(cached_model.model.engine))
    note = (
        f"This is {cached_model.id} on {pair_count} texts and references "
        "that a language model wrote for this app. "
        "Each dot is a word, and each line is a median. Function words come from a "
        "fixed list, and a name is a word that is capitalised inside a sentence. Unknown words "
        "have to be copied, and the commonest words are easy to generate. For the words between "
        "those two, the model has a choice."
    )
    if weight := cached_model.model.card.training.get("generator_weight"):
        note += (
            f" Its last run added {weight} times the generator's own cross-entropy, which "
            "makes the generator better and so raises p_gen. The switch itself had no labels."
        )
    escaped_text.render_note(note)


def _can_read_bundled_texts(model: Model) -> bool:
    return bool(select_bundled_pairs(model.engine))
