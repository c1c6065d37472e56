"""The `inspect` report: a checkpoint's metadata and health checks."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from ptrgen.analysis import health, protocol_checks
from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.analysis.example_results import EvaluationCase
from ptrgen.analysis.formatting import render_html_table
from ptrgen.analysis.health import HealthCheck
from ptrgen.analysis.sentences import MIN_ARTICLE_TOKENS
from ptrgen.core.trace import Trace
from ptrgen.data.examples import (
    load_abstract_pairs,
    load_article_pairs,
    load_request_pairs,
    load_survey_pairs,
)
from ptrgen.data.pairs import format_count
from ptrgen.inference import tracing
from ptrgen.inference.engine import Engine
from ptrgen.text.tokenizer import CharacterTokenizer, WhitespaceTokenizer
from ptrgen.text.words import WORD_TOKENIZER

_VARIANT_DESCRIPTIONS = {
    "additive": "additive attention, as in the paper",
    "additive-coverage": "additive attention with coverage inside the tanh, as in the paper",
    "bilinear": "bilinear attention",
    "bilinear-coverage": "bilinear attention with a coverage term",
    "tied": "a generator tied to the embeddings",
    "paper": "the paper's decoder, which reads the last context, and its untied linear generator",
}
_WEIGHTS_ONLY_MESSAGE = (
    "its weights alone. The bundled texts do not suit this model, so the checks that need text "
    "were skipped: give it texts of its own with --data, or under On a data set in the app"
)
_BOOLEAN_LABELS = {True: "yes", False: "no", None: "not recorded"}


class Inspection(BaseModel, frozen=True):
    facts: dict[str, str]
    parameters: dict[str, int] = {}  # parameter count per top-level module
    checked_on: str
    health: list[HealthCheck]
    copy_scores: list[list[str]] = []  # table of per-head scores; Transformers only

    @property
    def findings(self) -> list[HealthCheck]:
        return [check for check in self.health if check.finding]

    @property
    def passed(self) -> dict[str, str]:
        """The evidence of each passed check, keyed by its name with a check mark."""
        return {f"✓ {check.name}": check.evidence for check in self.health if not check.finding}

    @property
    def summary(self) -> str:
        return format_count(len(self.findings), "finding") if self.findings else "no findings"

    def _repr_html_(self) -> str:
        title = f"Health: {self.summary}, on {self.checked_on}"
        finding_rows = [(check.finding, check.evidence, check.cause) for check in self.findings]
        if finding_rows:
            finding_rows.insert(0, ("finding", "evidence", "likely cause"))
        tables = [
            render_html_table(finding_rows, header=bool(finding_rows), caption=title),
            render_html_table(self.passed.items(), header=False),
            render_html_table(self.facts.items(), header=False, caption="What it is"),
        ]
        if self.copy_scores:
            tables.append(render_html_table(self.copy_scores))
        return "".join(tables)


def describe_model(engine: Engine, step: int) -> tuple[dict[str, str], dict[str, object]]:
    """Return the model's facts by heading, and the settings of its network."""
    vocabulary = f"{len(engine.vocabulary):,} entries"
    if engine.codec.source_vocabulary.words != engine.vocabulary.words:
        vocabulary += f" to write, {len(engine.codec.source_vocabulary):,} to read"
    settings = getattr(engine.network, "settings", None)
    setting_values = settings.model_dump(mode="json") if isinstance(settings, BaseModel) else {}
    facts = {
        "Kind": f"{engine.origin.architecture} model",
        "Variant": "; ".join(_VARIANT_DESCRIPTIONS[name] for name in engine.origin.variant),
        "Parameters": f"{sum(values.numel() for values in engine.get_parameters().values()):,}",
        "Vocabulary": vocabulary,
        "Tokens": str(engine.tokenizer),
        "Pointer": _BOOLEAN_LABELS[engine.has_pointer],
        "Coverage": _BOOLEAN_LABELS[engine.network.has_coverage],
        "Training step": f"{step:,}" if step else "not recorded",
        "Search": str(engine.search),
    }
    return {name: fact for name, fact in facts.items() if fact}, setting_values


