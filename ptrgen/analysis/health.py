"""Health checks for common pointer-generator failures, with evidence and likely causes."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

import torch
from pydantic import BaseModel

from ptrgen.analysis import run_statistics
from ptrgen.analysis.example_results import EvaluationCase, ExampleResult, evaluate_examples
from ptrgen.analysis.repetition import find_repeated_words
from ptrgen.analysis.run_statistics import RunStatistics
from ptrgen.core.run_options import SearchSettings
from ptrgen.core.trace import Trace
from ptrgen.inference.engine import Engine, with_inference_context

MAX_TEXTS = 32  # maximum number of texts used for the checks
MAX_PAIRS = 100  # and for the checks against references
MAX_UNKNOWN_RATE = 0.45  # above this OOV rate, the vocabulary does not fit the text
_MIN_STEPS = 8  # smaller samples are too noisy to check
_MIN_TEXTS = 5
_MAX_LENGTH_FACTOR = 1.5  # between the mean lengths of outputs and references, in either direction
_MAX_EXCESS_REPEAT_RATE = 0.1
_REPETITION_CAUSE = (
    "It lacks coverage, has had too little training, or the text is unlike its training data."
)
_EARLY_STOP_CAUSE = (
    "The stop token wins too early: padding was counted in the loss, the stop token has "
    "another id than is given, or it has had too little training."
)
_COLLAPSE_CAUSE = (
    "The decoder ignores the source: it has had too little training, or the encoder is cut off."
)


class HealthCheck(BaseModel, frozen=True):
    name: str
    finding: str | None = None  # None if the check passed
    evidence: str
    cause: str = ""  # likely cause of the finding


def check_outputs(engine: Engine, texts: Sequence[str]) -> list[HealthCheck]:
    return _check_runs(run_statistics.collect_from_model(engine, texts)) if texts else []


def check_recording(trace: Trace) -> list[HealthCheck]:
    return _check_runs([run_statistics.collect_from_trace(trace)])


def _check_runs(runs: list[RunStatistics]) -> list[HealthCheck]:
    """Run the output checks, omitting those with too few samples."""
    checks = (
        _check_vocabulary,
        _check_switch,
        _check_attention,
        _check_repetition,
        _check_unk_rate,
        _check_output_length,
        _check_output_diversity,
    )
    return [result for check in checks if (result := check(runs))]


def build_check(
    name: str, evidence: str, has_failed: bool, finding: str, cause: str
) -> HealthCheck:
    if has_failed:
        return HealthCheck(name=name, evidence=evidence, finding=finding, cause=cause)
    return HealthCheck(name=name, evidence=evidence)


@with_inference_context
def check_weights(engine: Engine) -> list[HealthCheck]:
    if not (parameters := engine.get_parameters()):
        return []
    non_finite_counts = {
        name: int((~values.isfinite()).sum()) for name, values in parameters.items()
    }
    non_finite_names = [name for name, count in non_finite_counts.items() if count]
    evidence = f"{sum(non_finite_counts.values()):,} weights are NaN or infinite"
    evidence += f", in {', '.join(non_finite_names)}." if non_finite_names else "."
    cause = (
        "Training diverged, most often through the log of a zero probability, a learning rate "
        "that is too high, or half precision. Go back to an earlier checkpoint."
    )
    return [
        build_check(
            "Weights", evidence, bool(non_finite_names), "Some weights are not finite", cause
        )
    ]


def _compute_unknown_rate(runs: list[RunStatistics]) -> float:
    return sum(run.source_unk_count for run in runs) / sum(len(run.source) for run in runs)


def _check_vocabulary(runs: list[RunStatistics]) -> HealthCheck | None:
    if sum(len(run.source) for run in runs) < _MIN_STEPS:
        return None
    unknown_rate = _compute_unknown_rate(runs)
    cause = (
        "The text is in another language, case or tokenization than the training data, or the "
        "vocabulary is the wrong one or very small. Other findings may follow from this."
    )
    evidence = f"{unknown_rate:.0%} of the source tokens are unknown to it."
    return build_check(
        "Vocabulary",
        evidence,
        unknown_rate > MAX_UNKNOWN_RATE,
        "The vocabulary does not fit the text",
        cause,
    )


def _check_switch(runs: list[RunStatistics]) -> HealthCheck | None:
    p_gens = [p_gen for run in runs for p_gen in run.p_gens]
    if len(p_gens) < _MIN_STEPS:
        return None
    low_rate = fmean(p_gen < 0.05 for p_gen in p_gens)
    high_rate = fmean(p_gen > 0.95 for p_gen in p_gens)
    evidence = (
        f"p_gen is below 0.05 at {low_rate:.0%} of {len(p_gens):,} steps, "
        f"and above 0.95 at {high_rate:.0%}."
    )
    if low_rate > high_rate:
        finding = "The switch is stuck at copying"
        cause = "The generator gets no gradient, or the gate's sign is reversed."
    else:
        finding = "The switch is stuck at generating"
        cause = (
            "Copying never paid in training, because targets had no temporary ids or the "
            "vocabulary held every word. Or the gate's sign is reversed."
        )
    return build_check("Switch", evidence, max(low_rate, high_rate) >= 0.98, finding, cause)


def _check_attention(runs: list[RunStatistics]) -> HealthCheck | None:
    maps = [run.attention for run in runs if run.attention.size(1) > 3 and len(run.attention) > 1]
    if sum(map(len, maps)) < _MIN_STEPS or runs[0].is_decoder_only:
        return None
    relative_entropy = (
        torch.cat(
            [torch.special.entr(weights).sum(1) / math.log(weights.size(1)) for weights in maps]
        )
        .mean()
        .item()
    )
    mean_shift = torch.cat([weights.diff(dim=0).abs().sum(1) / 2 for weights in maps]).mean().item()
    evidence = (
        f"Its entropy is {relative_entropy:.0%} of that of uniform attention. "
        f"From one step to the next, {mean_shift:.0%} of the weight moves."
    )
    if relative_entropy > 0.95:
        cause = "It has had too little training, or its scores are scaled to nearly nothing."
        return build_check("Attention", evidence, True, "Attention is flat", cause)
    cause = "The decoder's state does not reach the scores, or the decoder has saturated."
    return build_check("Attention", evidence, mean_shift < 0.05, "Attention is frozen", cause)


def _check_repetition(runs: list[RunStatistics]) -> HealthCheck | None:
    if (token_count := sum(len(run.output) for run in runs)) < _MIN_STEPS:
        return None
    repeat_rate = sum(len(find_repeated_words(run.output, run.unit)) for run in runs) / token_count
    evidence = f"{repeat_rate:.0%} of its {token_count:,} output {runs[0].unit}s are repeats."
    has_failed = repeat_rate > 0.25
    return build_check("Repetition", evidence, has_failed, "It repeats itself", _REPETITION_CAUSE)


def _check_unk_rate(runs: list[RunStatistics]) -> HealthCheck | None:
    if not (token_count := sum(len(run.output) for run in runs)):
        return None
    unk_rate = sum(run.output_unk_count for run in runs) / token_count
    # Without a pointer, <unk> is the correct output for an OOV token. The factor 2 allows for
    # outputs containing more names than sources do.
    expected_rate = 0 if any(run.p_gens for run in runs) else 2 * _compute_unknown_rate(runs)
    cause = (
        "Unknown words are not being copied: the switch favours the generator, targets were "
        "trained as <unk> and not by temporary id, or it has had too little training."
    )
    evidence = f"{unk_rate:.0%} of its output {runs[0].unit}s are <unk>."
    return build_check(
        "Unknown words", evidence, unk_rate > max(0.1, expected_rate), "It writes many <unk>", cause
    )


def _check_output_length(runs: list[RunStatistics]) -> HealthCheck | None:
    source_length = median(len(run.source) for run in runs)
    output_length = median(len(run.output) for run in runs)
    if len(runs) < _MIN_TEXTS or source_length < _MIN_STEPS:
        return None
    evidence = (
        f"The median output has {output_length:g} tokens, and the median source {source_length:g}."
    )
    finding = "Its outputs are very short"
    return build_check("Length", evidence, output_length <= 2, finding, _EARLY_STOP_CAUSE)


def _check_output_diversity(runs: list[RunStatistics]) -> HealthCheck | None:
    if len(runs) < _MIN_TEXTS:
        return None
    ((output, count),) = Counter(" ".join(run.output) for run in runs).most_common(1)
    evidence = f"All {len(runs)} texts get different outputs."
    if count > 1:
        evidence = f"{count} of {len(runs)} texts get the output “{output[:60]}”."
    finding = "It writes the same for every input"
    return build_check("Variety", evidence, count >= len(runs) / 2, finding, _COLLAPSE_CAUSE)


def check_against_references(engine: Engine, cases: Sequence[EvaluationCase]) -> list[HealthCheck]:
    """Compare the outputs of the model's own search with the references of `cases`."""
    if len(cases) < _MIN_TEXTS:
        return []
    results = evaluate_examples(engine, cases)
    return [
        _check_excess_repetition(results),
        _check_length_ratio(results, engine.search),
        _check_collapse(results),
    ]


