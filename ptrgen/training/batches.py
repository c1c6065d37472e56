"""Training pairs as extended ids, batched by length to reduce padding."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from ptrgen.data.pairs import Pair
from ptrgen.text.oov import OOVHandler
from ptrgen.text.vocabulary import EOS, PAD, Vocabulary
from ptrgen.training.options import TrainingOptions


class Batch(NamedTuple):
    """Extended ids, padded on the right. Each target ends with `<eos>`."""

    source: Int[Tensor, "batch source"]
    target: Int[Tensor, "batch steps"]


class _RaggedArray:
    """Rows of different lengths in one flat array."""

    def __init__(self, rows: Sequence[Sequence[int]]) -> None:
        self.lengths = np.array([len(row) for row in rows])
        self.starts = self.lengths.cumsum() - self.lengths
        self.flat = np.fromiter(chain.from_iterable(rows), dtype=np.int32)

    def pad_rows(self, rows: Int[np.ndarray, " batch"]) -> Int[Tensor, "batch longest"]:
        lengths = self.lengths[rows, None]
        positions = np.arange(lengths.max())
        ids = self.flat.take(self.starts[rows, None] + positions, mode="clip")
        return torch.from_numpy(np.where(positions < lengths, ids, PAD)).long()


class EncodedDataset:
    def __init__(self, pairs: Sequence[Pair], vocabulary: Vocabulary) -> None:
        handler = OOVHandler(vocabulary)
        sources, targets = [], []
        for pair in pairs:
            ids, oov_words = handler.extend(pair.source_tokens)
            sources.append(ids)
            targets.append([*handler.process_target(pair.target_tokens, oov_words), EOS])
        self._sources, self._targets = _RaggedArray(sources), _RaggedArray(targets)

    def __len__(self) -> int:
        return len(self._sources.lengths)

    def iter_sorted_batches(self, batch_size: int) -> Iterator[Batch]:
        """Yield every example once, sorted by length."""
        return map(self._make_batch, self._split_by_length(np.arange(len(self)), batch_size))

    def iter_shuffled_batches(self, options: TrainingOptions, skip: int = 0) -> Iterator[Batch]:
        """Yield random batches forever, omitting the first `skip`.

        Examples are drawn in proportion to target length ** favour_long. They are sorted by
        length within random pools of `sort_pool` batches: a larger pool means less padding, but
        batches whose examples are more alike, and so noisier gradients.
        """
        rng = np.random.default_rng(options.seed)
        pool_rows = options.sort_pool * options.batch_size
        weights = self._targets.lengths.astype(float) ** options.favour_long
        weights /= weights.mean()

        def iter_batch_rows() -> Iterator[Int[np.ndarray, " batch"]]:
            while True:
                copies = (weights + rng.random(len(self))).astype(int)
                rows = rng.permutation(np.arange(len(self)).repeat(copies))
                pools = np.split(rows, range(pool_rows, len(rows), pool_rows) if pool_rows else 1)
                batches = [
                    b for pool in pools for b in self._split_by_length(pool, options.batch_size)
                ]
                yield from (batches[i] for i in rng.permutation(len(batches)))

        return map(self._make_batch, islice(iter_batch_rows(), skip, None))

    def compute_digest(self) -> str:
        """Return a SHA-256 of the ids, which depends on the examples' order."""
        parts = (a for side in (self._sources, self._targets) for a in (side.lengths, side.flat))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def _split_by_length(
        self, rows: Int[np.ndarray, " rows"], batch_size: int
    ) -> list[Int[np.ndarray, " batch"]]:
        rows = rows[np.lexsort((self._targets.lengths[rows], self._sources.lengths[rows]))]
        return np.array_split(rows, math.ceil(len(rows) / batch_size))

    def _make_batch(self, rows: Int[np.ndarray, " batch"]) -> Batch:
        return Batch(self._sources.pad_rows(rows), self._targets.pad_rows(rows))
