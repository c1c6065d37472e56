"""Builders of the payload data that only one player panel needs."""

import math
from collections.abc import Callable, Container
from itertools import accumulate, pairwise

from ptrgen.analysis import explanations, output_diff, sentences
from ptrgen.analysis.attention_heads import compute_copy_scores, get_induction_scores
from ptrgen.analysis.output_errors import OutputError, classify_output_errors, group_phrases
from ptrgen.analysis.reliance import compute_part_dependence
from ptrgen.core.run_options import format_head_name
from ptrgen.core.tokens import SUBWORD_MARKS
from ptrgen.core.trace import FullTrace, Step, Trace
from ptrgen.data.examples import get_stage_models
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.viz.charts.network_renderer import HEIGHT, NetworkRenderer
from ptrgen.viz.player.schema import Json
from ptrgen.viz.player.trace_set import TraceSet

_VOCABULARY_SIZES = (4, 10, 25, 50, 100, 250, 500, 1000, 2000, 4000, 8000, 16000, 32000)
_SIGMOID_LOGIT_LIMIT = 10
_FEATURE_LABELS = (
    ("Without a pointer", "With a pointer"),
    ("With whole words", "With subwords"),
    ("Without coverage", "With coverage"),
)


def _map_over_runs(build: Callable[[Trace], object]) -> Callable[[TraceSet], Json]:
    """Convert a function of one trace into a function of `TraceSet`, keyed by run name."""
    return lambda runs: {name: build(trace) for name, trace in runs.to_dict().items()}


def _serialize_steps(trace: Trace, marked: set[int]) -> list[Json]:
    return [
        {
            "text": explanations.format_token(trace, step.text),
            "probability": step.probability,
            "marked": t in marked,
        }
        for t, step in enumerate(trace.steps)
    ]


def _merge_subwords(trace: Trace) -> list[Json]:
    """Return the output as whole words. A word's probability is the product over its subwords."""
    steps = trace.steps
    if trace.tokenizer not in SUBWORD_MARKS:
        return [step.model_dump(include={"token", "text", "probability"}) for step in steps]
    starts = [
        t for t, step in enumerate(steps) if not t or step.space_before or t == len(trace.words)
    ]
    words = []
    for first, end in pairwise([*starts, len(steps)]):
        pieces = (explanations.format_token(trace, step.text) for step in steps[first:end])
        text = trace.get_text_range(first, end).strip() or "".join(pieces)
        probability = math.prod(step.probability or 0 for step in steps[first:end])
        words.append({"token": text, "text": text, "probability": probability})
    return words


def _serialize_diff_line(label: str, words: list[Json], marked: Container[int]) -> Json:
    return {
        "label": label,
        "words": [
            {"text": word["text"], "probability": word["probability"], "marked": i in marked}
            for i, word in enumerate(words)
        ],
    }


def _label_changed_traces(runs: TraceSet, original: Trace) -> dict[str, Trace]:
    """Of a head ablation and its counterpart, the one with lower copy scores is the control."""
    if not runs.counterpart:
        return {"What if": runs.free}
    scores = compute_copy_scores([original]).scores
    own_total, other_total = (
        sum(scores[head] for head in trace.what_if.heads_off)
        for trace in (runs.free, runs.counterpart)
    )
    if own_total < other_total:
        return {"Control": runs.free, "Top heads off": runs.counterpart}
    return {"What if": runs.free, "Control": runs.counterpart}


def build_changes_data(runs: TraceSet) -> Json:
    assert runs.original
    original_words = _merge_subwords(runs.original.free)
    removed_by_line, changed_lines = [], []
    for label, trace in _label_changed_traces(runs, runs.original.free).items():
        words = _merge_subwords(trace)
        removed, added = output_diff.diff_tokens(
            *([word["token"] for word in line] for line in (original_words, words))
        )
        removed_by_line.append(removed)
        changed_lines.append(_serialize_diff_line(label, words, added))
    return {
        "phrases": explanations.describe_changes(runs.free, runs.original.free)
        or ["nothing changes"],
        "original": _serialize_diff_line("Original", original_words, removed_by_line[0]),
        "changed": changed_lines,
        "losses": [
            {"mean": run.fed.loss, "misses": run.fed.misses}
            for run in (runs.original, runs)
            if run.fed
        ],
    }


def build_why_not_data(runs: TraceSet) -> Json:
    def explain_steps(trace: Trace) -> list[str]:
        watched_arguments = runs.watched, runs.watched_tokens
        return [
            explanations.explain_alternative(trace.full, t, *watched_arguments)
            for t in range(len(trace.steps))
        ]

    return {
        "word": runs.watched,
        "answers": _map_over_runs(explain_steps)(runs) if runs.watched else None,
    }


