"""The player's JSON payload. It holds all numbers and text, so the browser only renders."""

import hashlib
import json
from collections.abc import Sequence

from ptrgen.analysis.attention_heads import find_best_copy_head
from ptrgen.analysis.explanations import explain_step, format_token, get_trace_notices
from ptrgen.core.run_options import format_head_name
from ptrgen.core.tokens import SUBWORD_MARKS
from ptrgen.core.trace import ATTENTION, COPY_SHARE_THRESHOLD, AttentionMap, FullTrace, Step, Trace
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.viz.player import sparse_maps
from ptrgen.viz.player.glossary import get_glossary
from ptrgen.viz.player.panels import PANELS, compute_layout
from ptrgen.viz.player.schema import Json, PlayerPayload, TraceStepFields
from ptrgen.viz.player.trace_set import TraceSet

_CHANNEL_ROWS, _FINAL_ROWS = 3, 4
_MAP_DIGITS = 5  # maps are most of the payload
_MAX_UNREAD_CHARACTERS = 3_000  # displayed beyond the truncation point
_OUTPUT_POSITION: Json = {
    "token": "", "text": "output so far", "id": None, "state": [], "unknown": False,
    "role": "output", "gap": " ",
}  # fmt: skip


def build_payload(
    runs: TraceSet,
    panels: Sequence[str],
    list_unavailable: bool = True,
    extra_panels: Sequence[str] = (),
) -> Json:
    """Build the payload for `panels`, in order. Data for `extra_panels` is included too."""
    free_trace, layout = runs.free, compute_layout(runs, panels)
    active_panels = {
        n: PANELS[n]
        for n in [*layout.panels, *extra_panels]
        if PANELS[n].find_unmet_requirement(runs) is None
    }
    unread = (
        free_trace.typed_text[free_trace.source_spans[-1][1] :] if free_trace.unread_tokens else ""
    )
    content = {
        "panels": layout.panels,
        "reasons": layout.reasons,
        "lacking": layout.unavailable if list_unavailable else [],
        "live": runs.live,
        "attention_only": free_trace.attention_only,
        "only_fed": is_teacher_forced(runs, panels),
        "model": free_trace.model,
        "unit": free_trace.unit,
        "has_pieces": free_trace.tokenizer in SUBWORD_MARKS,
        "only_softmax": free_trace.is_plain_transformer,
        "can_reset": runs.live or bool(runs.recorded_what_ifs),
        "maps": free_trace.map_names,
        "is_decoder_only": free_trace.is_decoder_only,
        "has_reliance": free_trace.has_reliance,
        "has_pointer": free_trace.has_pointer,
        "has_coverage": free_trace.has_coverage,
        "vocab_size": free_trace.vocab_size,
        "generator_size": free_trace.generator_size,
        "unk_id": free_trace.unk_id,
        "eos_id": free_trace.eos_id,
        "what_if": free_trace.what_if.model_dump(),
        "search": str(free_trace.search),
        "beam": free_trace.beam,
        "source": _serialize_source(free_trace),
        "unread": unread
        if len(unread) <= _MAX_UNREAD_CHARACTERS
        else f"{unread[:_MAX_UNREAD_CHARACTERS]} …",
        "unread_tokens": free_trace.unread_tokens,
        "runs": {name: _serialize_run(trace) for name, trace in runs.to_dict().items()},
        "details": {
            name: panel.build_data(runs)
            for name, panel in active_panels.items()
            if panel.build_data
        },
    }
    subject = hash_json([content[key] for key in ("model", "source", "what_if", "search")])
    outputs = [(trace.text, trace.loss) for trace in runs.to_dict().values()]
    extras = (
        runs.watched,
        runs.original is None,
        free_trace.map_names,
        (free_trace.has_reliance, bool(free_trace.induction_scores)),
        runs.other and runs.other.text,
    )
    payload_id = hash_json([subject, outputs, layout, extras])
    content |= {"id": payload_id, "subject": subject, "glossary": get_glossary(free_trace)}
    return PlayerPayload.model_validate(content).model_dump()


def is_teacher_forced(runs: TraceSet, panels: Sequence[str]) -> bool:
    """Return whether `panels` can display only the teacher-forced run."""
    is_required = any(PANELS[name].teacher_forced for name in panels)
    return runs.fed is not None and (is_required or runs.free.mode == "reference")


