"""Trace construction: decode or teacher-force a text, and record every step."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from ptrgen.core.trace import OCCLUSION, VECTOR_PREFIX_LENGTH, BeamNode, FullTrace
from ptrgen.core.trace_source import ProgressCallback, ignore_progress
from ptrgen.inference import what_if as what_ifs
from ptrgen.inference.beam import Beam, Hypothesis
from ptrgen.inference.blocking import find_blocked_ids
from ptrgen.inference.candidates import build_candidates
from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import Distributions, IncrementalDecoder, StepTensors
from ptrgen.inference.induction import get_induction_scores
from ptrgen.inference.occlusion import compute_occlusion_map
from ptrgen.inference.protocol import StateVectors
from ptrgen.inference.reliance import compute_reliance
from ptrgen.inference.scoring import score_rows
from ptrgen.inference.search import run_beam_search
from ptrgen.model.loss import compute_coverage_loss
from ptrgen.text.codec import EncodedSource

Fields = dict[str, Any]  # of a `Trace` or a `Step`, before validation
_History = Sequence[tuple[StepTensors, Mapping[str, Tensor]]]
_MAX_UNROUNDED_WEIGHTS = 1_000_000  # summed over the `other_maps` of all steps


@with_inference_context
def build_trace(
    engine: Engine,
    text: str,
    reference: str | None = None,
    options: RunOptions = DEFAULT_RUN_OPTIONS,
    on_progress: ProgressCallback = ignore_progress,
) -> FullTrace:
    what_if, engine = options.what_if, engine.with_options(options)
    fields: Fields = {"what_if": what_if}
    if options.induction:  # of the unchanged model
        fields["induction_scores"] = [min(s, 1) for s in get_induction_scores(engine).values()]
    engine = what_ifs.apply_head_ablation(what_ifs.restrict_vocabulary(engine, what_if), what_if)
    if reference is not None:  # teacher forcing does not search
        engine = engine.with_search_settings(beam=1, min_length=0, no_repeat_ngram=0)
    source = engine.encode_source(text)
    what_ifs.validate_what_if(what_if, engine, source)

    decoder = IncrementalDecoder(engine, [source], what_if, record_history=engine.search.beam == 1)
    if reference is None:
        forced_ids = what_ifs.encode_forced_prefix(what_if, engine, source)
        (beam,) = run_beam_search(engine, [source], decoder, forced_ids)
        ids = [h.id for h in beam.best.get_path()]
        if engine.search.beam > 1:  # the beam interleaves hypotheses, so rerun the best one alone
            fields |= {"mode": "beam", "beam_tree": _build_beam_tree(engine, source, beam)}
            decoder = IncrementalDecoder(engine, [source], what_if, record_history=True)
    elif what_if.start:
        raise InputError("A reference fixes every token, so `start` must be empty.")
    else:
        tokenized, ids = engine.codec.encode_reference(reference, source)
    steps, vectors = _record_steps(engine, source, decoder, ids, options)
    if reference is not None:
        fields["mode"] = "reference"
        spaces = [False, *(end < start for (_, end), (start, _) in pairwise(tokenized.spans))]
        for step, typed, token, space in zip(
            steps, tokenized.typed, tokenized.tokens, spaces, strict=False
        ):
            is_miss = step["id"] == engine.vocabulary.unk
            step.update(text=typed, token=token, space_before=space, miss=is_miss)
    fields |= _add_attributions(engine, source, steps, options, on_progress)
    notes = [] if reference is not None else list(engine.origin.search_notes)
    if _should_round_maps(decoder.history):
        notes.append("This run is large, so each head's weights are rounded to four decimals.")
    return assemble_trace(engine, source, steps, vectors, notes, **fields)


def build_step_fields(
    engine: Engine,
    source: EncodedSource,
    distributions: Distributions,
    pointer_weights: Float[Tensor, "steps source"],
    ids: Sequence[int],
    options: RunOptions = DEFAULT_RUN_OPTIONS,
) -> list[Fields]:
    """Return each step's token, its probabilities, its `kind` and its `candidates`."""
    watched = (what_ifs.lookup_output_id(word, engine, source) for word in options.watched_words)
    watched_ids = [token_id for token_id in watched if token_id is not None]
    scored_ids = [engine.get_scoring_id(token_id) for token_id in ids]
    blocked = [
        {}
        if t < len(options.start) or engine.get_forced_id(t) is not None
        else find_blocked_ids(scored_ids[:t], engine.search, engine.vocabulary.stop_ids)
        for t in range(len(ids))
    ]
    required_ids = [[token_id, *watched_ids] for token_id in scored_ids]
    candidates_by_step = build_candidates(
        engine, source, distributions, pointer_weights, required_ids, blocked
    )
    return [
        dict(candidates[scored_id])
        | {
            "kind": engine.codec.oov_handler.classify_target(token_id, source.ids),
            "candidates": tuple(candidates.values()),
        }
        for token_id, scored_id, candidates in zip(ids, scored_ids, candidates_by_step, strict=True)
    ]