def inspect_model(
    engine: Engine, step: int, cases: Sequence[EvaluationCase] | None = None
) -> Inspection:
    """Inspect a model on `cases`, or on bundled texts if `cases` is None.

    The bundled references are not used, since the model may have been trained for another task.
    """
    facts, settings = describe_model(engine, step)
    facts["Settings"] = ", ".join(f"{k} {v}" for k, v in settings.items()) or "not recorded"
    parameters: Counter[str] = Counter()
    for name, values in engine.get_parameters().items():
        parameters[name.split(".")[0].replace("_", " ")] += values.numel()
    texts = [text for text, _ in cases or select_bundled_pairs(engine)]
    texts = list(dict.fromkeys(texts))[: health.MAX_TEXTS]
    checked_on = f"{len(texts)} {'given' if cases else 'bundled'} texts, with greedy search"
    checks, scores = health.check_weights(engine), []
    # Output checks are meaningless if any weight is NaN or infinite.
    if not any(check.finding for check in checks):
        if engine.origin.is_user_owned:
            checks += protocol_checks.run_protocol_checks(engine)
        checks += health.check_outputs(engine, texts)
        pairs = [case for case in cases or () if case[1]][: health.MAX_PAIRS]
        if reference_checks := health.check_against_references(engine, pairs):
            checks = list({check.name: check for check in checks + reference_checks}.values())
            checked_on += f", and {len(pairs)} with their references and the model's own search"
        scores = _build_copy_score_table(engine, texts)
    return Inspection(
        facts=facts,
        parameters=parameters,
        checked_on=checked_on if texts else _WEIGHTS_ONLY_MESSAGE,
        health=checks,
        copy_scores=scores,
    )


def _build_copy_score_table(engine: Engine, texts: Sequence[str]) -> list[list[str]]:
    if not texts or not engine.capabilities.has_heads:
        return []
    greedy_engine = engine.with_search_settings(beam=1)
    return compute_copy_scores(
        tracing.build_trace(greedy_engine, text) for text in texts
    ).build_table()


def inspect_recording(trace: Trace) -> Inspection:
    facts = {
        "Kind": "attn_vis recording" if trace.attention_only else f"recording of {trace.model}",
        "Source": f"{len(trace.source):,} tokens, with {len(trace.oov_words):,} unknown words",
        "Steps": f"{len(trace.steps):,}",
        "Pointer": _BOOLEAN_LABELS[trace.has_pointer],
        "Coverage": _BOOLEAN_LABELS[trace.has_coverage],
        "Output": trace.text,
    }
    checked_on = "the recorded run. The other checks need the model"
    return Inspection(facts=facts, checked_on=checked_on, health=health.check_recording(trace))


def pretokenize(engine: Engine, text: str) -> str:
    """Split and case a bundled `text` for a model that tokenizes on whitespace only."""
    if not isinstance(engine.tokenizer, WhitespaceTokenizer):
        return text
    spaced = " ".join(WORD_TOKENIZER.split(text))
    return spaced if "The" in engine.codec.source_vocabulary else spaced.lower()


def is_article_model(engine: Engine) -> bool:
    return engine.search.truncate >= MIN_ARTICLE_TOKENS


def select_survey_pairs(engine: Engine) -> list[tuple[str, str]]:
    """Return the bundled pairs that suit `engine`: articles, requests or news sentences."""
    if is_article_model(engine):  # it would loop on single sentences
        return load_article_pairs()
    requests = load_request_pairs()
    function_names = {call.partition("(")[0] for _, call in requests}
    writes_tool_calls = fmean(name in engine.vocabulary for name in function_names) > 0.5
    return requests if writes_tool_calls else load_survey_pairs()


def select_bundled_pairs(engine: Engine) -> list[tuple[str, str]]:
    """Return the bundled data set with the lowest OOV rate, or [] if none fits the model."""
    if engine.tokenizer.unit == CharacterTokenizer.unit:
        return []
    raw_datasets = [select_survey_pairs(engine)]
    if raw_datasets == [load_survey_pairs()]:
        raw_datasets.append(load_abstract_pairs())
    datasets = [
        [(pretokenize(engine, text), pretokenize(engine, reference)) for text, reference in pairs]
        for pairs in raw_datasets
    ]

    def compute_unknown_rate(pairs: list[tuple[str, str]]) -> float:
        ids = [i for text, _ in pairs for i in engine.encode_source(text).encoder_ids]
        return ids.count(engine.codec.source_vocabulary.unk) / len(ids)

    best_dataset = min(datasets, key=compute_unknown_rate)
    return best_dataset if compute_unknown_rate(best_dataset) <= health.MAX_UNKNOWN_RATE else []
