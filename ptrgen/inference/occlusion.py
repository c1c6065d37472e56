"""Occlusion: how the output's probabilities change when source positions are hidden."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from ptrgen.core.run_options import WhatIf
from ptrgen.core.step_hook import step_callback
from ptrgen.core.tokens import strip_subword_marks
from ptrgen.core.trace_source import ProgressCallback
from ptrgen.inference.batching import iter_batches
from ptrgen.inference.engine import Engine
from ptrgen.inference.fast.log_space import LOG_ZERO
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from ptrgen.text.codec import EncodedSource


class Occlusion(NamedTuple):
    positions: Sequence[int]  # the source positions to hide
    steps: Sequence[int]  # the output steps to score, in ascending order


def score_occlusions(
    engine: Engine,
    source: EncodedSource,
    ids: list[int],
    occlusions: Sequence[Occlusion],
    what_if: WhatIf,
    on_progress: ProgressCallback,
) -> tuple[Float[Tensor, " steps"], Float[Tensor, "occlusions steps"]]:
    """Return the log probabilities of `ids` with the whole source, and under each occlusion.

    The output is teacher-forced, so only the source differs. A step that an occlusion does not
    score keeps its original value.
    """
    sources = [source, *(_hide_positions(engine, source, o.positions) for o in occlusions)]
    steps = [range(len(ids)), *(o.steps for o in occlusions)]
    changes_steps = what_if.hide or engine.vocabulary.excluded_ids
    if engine.capabilities.scores_in_one_pass and not changes_steps:
        encoder_ids = [variant.encoder_ids for variant in sources]
        rows = engine.extended_network.score_source_variants(encoder_ids, ids, steps)
    else:
        rows = _score_stepwise(engine, sources, ids, steps, what_if)
    table = torch.full((len(sources), len(ids)), torch.nan)
    for completed_count, (row, log_probabilities) in enumerate(rows, 1):
        table[row, list(steps[row])] = torch.tensor(log_probabilities).clamp(min=LOG_ZERO)
        on_progress(completed_count / len(sources))
        step_callback.get()()
    return table[0], torch.where(table.isnan(), table[0], table)[1:]


def compute_occlusion_map(
    engine: Engine,
    source: EncodedSource,
    ids: list[int],
    what_if: WhatIf,
    on_progress: ProgressCallback,
) -> Float[Tensor, "steps source"]:
    """Return the probability drop of each of `ids` when a source word is hidden. A rise gives 0."""
    words = [Occlusion(p, range(len(ids))) for p in _group_positions_by_word(engine, source)]
    original, occluded = score_occlusions(engine, source, ids, words, what_if, on_progress)
    probability_drops = torch.zeros(len(ids), len(source.ids))
    for word, drops in zip(words, original.exp() - occluded.exp(), strict=True):
        probability_drops[:, word.positions] = drops.clamp(0, 1)[:, None]
    return probability_drops


def _score_stepwise(
    engine: Engine,
    sources: Sequence[EncodedSource],
    ids: list[int],
    steps: Sequence[Sequence[int]],
    what_if: WhatIf,
) -> Iterator[tuple[int, list[float]]]:
    vocabulary = engine.vocabulary
    for batch in iter_batches(sources, engine.capabilities.row_memory_factor):
        decoder = IncrementalDecoder(engine, [sources[i] for i in batch], what_if)
        step_count = 1 + max(steps[i][-1] for i in batch)
        targets, columns = decoder.pad_rows([ids[:step_count]] * len(batch)), []
        for t, step in enumerate(decoder.run_teacher_forcing(targets)):
            log_generated, log_copied = step.compute_log_shares(targets[:, t], vocabulary.unk)
            # Only the pointer can write an OOV token, so a hidden one is not scored as <unk>.
            is_oov = ids[t] >= len(vocabulary)
            columns.append(log_copied if is_oov else log_generated.logaddexp(log_copied))
        for i, row in zip(batch, torch.stack(columns, dim=1).tolist(), strict=True):
            yield i, [row[t] for t in steps[i]]


def _group_positions_by_word(engine: Engine, source: EncodedSource) -> list[list[int]]:
    """Return the token positions of each word, joining subwords and excluding markers."""
    tokenized, tokenizer, words = source.tokenized, engine.tokenizer, list[list[int]]()
    for i in source.text_positions:
        start, end = tokenized.spans[i]
        if tokenizer.is_subword and words and tokenized.spans[i - 1][1] == start:
            follows_bare_mark = tokenized.spans[words[-1][0]][0] == start
            piece = strip_subword_marks(tokenized.tokens[i], tokenizer.name).strip()
            is_inner_byte = start == end and bool(piece)
            if (
                follows_bare_mark
                or is_inner_byte
                or tokenized.text[start - 1 : start + 1].isalnum()
            ):
                words[-1].append(i)
                continue
        words.append([i])
    return words


def _hide_positions(
    engine: Engine, source: EncodedSource, positions: Sequence[int]
) -> EncodedSource:
    """Return `source` with `<unk>` at `positions`, for both the encoder and the pointer."""
    ids, encoder_ids = list(source.ids), list(source.encoder_ids)
    for i in positions:
        ids[i], encoder_ids[i] = engine.vocabulary.unk, engine.codec.source_vocabulary.unk
    return source._replace(ids=ids, encoder_ids=encoder_ids)