def assemble_trace(
    engine: Engine,
    source: EncodedSource,
    steps: Sequence[Fields],
    vectors: StateVectors | None = None,
    notes: Sequence[str] = (),
    **fields: Any,
) -> FullTrace:
    """Spell and space a free output, and validate the trace. `fields` override its defaults."""
    tokenizer, vocabulary, text = engine.tokenizer, engine.vocabulary, source.tokenized.text
    texts = [step["text"] for step in steps]
    if fields.get("mode") != "reference":
        texts = engine.codec.respell_output(texts)
        spaces = tokenizer.predict_spacing(texts, source.tokenized)
        for step, step_text, space in zip(steps, texts, spaces, strict=True):
            step.update(text=step_text, space_before=space)
    if vectors:
        encoder_states, states, contexts = (
            v[:, :VECTOR_PREFIX_LENGTH].tolist() for v in vectors[:3]
        )
        fields |= {"encoder_states": encoder_states, "sizes": vectors.sizes}
        for step, state, context in zip(steps, states, contexts, strict=True):
            step.update(state=state, context=context)
    defaults = {
        "model": engine.name,
        "architecture": engine.origin.architecture,
        "variant": engine.origin.variant,
        "tokenizer": tokenizer.name,
        "mode": "greedy",
        "beam": engine.search.beam,
        "search": engine.search,
        "has_pointer": engine.has_pointer,
        "has_coverage": engine.network.has_coverage,
        "vocab_size": len(vocabulary),
        "unk_id": vocabulary.unk,
        "eos_id": vocabulary.eos,
        "typed_text": text.encode(errors="replace").decode(),  # JSON cannot hold lone surrogates
        "unread_tokens": source.unread_tokens,
        "source": source.tokenized.tokens,
        "source_text": source.tokenized.typed,
        "source_spans": source.tokenized.spans,
        "marker_counts": source.marker_counts,
        "is_decoder_only": engine.capabilities.is_decoder_only,
        "source_ids": source.ids,
        "encoder_ids": source.encoder_ids,
        "oov_words": source.oov_words,
        "steps": steps,
        "cut_off": steps[-1]["id"] not in vocabulary.stop_ids,
        "notes": list(filter(None, [*engine.origin.notices, tokenizer.get_notice(text), *notes])),
        "decoded": tokenizer.join(texts) if tokenizer.has_own_decoder else None,
    }
    fields = defaults | fields
    return validate_model(FullTrace, fields, f"{fields['model']} produced an invalid trace: ")


