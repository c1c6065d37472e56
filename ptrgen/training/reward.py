"""Policy-gradient training with ROUGE as the reward (Paulus et al., 2018).

Teacher forcing never exposes a model to its own errors. Here it samples several outputs for each
source, and those whose reward is above the samples' mean become more probable.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from ptrgen.analysis.repetition import extract_ngrams, find_repeated_positions
from ptrgen.checkpoints.native import Checkpoint
from ptrgen.inference.incremental_decoder import StepTensors
from ptrgen.inference.native_network import NativeNetwork
from ptrgen.text.vocabulary import EOS, PAD, SOS, UNK
from ptrgen.training.batches import Batch, EncodedDataset
from ptrgen.training.objective import Losses, compute_batch_losses
from ptrgen.training.options import TrainingOptions

# Samples stay close to search outputs, which are what evaluation scores.
_SAMPLING_TOP_K = 8
_TEMPERATURE = 0.7
_REPETITION_REWARD = -1.0  # with skip_repeats; any other reward is from 0 to 2


class RougeReward:
    def __init__(self, model: Checkpoint, options: TrainingOptions) -> None:
        self._model, self._options = model, options
        words = model.vocabulary.words
        self._punctuation = {i for i, word in enumerate(words) if not any(map(str.isalnum, word))}

    def compute_losses(self, batch: Batch) -> tuple[Losses, Float[Tensor, ""]]:
        """Return the references' token losses, and the policy-gradient loss of the samples."""
        count = self._options.samples
        with torch.autocast(self._model.network.embedding.weight.device.type, enabled=False):
            samples = self._sample_outputs(batch.source, count, _SAMPLING_TOP_K)
        rewards = self._compute_rewards(samples, batch.target)
        advantages = rewards - rewards.mean(dim=1, keepdim=True)
        advantages = advantages / (advantages.std() + 1e-6)

        # Each source is encoded once, for its reference and then its samples.
        steps = max(samples.size(2), batch.target.size(1))
        parts = [
            pad(t, (0, steps - t.size(2)), value=PAD) for t in (batch.target[:, None], samples)
        ]
        targets = torch.cat(parts, dim=1)
        losses = compute_batch_losses(
            self._model.network, Batch(batch.source, targets.flatten(0, 1))
        )
        source, row, _ = (targets != PAD).nonzero().T
        token_advantages = advantages[source[row > 0], row[row > 0] - 1].to(losses.target.device)
        reward_loss = (token_advantages * losses.target[row > 0]).mean()
        return Losses(*(part[row == 0] for part in losses)), reward_loss

    def compute_mean_reward(self, examples: EncodedDataset) -> float:
        """Return the mean reward of greedy outputs."""
        rewards = [
            self._compute_rewards(
                self._sample_outputs(batch.source, count=1, top_k=1), batch.target
            )
            for batch in examples.iter_sorted_batches(64)
        ]
        return torch.cat(rewards).mean().item()

    def compute_reward(self, output: Sequence[int], reference: Sequence[int]) -> float:
        """ROUGE-1 plus ROUGE-2, on ids. Punctuation is left out, and `<unk>` matches nothing."""
        output_tokens, reference_tokens = (
            [str(i) for i in ids if i not in (PAD, EOS) and i not in self._punctuation]
            for ids in (output, reference)
        )
        if self._options.skip_repeats and find_repeated_positions(
            [str(i) for i in output if i != PAD]
        ):
            return _REPETITION_REWARD
        reference_tokens = ["unknown" if word == str(UNK) else word for word in reference_tokens]
        total = 0.0
        for n in (1, 2):
            output_ngrams, reference_ngrams = (
                Counter(extract_ngrams(output_tokens, n)),
                Counter(extract_ngrams(reference_tokens, n)),
            )
            total += (
                2
                * (output_ngrams & reference_ngrams).total()
                / max(1, output_ngrams.total() + reference_ngrams.total())
            )
        return total

    def _compute_rewards(
        self, outputs: Int[Tensor, "batch count steps"], references: Int[Tensor, "batch length"]
    ) -> Float[Tensor, "batch count"]:
        rows = zip(outputs.tolist(), references.tolist(), strict=True)
        return torch.tensor(
            [[self.compute_reward(ids, target) for ids in row] for row, target in rows]
        )

    @torch.no_grad()
    def _sample_outputs(
        self, source: Int[Tensor, "batch source"], count: int, top_k: int
    ) -> Int[Tensor, "batch count steps"]:
        """Sample `count` outputs for each source, each token from the `top_k` most probable."""
        model, search = self._model.network, self._model.search
        network, vocab_size = NativeNetwork(model), model.settings.vocab_size
        was_training = model.training
        model.eval()
        source = source.to(model.embedding.weight.device)
        encoded = network.encode(source, source != PAD)
        memory, state = (tuple(t.repeat_interleave(count, 0) for t in part) for part in encoded)
        source = source.repeat_interleave(count, 0)
        size = max(vocab_size, int(source.max()) + 1)
        outputs = source.new_full((len(source), search.max_length), PAD)
        active_rows, previous = torch.arange(len(source)), source.new_full((len(source),), SOS)
        for t in range(search.max_length):
            output, state = network.step(previous, memory, state, source != PAD)
            final = StepTensors.from_output(output, source).compute_final_distribution(size)
            final[:, [PAD, SOS]] = 0
            if t < search.min_length:
                final[:, EOS] = 0
            top_probabilities, ids = final.topk(min(top_k, size))
            sampled = (top_probabilities ** (1 / _TEMPERATURE)).multinomial(1)
            previous = outputs[active_rows, t] = ids.gather(1, sampled)[:, 0]
            if not (is_active := previous != EOS).any():
                break
            if not is_active.all():
                memory = tuple(part[is_active] for part in memory)
                state = tuple(part[is_active] for part in state)
                active_rows, previous, source = (
                    active_rows[is_active.cpu()],
                    previous[is_active],
                    source[is_active],
                )
        model.train(was_training)
        return outputs[:, : t + 1].unflatten(0, (-1, count)).cpu()
