"""Beam search over a batch of sources. Greedy search is a beam of one."""

import math
from collections.abc import Collection, Sequence

from jaxtyping import Float
from torch import Tensor

from ptrgen.core.errors import InputError
from ptrgen.inference.beam import Beam, Hypothesis
from ptrgen.inference.blocking import find_blocked_ids
from ptrgen.inference.engine import Engine, ScoreProcessor
from ptrgen.inference.incremental_decoder import IncrementalDecoder, StepTensors
from ptrgen.inference.top_k import find_dominant_copies, select_top_k
from ptrgen.text.codec import EncodedSource

# Only a forced token can have probability 0. This floor keeps the log finite, so that its
# continuations can still be ranked.
_EPSILON = 1e-45


def run_beam_search(
    engine: Engine,
    sources: Sequence[EncodedSource],
    decoder: IncrementalDecoder,
    forced: Sequence[int] = (),
) -> list[Beam]:
    """Return one completed beam per source.

    `forced` is a prefix of output ids. It and the recorded search tree require a single source.
    """
    search, vocabulary = engine.search, engine.vocabulary
    beams = [
        engine.origin.create_beam(
            search, vocabulary.stop_ids, [Hypothesis(vocabulary.sos)], len(sources) == 1
        )
        for _ in sources
    ]
    active_beams, candidate_count = beams, 1 if search.beam == 1 else beams[0].candidate_count
    # The hypothesis and beam of each batch row.
    live, row_beams = [beam.live[0] for beam in beams], beams
    processors: dict[Beam, ScoreProcessor] = {}
    if create_processor := engine.origin.create_score_processor:
        for beam, source in zip(beams, sources, strict=True):
            processors[beam] = create_processor(source.encoder_ids, search)
    for step in range(search.max_length):
        settings_forced_id = engine.get_forced_id(step)
        forced_id = forced[step] if step < len(forced) else settings_forced_id
        row_processors = [processors[beam] for beam in row_beams] if processors else []
        next_tokens = _compute_next_tokens(
            engine, decoder, live, forced_id, candidate_count, row_processors
        )
        row_indices: dict[Hypothesis | None, int] = {h: row for row, h in enumerate(live)}
        # Tokens forced by the settings do not affect the score.
        weight = 1 if settings_forced_id is None else 0
        for beam in active_beams:
            extensions = [
                (i, h, position, p, h.log_probability + weight * score, step + 1)
                for h in beam.live
                for i, position, p, score in zip(*next_tokens[row_indices[h]], strict=True)
                if score > -math.inf
            ]
            beam.advance(extensions)
        if not (active_beams := [beam for beam in active_beams if beam.live]):
            break
        live, row_beams = _assign_rows(active_beams, row_beams)
        decoder.select_rows([row_indices[h.parent] for h in live])
    if not all(beam.finished or beam.live or beam.blocked for beam in beams):
        if all(weights.isfinite().all() for weights in engine.get_parameters().values()):
            raise InputError(f"{engine.name} has no token to start with: all are blocked.")
        raise InputError(
            f"{engine.name} produced NaN probabilities: its weights are not all finite."
        )
    return beams


def _assign_rows(
    active_beams: list[Beam], row_beams: list[Beam]
) -> tuple[list[Hypothesis], list[Beam]]:
    """Return the hypothesis and beam of each row for the next step.

    A row stays with its beam where possible, which avoids copying the encoder memory.
    """
    if len(active_beams) == 1:
        return active_beams[0].live, active_beams * len(active_beams[0].live)
    unassigned = {beam: beam.live.copy() for beam in active_beams}
    row_count = sum(map(len, unassigned.values()))
    retained_rows = [
        (unassigned[b].pop(), b) if unassigned.get(b) else None for b in row_beams[:row_count]
    ]
    remaining_rows = iter(
        [(h, beam) for beam, hypotheses in unassigned.items() for h in hypotheses]
    )
    rows = [*(row or next(remaining_rows) for row in retained_rows), *remaining_rows]
    return [h for h, _ in rows], [beam for _, beam in rows]


