"""Divides pairs into training and validation sets."""

import hashlib
import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ptrgen.core.errors import InputError
from ptrgen.data.pairs import Pair

MAX_VALIDATION_SOURCES = 2_000
_SOURCES_PER_VALIDATION_SOURCE = 20
_HASH_BYTES = 8

type _Source = tuple[str, ...]


class DataSplit(NamedTuple):
    training: list[Pair]
    validation: list[Pair]


def split_by_hash(pairs: Sequence[Pair], max_sources: int = MAX_VALIDATION_SOURCES) -> DataSplit:
    """Hold out the sources whose hash is in the lowest 5% of its range, lowest first.

    When pairs are added to a file, no source moves from training to validation. `max_sources`
    limits the validation set only, so the training set is the same for any value.
    """
    hashes = {source: _hash_source(source) for source in _list_sources(pairs)}
    sources = sorted(hashes, key=hashes.__getitem__)
    threshold = 256**_HASH_BYTES // _SOURCES_PER_VALIDATION_SOURCE
    count = sum(value < threshold for value in hashes.values())
    held_out = sources[: min(max(1, count), MAX_VALIDATION_SOURCES, len(sources) - 1)]
    return _partition_pairs(pairs, set(held_out), set(held_out[:max_sources]))


def split_by_seed(pairs: Sequence[Pair], seed: int, max_sources: int) -> DataSplit:
    """The split of runs whose stored `split` is "seed", which need it to resume."""
    sources = _list_sources(pairs)
    count = min(max_sources, max(1, len(sources) // _SOURCES_PER_VALIDATION_SOURCE))
    held_out = set(random.Random(seed).sample(sources, count))
    return _partition_pairs(pairs, held_out, held_out)


def _list_sources(pairs: Sequence[Pair]) -> list[_Source]:
    if len(sources := list(dict.fromkeys(pair.source_tokens for pair in pairs))) < 2:
        raise InputError("Training needs at least 2 different sources: 1 is held out.")
    return sources


def _hash_source(tokens: _Source) -> int:
    return int.from_bytes(hashlib.sha256(" ".join(tokens).encode()).digest()[:_HASH_BYTES])


def _partition_pairs(
    pairs: Sequence[Pair], held_out: Collection[_Source], validated: Collection[_Source]
) -> DataSplit:
    return DataSplit(
        [pair for pair in pairs if pair.source_tokens not in held_out],
        [pair for pair in pairs if pair.source_tokens in validated],
    )