def build_heads_data(runs: TraceSet) -> Json:
    """Return the copy scores of the run without what-ifs, so the head ranking stays stable."""
    original = (runs.original or runs).free
    copy_scores = compute_copy_scores([original])
    induction_scores = get_induction_scores(runs.free) or get_induction_scores(original)
    ablations = sorted(
        (what_if.heads_off for what_if in runs.recorded_what_ifs if what_if.heads_off),
        key=lambda heads: (len(heads), sum(copy_scores.scores[head] for head in heads)),
    )
    return {
        "heads": [
            {
                "head": head,
                "name": format_head_name(head),
                "copy_score": score,
                "induction_score": induction_scores.scores[head] if induction_scores else None,
            }
            for head, score in copy_scores.scores.items()
        ],
        "steps": copy_scores.step_count,
        "can_turn_off": runs.can_disable_heads,
        # Of the ablations of one size, the last has the highest scores; the other is its control.
        "recorded": list({len(heads): heads for heads in ablations}.values()),
    }


@_map_over_runs
def build_dependence_data(trace: Trace) -> Json:
    return {
        "lines": [trace.typed_text[start:end] for start, end in trace.source_parts],
        "parts": [
            {
                "text": trace.get_text_range(part.start, part.end),
                "steps": (part.start, part.end),
                "shares": part.shares,
                "lines": part.parts,
            }
            for part in compute_part_dependence(trace)
        ],
    }


def build_network_data(runs: TraceSet) -> Json:
    """Return each step's diagram as indices into one list of SVG groups, since most repeat."""
    groups: dict[str, int] = {}

    def build_frames(trace: Trace) -> list[list[int]]:
        picture = NetworkRenderer(trace.full)
        return [
            [groups.setdefault(group, len(groups)) for group in picture.render_groups(t)]
            for t in range(len(trace.steps))
        ]

    return {
        "frames": _map_over_runs(build_frames)(runs),
        "groups": list(groups),
        "size": (NetworkRenderer(runs.free.full).width, HEIGHT),
        "parts": _describe_shapes(runs.free.full),
        "stages": [
            {"label": label, "model": model}
            for label, model in get_stage_models(runs.free.model).items()
        ],
    }


def _describe_shapes(trace: FullTrace) -> dict[str, str]:
    """Map each component of this network to a sentence about its output shape."""

    def format_shape(*sizes: int | None) -> str:
        formatted_sizes = [f"{size:,}" for size in sizes if size]
        return (
            f"Shape: {' × '.join(formatted_sizes)}." if len(formatted_sizes) == len(sizes) else ""
        )

    source_length, encoder_dim = len(trace.source), trace.sizes.get("encoder_dim")
    extended_vocab_size = trace.vocab_size + (len(trace.oov_words) if trace.has_pointer else 0)
    shapes = {
        "encoder": format_shape(source_length, encoder_dim),
        "state": format_shape(trace.sizes.get("hidden_dim")),
        "attention": format_shape(source_length),
        "coverage": format_shape(source_length) if trace.has_coverage else None,
        "context": format_shape(encoder_dim),
        "generator": format_shape(trace.vocab_size),
        "pointer": format_shape(extended_vocab_size) if trace.has_pointer else None,
        "p_gen": "It is one number." if trace.has_pointer else None,
        "mixture": format_shape(extended_vocab_size),
    }
    return {part: text for part, text in shapes.items() if text is not None}


def _get_features(trace: Trace) -> tuple[bool, bool, bool]:
    """Return the feature flags in `_FEATURE_LABELS` order: the most relevant to OOV words first."""
    return trace.has_pointer, trace.tokenizer in SUBWORD_MARKS, bool(trace.has_coverage)


def build_versus_data(runs: TraceSet) -> list[Json]:
    """Return two models' outputs, simpler model first, labelled by the first differing feature."""
    assert runs.other
    pair = sorted([runs.other, runs.free], key=_get_features)
    labels = ("One model", "Another")
    for names, first, second in zip(_FEATURE_LABELS, *map(_get_features, pair), strict=True):
        if first != second:
            labels = names
            break
    rows = []
    for trace, label in zip(pair, labels, strict=True):
        kinds = list(map(_classify_word, trace.words, classify_output_errors(trace), strict=True))
        rows.append(
            {
                "model": trace.model,
                "trait": label,
                "phrases": group_phrases(trace, kinds),
                "remark": _describe_colors(kinds, trace.unit),
            }
        )
    return rows


def _classify_word(step: Step, error: OutputError | None) -> str:
    """Return the CSS class of an output word in the `versus` panel."""
    if error == "unknown" or (error == "repeat" and any(map(str.isalnum, step.token))):
        return error
    return "copied" if step.is_copied else "generated"


def _describe_colors(kinds: list[str], unit: str) -> str:
    if "unknown" in kinds:
        sentences_by_kind = {"unknown": f"<unk> stands for a {unit} outside its vocabulary."}
    else:
        sentences_by_kind = {
            "copied": f"Orange {unit}s are copied.",
            "generated": f"Blue {unit}s are generated.",
        }
    sentences_by_kind["repeat"] = f"Red {unit}s are repeated."
    return " ".join(sentence for kind, sentence in sentences_by_kind.items() if kind in kinds)