def _record_steps(
    engine: Engine,
    source: EncodedSource,
    decoder: IncrementalDecoder,
    ids: list[int],
    options: RunOptions,
) -> tuple[list[Fields], StateVectors | None]:
    """Return the fields of each step. `decoder` is either unused or has just decoded `ids`."""
    scored_ids = [engine.get_scoring_id(token_id) for token_id in ids]
    for previous_id in [engine.vocabulary.sos, *scored_ids][len(decoder.history) : len(ids)]:
        decoder.advance([previous_id])
    history = decoder.history[: len(ids)]
    tensors = decoder.with_logits(StepTensors.concatenate([step for step, _ in history]))
    scores = score_rows(engine, tensors, decoder.to_tensor(scored_ids))
    attention, copy_attention = tensors.log_attention.exp(), tensors.log_copy_attention.exp()
    if options.hide and (attention + tensors.pointer_weights)[:, list(options.hide)].max() > 1e-3:
        raise InputError(f"{engine.name} cannot hide a position: its step ignores `visible`.")
    distributions = tensors.compute_distributions(decoder.extended_vocab_size)
    steps = build_step_fields(engine, source, distributions, copy_attention, ids, options)
    coverage_losses, terms = (
        compute_coverage_loss(attention).tolist(),
        tensors.switch_terms.tolist(),
    )
    has_copy_attention = history[0][0].log_copy_attention is not history[0][0].log_attention
    for t, other_maps in enumerate(_convert_maps_to_lists(history)):
        steps[t] |= scores[t]._asdict() | {
            "switch_terms": dict(zip(engine.network.switch_term_names, terms[t], strict=True)),
            "attention": attention[t].tolist(),
            "copy_attention": copy_attention[t].tolist() if has_copy_attention else None,
            "other_maps": other_maps,
            "coverage_loss": coverage_losses[t],
        }
    if engine.capabilities.has_state_vectors:
        return steps, engine.extended_network.get_state_vectors(decoder.memory, tensors.features)
    return steps, None


def _add_attributions(
    engine: Engine,
    source: EncodedSource,
    steps: list[Fields],
    options: RunOptions,
    on_progress: ProgressCallback,
) -> Fields:
    """Add occlusion and reliance to `steps` if `options` asks. Return the trace's new fields."""
    ids, what_if = [step["id"] for step in steps], options.what_if

    def scale_progress(task_index: int) -> ProgressCallback:
        task_count = options.occlusion + options.reliance
        return lambda fraction: on_progress((task_index + fraction) / task_count)

    if options.occlusion:
        probability_drops = compute_occlusion_map(engine, source, ids, what_if, scale_progress(0))
        for step, row in zip(steps, probability_drops.tolist(), strict=True):
            step["other_maps"] = {OCCLUSION: row} | step["other_maps"]
    if not options.reliance:
        return {}
    tokens, report_progress = [step["token"] for step in steps], scale_progress(options.occlusion)
    reliance = compute_reliance(engine, source, ids, tokens, what_if, report_progress)
    for t, step in enumerate(steps):
        step.update(reliance=reliance.by_step[t], part_reliance=reliance.by_step_and_part[t])
    return {"source_parts": reliance.parts}


def _should_round_maps(history: _History) -> bool:
    step, maps = history[0]
    return len(history) * len(maps) * step.source_ids.size(1) > _MAX_UNROUNDED_WEIGHTS


def _convert_maps_to_lists(history: _History) -> list[dict[str, list[float]]]:
    """Return each step's `other_maps`. Rounded weights share float objects to save memory."""
    if not (names := list(history[0][1])):
        return [{} for _ in history]
    table = torch.stack([torch.cat([maps[name] for name in names]) for _, maps in history]).cpu()
    if _should_round_maps(history):
        rounded_values = (np.arange(10_001) / 10_000).astype(object)
        rows = rounded_values[
            (table.nan_to_num().clamp(0, 1) * 10_000).round().int().numpy()
        ].tolist()
    else:
        rows = table.tolist()
    return [dict(zip(names, step, strict=True)) for step in rows]


def _build_beam_tree(engine: Engine, source: EncodedSource, beam: Beam) -> list[BeamNode]:
    node_indices: dict[Hypothesis | None, int] = {
        h: i for i, (h, _) in enumerate(beam.expanded_hypotheses)
    }
    outcomes: dict[Hypothesis, Literal["ended", "cut_off", "won"]] = dict.fromkeys(
        beam.finished, "ended"
    )
    outcomes.update(dict.fromkeys(beam.live + beam.blocked, "cut_off"))
    outcomes[beam.best] = "won"
    return [
        BeamNode(
            step=h.length - 1,
            parent=node_indices.get(h.parent),
            text=engine.codec.decode_token(h.id, source, h.position, h.length == 1)[1],
            probability=h.probability,
            log_probability=h.log_probability,
            fate=outcomes.get(h, "kept") if was_kept else "dropped",
        )
        for h, was_kept in beam.expanded_hypotheses
    ]
