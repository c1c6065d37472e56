"""Runs a model to obtain the traces that one player displays."""

from contextlib import suppress

from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from ptrgen.core.trace import Trace
from ptrgen.core.trace_source import TraceSource
from ptrgen.text.tokenizer import is_blank
from ptrgen.viz.player.trace_set import TraceSet


def build_trace_set(
    model: TraceSource, text: str, reference: str = "", options: RunOptions = DEFAULT_RUN_OPTIONS
) -> TraceSet:
    """Trace `text`, and `reference` if given. With what-ifs, also trace both without them."""
    if recording := model.recording:
        return _select_recorded_traces(model, recording, options)
    if is_blank(text):
        raise InputError("Type a text above and press Enter.")
    runs = TraceSet(model.trace(text, None, options), can_disable_heads=model.can_ablate_heads)
    try:
        if not is_blank(reference):
            runs = runs._replace(fed=model.trace(text, reference, options))
    except InputError as error:
        runs = runs._replace(reference_error=str(error))
    if options.affects_output:
        with suppress(InputError):  # without truncation, the text may exceed the length limit
            original_options = RunOptions(reliance=options.reliance)
            runs = runs._replace(original=build_trace_set(model, text, reference, original_options))
    if options.heads_off and runs.original:
        runs = runs._replace(counterpart=_trace_counterpart(model, runs.original.free, options))
    if options.watch:
        tokens = model.tokenize(options.watch)
        runs = runs._replace(watched=options.watch, watched_tokens=tuple(tokens))
    return runs


def _select_recorded_traces(model: TraceSource, recording: Trace, options: RunOptions) -> TraceSet:
    runs = TraceSet.from_recording(recording)
    runs = runs._replace(recorded_what_ifs=tuple(trace.what_if for trace in model.variants))
    if not (model.variants and options.affects_output):
        return runs
    changed = model.trace(recording.typed_text, None, options)
    counterparts = (
        trace
        for trace in model.variants
        if trace.what_if != changed.what_if
        and len(trace.what_if.heads_off) == len(options.heads_off) > 0
    )
    return runs._replace(free=changed, original=runs, counterpart=next(counterparts, None))


def _trace_counterpart(model: TraceSource, original: Trace, options: RunOptions) -> Trace | None:
    """Ablate as many other heads as `options` does: the lowest-scoring ones, as a control.

    If `options` is itself that control, ablate the highest-scoring ones. Return None if too few
    heads remain.
    """
    scores, ablated = compute_copy_scores([original]), set(options.heads_off)
    is_control = ablated == set(scores.others(len(ablated)))
    remaining = [head for head in scores.rank_heads() if head not in ablated]
    if len(remaining) < len(ablated):
        return None
    heads = remaining[: len(ablated)] if is_control else remaining[-len(ablated) :]
    changes = {
        "heads_off": tuple(sorted(heads)),
        "occlusion": False,
        "reliance": False,
        "induction": False,
    }
    return model.trace(original.typed_text, None, options.model_copy(update=changes))
