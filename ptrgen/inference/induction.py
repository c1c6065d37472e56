"""Induction scores, measured on random tokens that occur twice."""

import random
from weakref import WeakKeyDictionary

import torch

from ptrgen.core.errors import InputError
from ptrgen.core.run_options import Head, parse_head_name
from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from ptrgen.text.codec import EncodedSource
from ptrgen.text.tokenizer import Tokenized

_SEQUENCE_COUNT = 8
_SEQUENCE_LENGTH = 30
# The first token is an attention sink, and the second is the first that has a predecessor to match.
_SKIPPED_STEPS = 2
SCORED_STEP_COUNT = _SEQUENCE_COUNT * (_SEQUENCE_LENGTH - _SKIPPED_STEPS)

_scores_by_network = WeakKeyDictionary[object, dict[Head, float]]()


def get_induction_scores(engine: Engine) -> dict[Head, float]:
    """Return each head's mean attention on the token that followed the current one before."""
    if not engine.capabilities.has_heads:
        raise InputError(
            f"{engine.name} has no attention heads. Induction scores need a Transformer."
        )
    if engine.network not in _scores_by_network:
        _scores_by_network[engine.network] = _measure_induction(engine)
    return dict(_scores_by_network[engine.network])


@with_inference_context
def _measure_induction(engine: Engine) -> dict[Head, float]:
    """Each random sequence is the source, and is then repeated under teacher forcing."""
    vocabulary, source_ids = engine.vocabulary, engine.codec.source_vocabulary.ids
    words = [
        word
        for word in vocabulary.ids
        if word in source_ids and word not in vocabulary.special_ids and word[:1] != "<"
    ]
    generator, sources = random.Random(0), []
    for _ in range(_SEQUENCE_COUNT):
        tokens = generator.choices(words, k=_SEQUENCE_LENGTH)
        ids, encoder_ids = ([table[t] for t in tokens] for table in (vocabulary.ids, source_ids))
        sources.append(
            EncodedSource(Tokenized("", tokens, tokens, lambda _: []), 0, ids, [], encoder_ids)
        )
    decoder, weights = IncrementalDecoder(engine, sources, record_history=True), []
    for t in range(_SEQUENCE_LENGTH):
        decoder.advance([source.ids[t - 1] if t else vocabulary.sos for source in sources])
        _, maps = decoder.history.pop()
        weights.append(torch.stack(list(maps.values()))[:, :, t])
    scores = torch.stack(weights[_SKIPPED_STEPS:]).mean(dim=(0, 2)).tolist()
    heads = map(parse_head_name, maps)
    return {head: score for head, score in zip(heads, scores, strict=True) if head}
