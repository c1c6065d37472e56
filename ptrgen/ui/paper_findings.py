"""The paper's analyses and scores, beside the same metrics for the compared models."""

from collections.abc import Sequence

import streamlit as st

from ptrgen.analysis import paper_metrics
from ptrgen.analysis.example_results import evaluate_examples, parse_cases
from ptrgen.api import Model
from ptrgen.data.examples import load_article_pairs
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import escaped_text, figures, session
from ptrgen.viz.charts.ngram_shares import MetricsByModel, plot_ngram_shares

_VALIDATION_FILE = "valid.jsonl"
_DATA_SOURCE_LABELS = {
    "validation": "1,000 validation articles",
    "bundled": "The bundled articles, live",
}


def render_paper_findings(cached_models: Sequence[CachedModel]) -> None:
    escaped_text.render_heading(
        "Do the paper's findings hold?", "those of See, Liu and Manning (2017), on these models"
    )
    stored_metrics = {
        cached_model.id: cached_model.model.card.scores.get(_VALIDATION_FILE, {})
        for cached_model in cached_models
    }
    has_stored_metrics = all("repeated_1" in scores for scores in stored_metrics.values())
    data_source = session.get_page_state().findings if has_stored_metrics else "bundled"
    if has_stored_metrics:
        st.segmented_control(
            "Measured on",
            list(_DATA_SOURCE_LABELS),
            format_func=_DATA_SOURCE_LABELS.__getitem__,
            required=True,
            label_visibility="collapsed",
            **session.bind_page_state("findings"),
        )
    metrics_by_model = (
        stored_metrics
        if data_source == "validation"
        else {model.id: model.get_or_compute(_analyze_bundled_articles) for model in cached_models}
    )
    repeated_column, novel_column, p_gen_column = st.columns(3, gap="medium")
    with repeated_column:
        figures.render_altair_chart(
            plot_ngram_shares(metrics_by_model, "repeated", "n-grams that repeat"),
            "repeated-n-grams",
        )
        escaped_text.render_note("The paper finds that coverage removes nearly all repetition.")
    with novel_column:
        figures.render_altair_chart(
            plot_ngram_shares(metrics_by_model, "new", "n-grams that the article lacks"),
            "new-n-grams",
        )
        escaped_text.render_note(
            "The paper finds that a pointer writes far fewer new n-grams than people do."
        )
    with p_gen_column:
        _render_p_gen_table(metrics_by_model)
    if data_source == "bundled":
        escaped_text.render_note(
            f"These {len(load_article_pairs())} articles and their summaries are made up: "
            "a language model wrote them."
        )
    else:
        escaped_text.render_note(
            "These figures were measured on the files that ship, and are stored in their cards."
        )
    if has_stored_metrics:
        _render_rouge_table(cached_models, stored_metrics)


def _analyze_bundled_articles(model: Model) -> dict[str, float | None]:
    return paper_metrics.compute_paper_metrics(
        model.engine, evaluate_examples(model.engine, parse_cases(load_article_pairs()))
    )


def _render_p_gen_table(metrics_by_model: MetricsByModel) -> None:
    rows: list[tuple[str, ...]] = [
        (name, f"{metrics['p_gen_fed']:.2f}", f"{metrics['p_gen_free']:.2f}")
        for name, metrics in metrics_by_model.items()
        if metrics["p_gen_free"] is not None
    ]
    rows.append(("the paper's model", *(f"{value:.2f}" for value in paper_metrics.PAPER_P_GEN)))
    figures.render_table(["mean p_gen", "teacher forcing", "running free"], rows, "mean-p_gen")
    escaped_text.render_note(
        "Under teacher forcing, the reference often needs a word that the article lacks. Running "
        "free, the model keeps to what it can copy."
    )


def _render_rouge_table(
    cached_models: Sequence[CachedModel], stored_metrics: MetricsByModel
) -> None:
    def format_scores(*scores: float | None) -> list[str]:
        return [f"{score:.2f}" for score in scores] or ["–", "–"]

    rows = []
    for cached_model in cached_models:
        engine, model_scores = cached_model.model.engine, stored_metrics[cached_model.id]
        paper_scores = paper_metrics.PAPER_ROUGE.get(
            (engine.has_pointer, engine.network.has_coverage), ()
        )
        rows.append(
            (
                cached_model.id,
                *format_scores(model_scores["rouge1"], model_scores["rouge2"]),
                *format_scores(*paper_scores),
            )
        )
    lead_baseline = format_scores(model_scores["baseline_rouge1"], model_scores["baseline_rouge2"])
    rows.append(
        (
            "the first three sentences",
            *lead_baseline,
            *format_scores(*paper_metrics.PAPER_LEAD3_ROUGE),
        )
    )
    escaped_text.render_heading("Scores, here and in the paper")
    headers = ["system", "ROUGE-1 here", "ROUGE-2 here", "paper's ROUGE-1", "paper's ROUGE-2"]
    figures.render_table(headers, rows, "rouge")
    parameter_count = sum(values.numel() for values in engine.get_parameters().values())
    escaped_text.render_note(
        "These scores and the paper's come from different experiments. "
        f"These models have {parameter_count / 1e6:.1f} million "
        f"parameters and read {engine.search.truncate} tokens. They learnt from 13% of the paper's "
        "training set, had a last stage of training on ROUGE itself, "
        "and are scored on 1,000 articles that also chose their checkpoints. The "
        "paper's have 21.5 million parameters, read 400 tokens, and are scored on its 11,490 test "
        "articles."
    )
