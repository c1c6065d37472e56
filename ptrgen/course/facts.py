"""The named values (facts) of a run or of the calculator that a lesson can refer to."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from ptrgen.analysis.attention_heads import compute_copy_scores, get_induction_scores
from ptrgen.analysis.output_diff import find_first_divergence
from ptrgen.analysis.repetition import find_repeated_positions
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import format_head_name
from ptrgen.core.trace import OCCLUSION, Step, Trace
from ptrgen.course.expressions import FactResolver, Share, Value
from ptrgen.course.parser import format_unknown_name_error
from ptrgen.server.cached_model import CachedModel
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.viz.player.trace_set import TraceSet

if TYPE_CHECKING:
    from ptrgen.analysis.switch_survey import SwitchSample
    from ptrgen.course.calculator import CalculatorResult, WordResult

_POINTER_HEAD_THRESHOLD = 0.3  # a head above this copy score counts as a pointer head


def _to_share(value: float | None) -> Share | None:
    return None if value is None else Share(value)


def _to_loss(value: float | None) -> float:
    return math.inf if value is None else value


def _compute_head_copy_scores(trace: Trace) -> list[float]:
    return list(compute_copy_scores([trace]).scores.values())


def find_top_head(trace: Trace) -> str:
    return format_head_name(compute_copy_scores([trace]).rank_heads()[0])


def _find_best_induction_head(trace: Trace) -> tuple[str, float]:
    if (induction := get_induction_scores(trace)) is None:
        raise InputError(f"The run of {trace.model} has no induction scores.")
    head = induction.rank_heads()[0]
    return format_head_name(head), induction.scores[head]


def _get_top_head_target(trace: Trace, step: int) -> str:
    start, end = trace.source_spans[trace.get_peak_position(step, find_top_head(trace))]
    return trace.typed_text[start:end].strip()


def _find_strongest_line(step: Step) -> int | None:
    shares = step.part_reliance
    return shares.index(max(shares)) + 1 if shares else None


def _find_largest_occlusion_drop(trace: Trace, step: int) -> tuple[float, str]:
    """Return the largest occlusion probability drop at `step` and the source text causing it."""
    drops = trace.map(OCCLUSION)[step]
    spans = [
        span for span, drop in zip(trace.source_spans, drops, strict=True) if drop == max(drops)
    ]
    return max(drops), trace.typed_text[spans[0][0] : spans[-1][1]]


def _get_encoder_id(run: Trace, step: int) -> int | None:
    """Return the encoder input id of the token at `step`, or None if it is not in the source."""
    trace = run.full
    return dict(zip(trace.source_ids, trace.encoder_ids, strict=True)).get(trace.steps[step].id)


_WORD_FACTS: dict[str, Callable[[Step | WordResult], Value | None]] = {
    "id": lambda word: word.id,
    "p_vocab": lambda word: word.p_vocab,
    "p_pointer": lambda word: word.p_pointer,
    "generated": lambda word: word.generated,
    "copied": lambda word: word.copied,
    "probability": lambda word: word.probability,
    "copy_share": lambda word: _to_share(word.copy_share),
    "loss": lambda word: _to_loss(word.loss),
    "push": lambda word: word.switch_push,
}
STEP_FACTS: dict[str, Callable[[Step], Value | None]] = {
    **_WORD_FACTS,
    "word": lambda step: step.text,
    "kind": lambda step: TARGET_KIND_LABELS[step.kind],
    "p_gen": lambda step: step.p_gen,
    "p_copy": lambda step: step.p_copy,
    "top_attention": lambda step: max(step.attention),
    "coverage_loss": lambda step: step.coverage_loss,
    "reliance": lambda step: _to_share(step.reliance),
    "depends_on_line": _find_strongest_line,
    "line_reliance": lambda step: _to_share(max(step.part_reliance, default=None)),
    "logit": lambda step: step.switch_logit,
    "context_term": lambda step: step.switch_terms.get("context"),
    "state_term": lambda step: step.switch_terms.get("state"),
    "input_term": lambda step: step.switch_terms.get("input"),
    "bias_term": lambda step: step.switch_terms.get("bias"),
}
RUN_FACTS: dict[str, Callable[[Trace], Value | None]] = {
    "output": lambda trace: trace.text,
    "ends": lambda trace: "no" if trace.cut_off else "yes",
    "vocab_size": lambda trace: trace.vocab_size,
    "unk_id": lambda trace: trace.unk_id,
    "unknown_words": lambda trace: len(trace.oov_words),
    "new_words": lambda trace: sum(step.kind == "vocab_only" for step in trace.words),
    "repeats": lambda trace: len(
        find_repeated_positions([step.token for step in trace.words], trace.unit)
    ),
    "overlap": lambda trace: trace.overlap,
    "mean_loss": lambda trace: _to_loss(trace.loss),
    "misses": lambda trace: trace.misses,
    "source_tokens": lambda trace: len(trace.source),
    "heads": lambda trace: len(trace.heads),
    "pointer_heads": lambda trace: sum(
        score > _POINTER_HEAD_THRESHOLD for score in _compute_head_copy_scores(trace)
    ),
    "heads_off": lambda trace: len(trace.what_if.heads_off),
    "top_head": find_top_head,
    "best_induction_head": lambda trace: _find_best_induction_head(trace)[0],
    "best_induction_score": lambda trace: _find_best_induction_head(trace)[1],
    "best_copy_score": lambda trace: max(_compute_head_copy_scores(trace)),
}
STEP_IN_TRACE_FACTS: dict[str, Callable[[Trace, int], Value | None]] = {
    "looks_at": lambda trace, step: trace.source_text[trace.get_peak_position(step)],
    "position": lambda trace, step: trace.get_peak_position(step) + 1,
    "top_head_looks_at": _get_top_head_target,
    "depends_on": lambda trace, step: _find_largest_occlusion_drop(trace, step)[1],
    "fall": lambda trace, step: _find_largest_occlusion_drop(trace, step)[0],
    "previous": lambda trace, step: trace.steps[step - 1].text if step else "<sos>",
    "read_as": _get_encoder_id,
}
SURVEY_FACTS: dict[str, Callable[[Sequence[SwitchSample]], Value | None]] = {
    "words": len,
    "new_share": lambda samples: Share(fmean(not sample.in_source for sample in samples)),
    "unknown_share": lambda samples: Share(fmean(sample.examples == 0 for sample in samples)),
    "p_gen": lambda samples: fmean(sample.p_gen for sample in samples),
}
# Validation scores stored in a bundled model's card.
SCORE_FACTS: dict[str, Callable[[Mapping[str, float | None]], Value | None]] = {
    "rouge1": lambda scores: scores.get("rouge1"),
    "rouge2": lambda scores: scores.get("rouge2"),
    "baseline_rouge1": lambda scores: scores.get("baseline_rouge1"),
    "with_unk": lambda scores: _to_share(scores.get("unk_rate")),
    "repeated_trigrams": lambda scores: _to_share(scores.get("repeated_3")),
    "new_trigrams": lambda scores: _to_share(scores.get("new_3")),
    "reference_new_trigrams": lambda scores: _to_share(scores.get("reference_new_3")),
    "p_gen_fed": lambda scores: scores.get("p_gen_fed"),
    "p_gen_free": lambda scores: scores.get("p_gen_free"),
}
CALCULATOR_FACTS: dict[str, Callable[[CalculatorResult], Value | None]] = {
    "vocab_size": lambda result: result.vocab_size,
    "unknown_words": lambda result: len(result.words) - result.vocab_size,
    "p_gen": lambda result: result.p_gen,
    "total": lambda result: sum(word.probability for word in result.words),
    "mean_loss": lambda result: result.mean_loss,
}


def find_step(trace: Trace, word: str) -> int:
    """Return the index of the first step whose text equals `word`, ignoring case."""
    spellings = [step.text.casefold() for step in trace.steps]
    if word.casefold() not in spellings:
        raise InputError(f"No step has the word {word[:30]!r}: the output is “{trace.text[:200]}”.")
    return spellings.index(word.casefold())


def make_run_resolver(
    runs: TraceSet,
    displayed_trace: Trace,
    loss_trace: Trace,
    step: int,
    model: CachedModel,
    models: Mapping[str, CachedModel],
) -> FactResolver:
    """Make the fact resolver of a model card.

    Facts without a run prefix read `displayed_trace`, except `mean_loss` and `misses`, which read
    `loss_trace`: the trace whose losses the card's panels sum.
    """
    traces = {
        "free": runs.free,
        "fed": runs.fed,
        "original": runs.original and runs.original.free,
        "other": runs.other,
        "control": runs.counterpart,
    }

    def resolve_fact(run: str | None, name: str, word: str | None) -> Value:
        if run == "survey":
            from ptrgen.analysis.switch_survey import run_switch_survey  # imports torch

            all_samples = model.get_or_compute(run_switch_survey)
            if not (samples := [s for s in all_samples if s.run == "running free"]):
                raise InputError(
                    "Survey facts require a model with a pointer and non-empty output."
                )
            return _evaluate_fact(SURVEY_FACTS, name, samples)
        if run == "score":
            if (model_id := word or model.id) not in models:
                raise InputError(format_unknown_name_error("model", model_id, models))
            validation = models[model_id].model.card.scores.get("valid.jsonl", {})
            return _evaluate_fact(SCORE_FACTS, name, validation)
        if run not in (None, *traces):
            raise InputError(
                format_unknown_name_error("run", str(run), [*traces, "survey", "score"])
            )
        if (trace := traces[run] if run else displayed_trace) is None:
            required_setting = {"fed": "reference", "other": "compare"}.get(str(run), "what_if")
            raise InputError(f"Facts of the run {run!r} require the setting {required_setting}.")
        if name == "departure":
            divergence_index = (
                None if runs.fed is None else find_first_divergence(runs.free, runs.fed)
            )
            return 0 if divergence_index is None else divergence_index + 1
        if run is None and name in ("mean_loss", "misses"):
            trace = loss_trace
        if name in RUN_FACTS:
            return _evaluate_fact(RUN_FACTS, name, trace)
        if (index := step if word is None else find_step(trace, word)) >= len(trace.steps):
            raise InputError(f"The run has no step {index + 1}; it has {len(trace.steps)}.")
        if name in STEP_IN_TRACE_FACTS:
            return _evaluate_fact(STEP_IN_TRACE_FACTS, name, trace, index)
        other_names = [*RUN_FACTS, *STEP_IN_TRACE_FACTS, "departure"]
        return _evaluate_fact(STEP_FACTS, name, trace.steps[index], other_names=other_names)

    return resolve_fact


def make_calculator_resolver(result: CalculatorResult) -> FactResolver:
    words = {word.word: word for word in result.words}

    def resolve_fact(run: str | None, name: str, word: str | None) -> Value:
        if run is not None:
            raise InputError(f"The calculator has no run {run!r}.")
        if word is None:
            other_names = [f"{word_fact}(WORD)" for word_fact in _WORD_FACTS]
            return _evaluate_fact(CALCULATOR_FACTS, name, result, other_names=other_names)
        if word not in words:
            raise InputError(f"{word[:30]!r} is in neither the vocabulary nor the source.")
        return _evaluate_fact(_WORD_FACTS, name, words[word])

    return resolve_fact


def _evaluate_fact[*Arguments](
    facts: Mapping[str, Callable[[*Arguments], Value | None]],
    name: str,
    *arguments: *Arguments,
    other_names: Sequence[str] = (),
) -> Value:
    if name not in facts:
        raise InputError(format_unknown_name_error("fact", name, [*facts, *other_names]))
    if (value := facts[name](*arguments)) is None:
        raise InputError(f"The fact {name} is undefined for this model and word.")
    return value
