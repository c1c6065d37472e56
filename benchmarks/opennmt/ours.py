"""ptrgen's trainer and decoder, configured for the shared workloads."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

import ptrgen
from benchmarks.opennmt.workloads import DROPOUT, EMBED_DIM, HIDDEN_DIM, WorkloadSize
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.native import Checkpoint
from ptrgen.data.pairs import read_pairs
from ptrgen.inference.fast.operators import project
from ptrgen.model.network import PointerGenerator
from ptrgen.text.vocabulary import PAD, SPECIAL_TOKENS, Vocabulary
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.model_factory import build_network_settings
from ptrgen.training.options import TrainingOptions
from ptrgen.training.step_runner import TrainingStepRunner


def build_trainer(
    size: WorkloadSize, directory: Path, precision: str, paper: bool
) -> Callable[[], int]:
    """Return a function that trains for one round and returns the target token count."""
    overrides = {
        "batch_size": size.batch_size,
        "precision": precision,
        "paper": paper,
        "dropout": DROPOUT,
    }
    dimensions = {"embed_dim": EMBED_DIM, "hidden_dim": HIDDEN_DIM, "encoder_dim": HIDDEN_DIM}
    options = TrainingOptions.model_validate(
        overrides | dimensions | {"encoder_layers": 1}
    ).with_paper_defaults()
    vocabulary = Vocabulary([*SPECIAL_TOKENS, *size.words])
    network = PointerGenerator(build_network_settings(options, size.vocabulary_size), DROPOUT)
    examples = EncodedDataset(
        read_pairs((directory / "src.txt", directory / "tgt.txt")).pairs, vocabulary
    )
    learner = TrainingStepRunner(Checkpoint(network, vocabulary, ModelCard()), examples, options)

    def train_round() -> int:
        batches = [learner.run_step(0.002)[0] for _ in range(size.steps_per_round)]
        return sum(int((batch.target != PAD).sum()) for batch in batches)

    return train_round


def build_matmul() -> Callable[[], int]:
    """Return a function that multiplies large fp32 matrices and returns the FLOP count."""
    dimension = 1024
    left, right = torch.randn(2, dimension, dimension)

    @torch.no_grad()
    def multiply_matrices() -> int:
        return sum(2 * dimension * project(left, right).numel() for _ in range(10))

    return multiply_matrices


def build_decoder(
    size: WorkloadSize, checkpoint: Path, beam: int
) -> Callable[[Sequence[str]], list[str]]:
    return partial(
        ptrgen.load(checkpoint, "cpu").decode, beam=beam, max_length=size.max_output_length
    )