@_map_over_runs
def build_captions(trace: Trace) -> list[str]:
    return [explanations.summarize_step(trace.full, t) for t in range(len(trace.steps))]


@_map_over_runs
def build_coverage_data(trace: Trace) -> list[list[float]]:
    return [[round(value, 4) for value in step_coverage] for step_coverage in trace.coverage]


def _serialize_range(positions: range | None) -> tuple[int, int] | None:
    return None if positions is None else (positions.start, positions.stop)


@_map_over_runs
def build_sentence_heatmap_data(trace: Trace) -> Json | None:
    """Return the sentence-level heatmap, or None if the source is not an article."""
    if not sentences.is_article(trace):
        return None

    def round_rows(rows: list[list[float]]) -> list[list[float]]:
        return [[round(share, 4) for share in row] for row in rows]

    return {
        "rows": list(map(_serialize_range, sentences.find_output_sentences(trace))),
        "columns": list(map(_serialize_range, sentences.find_source_sentences(trace))),
        "shares": {
            name: round_rows(sentences.aggregate_by_sentence(trace, name))
            for name in trace.map_names
        },
    }


@_map_over_runs
def build_origins_data(trace: Trace) -> list[list[Json]]:
    return [
        [
            {
                "steps": _serialize_range(segment.steps),
                "positions": _serialize_range(segment.positions),
                "jumps": segment.is_jump,
            }
            for segment in segments
        ]
        for segments in sentences.segment_output(trace)
    ]


@_map_over_runs
def build_oov_data(trace: Trace) -> list[Json]:
    ids, first_oov_id = trace.full.source_ids, trace.full.vocab_size
    return [
        {
            "text": trace.source_text[ids.index(word_id)],
            "id": word_id,
            "steps": [t for t, step in enumerate(trace.steps) if step.id == word_id],
        }
        for word_id in range(first_oov_id, first_oov_id + len(trace.oov_words))
    ]


def build_circuit_data(runs: TraceSet) -> Json:
    def build_waterfalls(trace: Trace) -> list[list[tuple[float, float]]]:
        sums = (accumulate(step.switch_terms.values(), initial=0.0) for step in trace.steps)
        return [list(pairwise(running)) for running in sums]

    logits = [x / 4 for x in range(-4 * _SIGMOID_LOGIT_LIMIT, 4 * _SIGMOID_LOGIT_LIMIT + 1)]
    return {
        "waterfalls": _map_over_runs(build_waterfalls)(runs),
        "sigmoid": [(x, 1 / (1 + math.exp(-x))) for x in logits],
    }


@_map_over_runs
def build_journey_data(run: Trace) -> list[Json]:
    """Return each output token's source position, embedded id and next decoder input id."""
    trace, steps = run.full, []
    for step in trace.steps:
        source_positions = [i for i, word_id in enumerate(trace.source_ids) if word_id == step.id]
        position = max(source_positions, key=step.pointer_attention.__getitem__, default=None)
        steps.append(
            {
                "position": position,
                "embedded": None if position is None else trace.encoder_ids[position],
                "fed_back": step.id if step.id < trace.vocab_size else trace.unk_id,
                "stops": step.id == trace.eos_id,
            }
        )
    return steps


def list_vocabulary_sizes(runs: TraceSet) -> list[int]:
    full_size = runs.free.full.vocab_size
    current_size = runs.free.generator_size or full_size
    return sorted(
        {size for size in _VOCABULARY_SIZES if size < full_size} | {current_size, full_size}
    )


def build_costs_data(runs: TraceSet) -> list[Json]:
    """Return each reference token's loss under the generator distribution alone."""
    return [
        {"alone": abs(math.log(step.p_vocab)) if step.p_vocab > 0 else None}
        for step in (runs.fed.full.steps if runs.fed else ())
    ]


def build_totals_data(runs: TraceSet) -> Json:
    steps = runs.fed.steps if runs.fed else ()
    kinds = []
    for kind, name in TARGET_KIND_LABELS.items():
        losses = [step.loss for step in steps if step.kind == kind]
        total = None if None in losses else sum(loss or 0 for loss in losses)
        misses = sum(step.miss for step in steps if step.kind == kind)
        kinds.append(
            {"kind": kind, "name": name, "words": len(losses), "loss": total, "misses": misses}
        )
    return {"kinds": kinds, "coverage": runs.fed.overlap if runs.fed else 0}


def build_departure_data(runs: TraceSet) -> Json:
    assert runs.fed
    step = output_diff.find_first_divergence(runs.free, runs.fed)
    marked = set() if step is None else {step}
    return {
        "step": step,
        "free": _serialize_steps(runs.free, marked),
        "fed": _serialize_steps(runs.fed, marked),
    }
