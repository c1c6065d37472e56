"""Per-token loss, p_gen and copy share of target tokens."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import torch
from jaxtyping import Int
from torch import Tensor
from torch.nn.functional import logsigmoid

from ptrgen.core.errors import InputError
from ptrgen.core.tokens import TargetKind
from ptrgen.inference.engine import Engine
from ptrgen.inference.fast.log_space import LOG_ZERO, compute_target_loss
from ptrgen.inference.incremental_decoder import IncrementalDecoder, StepTensors
from ptrgen.text.codec import EncodedSource


class TokenScore(NamedTuple):
    p_gen: float | None  # None without a pointer
    copy_share: float | None  # `copy_share` and `loss` are None if the probability is 0
    loss: float | None


class ScoredToken(NamedTuple):
    id: int
    kind: TargetKind
    p_gen: float | None
    copy_share: float | None
    loss: float | None
    # The three factors of the mixture, in log space. They are meaningless without a pointer.
    switch_logit: float
    log_p_vocab: float
    log_p_pointer: float


def score_rows(engine: Engine, step: StepTensors, ids: Int[Tensor, " rows"]) -> list[TokenScore]:
    return [TokenScore(*scores[:3]) for scores in _compute_scores(engine, step, ids)]


def score_targets(
    engine: Engine,
    decoder: IncrementalDecoder,
    sources: Sequence[EncodedSource],
    targets: Sequence[tuple[int, Sequence[int]]],
) -> list[list[ScoredToken]]:
    """Score every token of each (source index, target ids) under teacher forcing, in one batch.

    `decoder` has encoded `sources`, and stays at its first step. `targets` are not empty, and are
    sorted by descending length, so that finished rows can be dropped from the end of the batch.
    """
    decoder = copy(decoder)
    decoder.select_rows([source_index for source_index, _ in targets])
    classify_target = engine.codec.oov_handler.classify_target
    scored_targets: list[list[ScoredToken]] = [[] for _ in targets]
    previous_ids = [engine.vocabulary.sos] * len(targets)
    for t in range(len(targets[0][1])):
        ids = [target_ids[t] for _, target_ids in targets if t < len(target_ids)]
        decoder.select_rows(list(range(len(ids))))
        step = decoder.with_logits(decoder.advance(previous_ids[: len(ids)]))
        for row, scores in enumerate(_compute_scores(engine, step, decoder.to_tensor(ids))):
            kind = classify_target(ids[row], sources[targets[row][0]].ids)
            scored_targets[row].append(ScoredToken(ids[row], kind, *scores))
        previous_ids = ids
    return scored_targets


def _compute_scores(
    engine: Engine, step: StepTensors, ids: Int[Tensor, " rows"]
) -> list[tuple[Any, ...]]:
    """Return, for each row, the fields of `ScoredToken` from `p_gen` on."""
    log_generated, log_copied = step.compute_log_shares(ids, engine.vocabulary.unk)
    losses = compute_target_loss(log_generated, log_copied).clamp(min=0)  # rounding can give P > 1
    logit, has_pointer = step.switch_logit, engine.has_pointer
    columns = [logit.sigmoid(), (log_copied - log_generated).sigmoid(), losses]
    columns += [logit, log_generated - logsigmoid(logit), log_copied - logsigmoid(-logit)]
    scores = []
    for p_gen, copy_share, loss, *factors in torch.stack(columns, dim=1).tolist():
        if math.isnan(loss):
            raise InputError(f"{engine.name} produced a NaN loss: its weights are not all finite.")
        share_and_loss = (copy_share, abs(loss)) if loss < -LOG_ZERO / 2 else (None, None)
        scores.append((p_gen if has_pointer else None, *share_and_loss, *factors))
    return scores