def _check_excess_repetition(results: Sequence[ExampleResult]) -> HealthCheck:
    token_count = sum(len(result.output.ids) for result in results) or 1
    token_rate = sum(result.excess_repeat_count for result in results) / token_count
    evidence = (
        f"{fmean(result.excess_repeat_count > 0 for result in results):.0%} of its outputs repeat "
        f"more than their references do. Those repeats are {token_rate:.0%} of its tokens."
    )
    has_failed = token_rate > _MAX_EXCESS_REPEAT_RATE
    return build_check("Repetition", evidence, has_failed, "It repeats itself", _REPETITION_CAUSE)


def _check_length_ratio(results: Sequence[ExampleResult], search: SearchSettings) -> HealthCheck:
    output_length = fmean(len(result.output.ids) for result in results)
    reference_length = fmean(result.reference_length for result in results)
    ratio = output_length / reference_length
    cut_off_rate = fmean(result.output.cut_off for result in results)
    evidence = (
        f"Its outputs average {output_length:.1f} tokens, {ratio:.2f} times the references' "
        f"{reference_length:.1f}. {cut_off_rate:.0%} are cut off."
    )
    if ratio < 1:
        cause = f"max_length is {search.max_length}." if cut_off_rate > 0.5 else _EARLY_STOP_CAUSE
    elif search.min_length > reference_length:
        cause = f"min_length is {search.min_length}."
    else:
        cause = "It loops instead of stopping, or its training targets were longer than these."
    finding = f"Its outputs are too {'short' if ratio < 1 else 'long'}"
    has_failed = not 1 / _MAX_LENGTH_FACTOR <= ratio <= _MAX_LENGTH_FACTOR
    return build_check("Length", evidence, has_failed, finding, cause)


def _check_collapse(results: Sequence[ExampleResult]) -> HealthCheck:
    output_count = len({result.output.text for result in results})
    reference_count = len({result.references[0] for result in results})
    evidence = (
        f"It writes {output_count} distinct outputs for {len(results)} texts, which have "
        f"{reference_count} distinct references."
    )
    finding = "Its outputs collapse onto a few"
    has_failed = output_count <= reference_count / 2
    return build_check("Variety", evidence, has_failed, finding, _COLLAPSE_CAUSE)