def _compute_next_tokens(
    engine: Engine,
    decoder: IncrementalDecoder,
    live: list[Hypothesis],
    forced_id: int | None,
    count: int,
    processors: Sequence[ScoreProcessor],
) -> list[tuple[list[int], list[int | None], list[float], list[float]]]:
    """Return the ids, source positions, probabilities and log scores of each row's next tokens."""
    step = decoder.advance([hypothesis.id for hypothesis in live])
    if forced_id is not None:
        final = decoder.with_logits(step).compute_final_distribution(decoder.extended_vocab_size)
        ids, probabilities = [[forced_id]] * len(live), final[:, forced_id, None].tolist()
        scores = [[math.log(p or _EPSILON)] for (p,) in probabilities]
    elif processors:
        logits = decoder.with_logits(step).logits
        top = _process_scores(engine, logits, live, processors).topk(min(count, logits.size(1)))
        ids, scores = top.indices.tolist(), top.values.tolist()
        probabilities = logits.softmax(dim=1).gather(1, top.indices).tolist()
    else:
        blocked = _find_blocked_per_row(engine, live)
        ids, probabilities = _select_next_tokens(decoder, step, blocked, count)
        scores = [[math.log(p) if p > 0 else -math.inf for p in row] for row in probabilities]
    if decoder.has_spelling_variants:
        positions = step.find_source_positions(decoder.pad_rows(ids)).tolist()
    else:
        positions = [[None] * len(ids[0])] * len(live)
    return list(zip(ids, positions, probabilities, scores, strict=True))


def _process_scores(
    engine: Engine,
    logits: Float[Tensor, "rows vocab"],
    live: list[Hypothesis],
    processors: Sequence[ScoreProcessor],
) -> Float[Tensor, "rows vocab"]:
    """Greedy search processes the logits, and beam search the log probabilities."""
    scores = logits.clone() if engine.search.beam == 1 else logits.log_softmax(dim=1)
    for row, blocked_ids in enumerate(_find_blocked_per_row(engine, live)):
        scores[row, list(blocked_ids)] = -math.inf
        scores[row] = processors[row]([node.id for node in live[row].get_path()], scores[row])
    return scores.nan_to_num(nan=-math.inf, neginf=-math.inf)


def _select_next_tokens(
    decoder: IncrementalDecoder, step: StepTensors, blocked: Sequence[Collection[int]], count: int
) -> tuple[list[list[int]], list[list[float]]]:
    """Return the ids and probabilities of each row's best `count` unblocked tokens.

    If `count` is 1, only the id matters, so the probability may be a lower bound.
    """
    dominant_copies = find_dominant_copies(step) if count == 1 else [None] * len(blocked)
    ids = [[copy[0]] if copy else [] for copy in dominant_copies]
    probabilities = [[copy[1]] if copy else [] for copy in dominant_copies]
    undecided_rows = [
        row for row, copy in enumerate(dominant_copies) if not copy or copy[0] in blocked[row]
    ]
    if undecided_rows:
        if len(undecided_rows) < len(dominant_copies):
            step = step.select_rows(decoder.to_tensor(undecided_rows))
        undecided_blocked = [blocked[row] for row in undecided_rows]
        values, top_ids = select_top_k(
            decoder.with_logits(step), decoder.extended_vocab_size, count, undecided_blocked
        )
        for row, row_ids, row_values in zip(
            undecided_rows, top_ids.tolist(), values.tolist(), strict=True
        ):
            ids[row], probabilities[row] = row_ids, row_values
    return ids, probabilities


def _find_blocked_per_row(engine: Engine, live: list[Hypothesis]) -> Sequence[Collection[int]]:
    search, stop_ids, length = engine.search, engine.vocabulary.stop_ids, live[0].length
    if search.no_repeat_ngram:
        return [
            find_blocked_ids([node.id for node in h.get_path()], search, stop_ids) for h in live
        ]
    return [find_blocked_ids([0] * length, search, stop_ids)] * len(live)  # only the length matters
