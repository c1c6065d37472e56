"""One optimisation step: the next batch, its gradients, and the parameter update."""

import os
from collections.abc import Mapping

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from ptrgen.checkpoints.native import Checkpoint
from ptrgen.core.errors import InputError
from ptrgen.inference.fast.operators import FastDropout, has_bf16
from ptrgen.training.augment import Augmenter
from ptrgen.training.batches import Batch, EncodedDataset
from ptrgen.training.objective import compute_batch_losses
from ptrgen.training.optimizer import Optimizer
from ptrgen.training.options import TrainingOptions
from ptrgen.training.reward import RougeReward


class TrainingStepRunner:
    """Random state is derived from the seed and the step, so a resumed run repeats it."""

    def __init__(
        self,
        model: Checkpoint,
        data: EncodedDataset,
        options: TrainingOptions,
        step: int = 0,
        moments: Mapping[str, Tensor] = {},
    ) -> None:
        # On a CPU, oneDNN keeps buffers for 1,024 batch shapes by default, which takes gigabytes.
        for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(variable, "64")
        self._step = step
        self._network, self._options = model.network, options
        self.optimizer = Optimizer(model.network, options.weight_decay, moments if step else None)
        self.reward = RougeReward(model, options) if options.rouge_weight else None
        self._rng = np.random.default_rng()
        self._augmenter = Augmenter(model.vocabulary, self._rng)
        self._batches = data.iter_shuffled_batches(options, skip=step)
        self._device = device = model.network.embedding.weight.device
        self._autocast = torch.autocast(
            device.type, torch.bfloat16, _should_use_bf16(options, device)
        )
        if device.type == "cpu":
            # A dense gradient would fill a table of the whole vocabulary for each look-up.
            model.network.embedding.sparse = True
            model.network.dropout = model.network.encoder.dropout = FastDropout(options.dropout)

    def run_step(self, learning_rate: float) -> tuple[Batch, Float[Tensor, ""]]:
        """Train on the next batch. Return it, with its mean -log P(target)."""
        self._step += 1
        batch = self._get_next_batch()
        self._network.train()
        loss = self._compute_gradients(batch)
        self.optimizer.update(self._step, learning_rate)
        return batch, loss

    def _compute_gradients(self, batch: Batch) -> Float[Tensor, ""]:
        with self._autocast:
            if self.reward:
                losses, reward_loss = self.reward.compute_losses(batch)
                total = (
                    losses.compute_objective(self._options)
                    + self._options.rouge_weight * reward_loss
                )
            else:
                losses = compute_batch_losses(self._network, batch)
                total = losses.compute_objective(self._options)
        total.backward()
        return losses.target.detach().mean()

    def _get_next_batch(self) -> Batch:
        options = self._options
        self._rng.bit_generator.state = np.random.PCG64([options.seed, self._step]).state
        dropout_seed = int(self._rng.integers(2**63))
        torch.default_generator.manual_seed(dropout_seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed_all(dropout_seed)
        batch = self._augmenter.append_text(next(self._batches), options.append_text)
        batch = self._augmenter.sample_fragments(batch, options.fragments)
        return self._augmenter.hide_words(batch, options.hide_words)


def _should_use_bf16(options: TrainingOptions, device: torch.device) -> bool:
    is_supported = has_bf16(device)
    if options.precision == "bf16" and not is_supported:
        raise InputError(f"This {device.type} device has no bf16. Use the precision auto or fp32.")
    return is_supported and options.precision != "fp32"
