"""Batched decoding and scoring, with sources grouped by length into bounded batches."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import batched
from typing import NamedTuple

from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from ptrgen.inference.scoring import ScoredToken, score_targets
from ptrgen.inference.search import run_beam_search
from ptrgen.text.codec import EncodedSource

_MAX_BATCH_ROWS = 256
_MAX_BATCH_TOKENS = 32_000

_Targets = Sequence[Sequence[int]]  # the token ids of each target of one source


class DecodedOutput(NamedTuple):
    text: str
    tokens: list[str]  # `tokens` and `ids` exclude the stop token
    ids: list[int]
    cut_off: bool


class ScoredExample(NamedTuple):
    output: DecodedOutput
    output_tokens: list[ScoredToken]
    reference_tokens: list[list[ScoredToken]]


def iter_batches(sources: Sequence[EncodedSource], rows_per_source: int) -> Iterator[list[int]]:
    """Yield batches of indices into `sources`, longest source first."""
    order = sorted(range(len(sources)), key=lambda i: -len(sources[i].ids))
    start = 0
    while start < len(order):
        end = start + _get_batch_size(sources[order[start]], rows_per_source)
        yield order[start:end]
        start = end


@with_inference_context
def decode_sources(engine: Engine, sources: Sequence[EncodedSource]) -> list[DecodedOutput]:
    outputs: dict[int, DecodedOutput] = {}
    for indices, batch, decoder in _iter_encoded_batches(engine, sources, engine.search.beam):
        outputs.update(zip(indices, _decode_batch(engine, decoder, batch), strict=True))
    return [outputs[i] for i in range(len(sources))]


@with_inference_context
def score_target_tokens(
    engine: Engine, sources: Sequence[EncodedSource], targets: Sequence[Sequence[int]]
) -> list[list[ScoredToken]]:
    """Score every token of every target under teacher forcing."""
    scored_targets: dict[int, list[list[ScoredToken]]] = {}
    for indices, batch, decoder in _iter_encoded_batches(engine, sources, 1):
        scores = _score_batch(engine, decoder, batch, [[targets[i]] for i in indices])
        scored_targets.update(zip(indices, scores, strict=True))
    return [scored_targets[i][0] for i in range(len(sources))]


@with_inference_context
def decode_and_score(
    engine: Engine, sources: Sequence[EncodedSource], references: Sequence[_Targets]
) -> list[ScoredExample]:
    """Decode each source, and score its output and references, running the encoder only once."""
    examples = {}
    for indices, batch, decoder in _iter_encoded_batches(engine, sources, engine.search.beam):
        outputs = _decode_batch(engine, copy(decoder), batch)
        targets = [[output.ids, *references[i]] for i, output in zip(indices, outputs, strict=True)]
        scores = _score_batch(engine, decoder, batch, targets)
        for i, output, (output_tokens, *others) in zip(indices, outputs, scores, strict=True):
            examples[i] = ScoredExample(output, output_tokens, others)
    return [examples[i] for i in range(len(sources))]


def _get_batch_size(longest_source: EncodedSource, rows_per_item: int) -> int:
    max_rows = min(_MAX_BATCH_ROWS, _MAX_BATCH_TOKENS // len(longest_source.ids))
    return max(1, max_rows // rows_per_item)


def _iter_encoded_batches(
    engine: Engine, sources: Sequence[EncodedSource], beam: int
) -> Iterator[tuple[list[int], list[EncodedSource], IncrementalDecoder]]:
    for indices in iter_batches(sources, beam * engine.capabilities.row_memory_factor):
        batch = [sources[i] for i in indices]
        yield indices, batch, IncrementalDecoder(engine, batch)


def _decode_batch(
    engine: Engine, decoder: IncrementalDecoder, sources: Sequence[EncodedSource]
) -> list[DecodedOutput]:
    outputs, stop_ids = [], engine.vocabulary.stop_ids
    for source, beam in zip(sources, run_beam_search(engine, sources, decoder), strict=True):
        path = [node for node in beam.best.get_path() if node.id not in stop_ids]
        spellings = [
            engine.codec.decode_token(node.id, source, node.position, node.length == 1)
            for node in path
        ]
        texts = engine.codec.respell_output([text for _, text in spellings])
        outputs.append(
            DecodedOutput(
                text=engine.tokenizer.join(texts, source.tokenized),
                tokens=[token for token, _ in spellings],
                ids=[node.id for node in path],
                cut_off=beam.best.id not in stop_ids,
            )
        )
    return outputs


def _score_batch(
    engine: Engine,
    decoder: IncrementalDecoder,
    sources: Sequence[EncodedSource],
    targets: Sequence[_Targets],
) -> list[list[list[ScoredToken]]]:
    """Score the targets of each source. `sources` are sorted by descending length."""
    scores: list[list[list[ScoredToken]]] = [[[] for _ in row] for row in targets]
    keys = [(i, j) for i, row in enumerate(targets) for j, ids in enumerate(row) if ids]
    keys.sort(key=lambda key: -len(targets[key[0]][key[1]]))
    batch_size = _get_batch_size(sources[0], engine.capabilities.row_memory_factor)
    for batch in batched(keys, batch_size, strict=False):
        rows = score_targets(engine, decoder, sources, [(i, targets[i][j]) for i, j in batch])
        for (i, j), tokens in zip(batch, rows, strict=True):
            scores[i][j] = tokens
    return scores
