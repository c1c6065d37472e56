"""Workload sizes and their synthetic datasets. Both backends read the same files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

EMBED_DIM, HIDDEN_DIM, DROPOUT = 128, 256, 0.15
_SPECIAL_TOKEN_COUNT = 4


class WorkloadSize(NamedTuple):
    name: str
    vocabulary_size: int
    batch_size: int
    source_length: int  # mean token count; lengths are uniform within a third of it
    target_length: int
    pair_count: int
    steps_per_round: int
    texts_per_round: int
    checkpoint_steps: int  # OpenNMT-py training steps for the model that both backends decode

    @property
    def words(self) -> list[str]:
        return [f"w{rank}" for rank in range(self.vocabulary_size - _SPECIAL_TOKEN_COUNT)]

    @property
    def max_output_length(self) -> int:
        """The large model is trained too briefly to emit EOS, so both backends truncate here."""
        return max(40, self.target_length)


SIZES = (
    WorkloadSize(
        "small",
        vocabulary_size=8_000,
        batch_size=64,
        source_length=30,
        target_length=10,
        pair_count=32_000,
        steps_per_round=12,
        texts_per_round=60,
        checkpoint_steps=500,
    ),
    WorkloadSize(
        "large",
        vocabulary_size=50_000,
        batch_size=8,
        source_length=400,
        target_length=100,
        pair_count=400,
        steps_per_round=2,
        texts_per_round=2,
        checkpoint_steps=10,
    ),
)


def generate_pairs(size: WorkloadSize, pair_count: int, seed: int) -> list[tuple[str, str]]:
    """Generate pairs whose words follow Zipf's law. About 10% of them are out of vocabulary.

    The target is the source's first sentence, with each of the 20 most frequent words replaced
    by another. So a model must learn to copy, to generate and to emit EOS.
    """
    rng = np.random.default_rng(seed)
    lengths = rng.integers(size.source_length * 2 // 3, size.source_length * 4 // 3 + 1, pair_count)
    pairs = []
    for length in lengths:
        ranks = ((3 * size.vocabulary_size) ** rng.random(length)).astype(int)
        period_index = round(length * size.target_length / size.source_length)
        first_sentence, ranks[period_index] = ranks[:period_index], 0
        target_ranks = np.where(first_sentence < 20, first_sentence + 20, first_sentence)
        source, target = (" ".join(f"w{rank}" for rank in side) for side in (ranks, target_ranks))
        pairs.append((source, target))
    return pairs


def write_dataset(size: WorkloadSize, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    columns = zip(*generate_pairs(size, size.pair_count, seed=0), strict=True)
    for name, lines in zip(("src.txt", "tgt.txt"), columns, strict=True):
        (directory / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    vocabulary = "".join(f"{word}\t9\n" for word in size.words)
    (directory / "vocab").write_text(vocabulary, encoding="utf-8")


def count_flops_per_token(size: WorkloadSize, paper: bool) -> float:
    """Count training's matmul FLOPs per target token: 6 per weight, including the backward pass."""
    encoder = 2 * 4 * (HIDDEN_DIM // 2) * (EMBED_DIM + HIDDEN_DIM // 2) + HIDDEN_DIM * HIDDEN_DIM
    decoder = (
        4 * HIDDEN_DIM * (EMBED_DIM + HIDDEN_DIM)
        + HIDDEN_DIM * HIDDEN_DIM
        + 2 * HIDDEN_DIM * HIDDEN_DIM
    )
    attention = 2 * size.source_length * HIDDEN_DIM
    if paper:
        output = (EMBED_DIM + HIDDEN_DIM) * EMBED_DIM + HIDDEN_DIM * size.vocabulary_size
    else:
        output = HIDDEN_DIM * EMBED_DIM + EMBED_DIM * size.vocabulary_size
    length_ratio = size.source_length / (size.target_length + 1)
    return 6 * (encoder * length_ratio + decoder + attention + output)