def find_initial_step(trace: Trace) -> int:
    """Return the index of the first step that shows copying, or 0.

    That step writes an out-of-vocabulary word. In a Transformer, it writes a token that relies on
    the source while the best copying head looks at that token.
    """
    map_name = find_initial_map(trace)

    def is_copy_example(index: int, step: Step) -> bool:
        if not trace.is_plain_transformer:
            return step.kind == "source_only"
        attended_token = trace.source[trace.get_peak_position(index, map_name)]
        return (step.reliance or 0) > COPY_SHARE_THRESHOLD and attended_token == step.token

    return next((t for t, step in enumerate(trace.steps) if is_copy_example(t, step)), 0)


def find_initial_map(trace: Trace) -> str:
    """Return the map of a Transformer's best copying head, or else the attention."""
    head = find_best_copy_head(trace) if trace.is_plain_transformer else None
    return format_head_name(head) if head else ATTENTION


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _serialize_source(trace: Trace) -> list[Json]:
    """Serialize each source token with its preceding whitespace: "", a space or a newline."""
    tokens, end, oov_words = [], 0, set(trace.oov_words)
    has_pieces, is_marker = trace.tokenizer in SUBWORD_MARKS, trace.source_marker_mask
    for i, (start, stop) in enumerate(trace.source_spans):
        gap = trace.typed_text[end:start] if i else ""
        if i and start == stop and len(trace.source[i]) > 1:  # separate a special token
            gap = gap or " "
        is_piece = has_pieces and start < stop
        state = trace.encoder_states[i] if trace.encoder_states else ()
        tokens.append(
            {
                "token": trace.source[i],
                "text": trace.typed_text[start:stop]
                if is_piece
                else format_token(trace, trace.source_text[i]),
                "id": trace.source_ids[i] if trace.source_ids else None,
                "state": [round(x, 2) for x in state[:4]],
                "unknown": trace.source[i] in oov_words,
                "role": "sink"
                if i == trace.sink_position
                else "marker"
                if is_marker[i]
                else "text",
                "gap": "\n" if "\n" in gap else " " if gap else "",
            }
        )
        end = stop
    return [*tokens, _OUTPUT_POSITION] if trace.is_decoder_only else tokens


def _serialize_run(trace: Trace) -> Json:
    heads = sparse_maps.sparsify_head_maps(trace)
    dense_maps = {
        name: sparse_maps.get_displayed_rows(trace, name)
        for name in trace.map_names
        if name not in heads.steps[0]
    }
    by_position = zip(*dense_maps[ATTENTION], strict=True)
    return {
        "steps": [
            _serialize_step(trace, t, dense_maps, sparse) for t, sparse in enumerate(heads.steps)
        ],
        "notices": [*get_trace_notices(trace), *heads.notices],
        "loss": trace.loss,
        "misses": trace.misses,
        "overlap": trace.overlap,
        "most_attending_step": [column.index(max(column)) for column in by_position],
    }


def _serialize_step(
    trace: Trace,
    index: int,
    dense_maps: dict[str, list[AttentionMap]],
    sparse: dict[str, list[int]],
) -> Json:
    step = trace.steps[index]
    final = _rank_candidates(step, "probability", _FINAL_ROWS)
    emitted = [i for i, candidate in enumerate(step.candidates) if candidate.id == step.id]
    if not set(emitted) <= set(final):
        final = [*final[: _FINAL_ROWS - 1], *emitted]
    has_pieces, text = trace.tokenizer in SUBWORD_MARKS, format_token(trace, step.text)
    candidates = [
        c.model_copy(update={"text": format_token(trace, c.text)}) if has_pieces else c
        for c in step.candidates
    ]
    return {name: getattr(step, name) for name in TraceStepFields.__annotations__} | {
        "maps": {
            name: [round(w, _MAP_DIGITS) for w in rows[index]] for name, rows in dense_maps.items()
        },
        "sparse": sparse,
        "text": text,
        "piece": text if has_pieces else None,
        "candidates": candidates,
        "peaks": {name: trace.get_peak_position(index, name) for name in dense_maps},
        "unknown": step.kind == "source_only" and not step.miss,
        "own_p_gen": step.predicted_p_gen,
        "switch_was_set": step.is_p_gen_overridden,
        "kind_name": TARGET_KIND_LABELS[step.kind],
        "why": explain_step(trace, index) if isinstance(trace, FullTrace) else "",
        "generator": _rank_candidates(step, "p_vocab", _CHANNEL_ROWS),
        "pointer": _rank_candidates(step, "p_pointer", _CHANNEL_ROWS),
        "final": final,
    }


def _rank_candidates(step: Step, field: str, count: int) -> list[int]:
    """Return the indices of up to `count` candidates with the highest positive `field`."""
    values = [getattr(candidate, field) for candidate in step.candidates]
    order = sorted(range(len(values)), key=lambda i: -values[i])
    return [i for i in order[:count] if values[i] > 0]
