"""The losses of one batch, under teacher forcing."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from ptrgen.inference.fast.log_space import compute_target_log_shares, compute_target_loss
from ptrgen.inference.fast.operators import apply_layer
from ptrgen.inference.fast.unroll import DecoderState, EncoderOutput, encode, unroll
from ptrgen.inference.fast.vocabulary_loss import compute_log_p_vocab
from ptrgen.model.loss import compute_coverage_loss
from ptrgen.model.network import PointerGenerator
from ptrgen.text.vocabulary import PAD, SOS, UNK
from ptrgen.training.batches import Batch
from ptrgen.training.options import TrainingOptions


class Losses(NamedTuple):
    """One value for each target token, without padding."""

    target: Float[Tensor, " targets"]  # -log P(target): the loss that the app shows
    generator: Float[Tensor, " targets"]  # -log P_vocab(target), unknown words as <unk>
    coverage: Float[Tensor, " targets"]
    miss: Bool[Tensor, " targets"]  # the model cannot write the token, so it is scored as <unk>
    p_gen: Float[Tensor, " targets"]
    in_vocabulary: Bool[Tensor, " targets"]
    in_source: Bool[Tensor, " targets"]
    length: Int[Tensor, " targets"]  # of the target that the token belongs to

    def compute_objective(self, options: TrainingOptions) -> Float[Tensor, ""]:
        """Return the scalar that training minimises.

        Under the plain loss the pointer does nearly everything, and the generator stays too
        weak to be informative. Its own cross-entropy fixes that without supervising the switch.
        """
        total = torch.where(self.miss, options.miss_weight, 1) * self.target
        if options.pointer:
            weight = torch.where(self.in_vocabulary, 1, options.miss_weight)
            total = total + options.generator_weight * weight * self.generator
        if options.coverage and options.coverage_weight:
            total = total + options.coverage_weight * self.coverage
        if options.paper:  # each pair has the same weight, whatever its length (equation 7)
            return (total / self.length).sum() / (1 / self.length).sum()
        return total.mean()


def compute_batch_losses(network: PointerGenerator, batch: Batch) -> Losses:
    """Score each target token. A batch may hold several consecutive targets for each source."""
    device = network.embedding.weight.device
    # Computed before the transfer, so that it does not synchronise with a GPU.
    positions = (batch.target != PAD).flatten().nonzero()[:, 0]
    source, target, positions = (
        t.to(device, non_blocking=device.type == "cuda") for t in (*batch, positions)
    )

    def select_positions(values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, positions)

    mask = source != PAD
    previous = pad(target, (1, -1), value=SOS)
    encoded, state = encode(network, source, mask)
    if (count := len(target) // len(source)) > 1:
        encoded = EncoderOutput(*(part.repeat_interleave(count, 0) for part in encoded))
        state = DecoderState(*(part.repeat_interleave(count, 0) for part in state))
        source, mask = source.repeat_interleave(count, 0), mask.repeat_interleave(count, 0)
    unrolled, _ = unroll(network, previous, encoded, state, mask)
    x, s, log_a, context = map(select_positions, unrolled)

    vocab_size = network.settings.vocab_size
    rows = positions // target.size(1)
    targets, sources = select_positions(target), source[rows]
    known_targets = targets.masked_fill(targets >= vocab_size, UNK)
    generator, switch = network.generator, network.switch
    features = network.dropout(torch.cat([s, context], dim=1))
    for layer in generator.readout:
        features = apply_layer(layer, features)
    log_p = compute_log_p_vocab(
        features, *generator.get_output_layer(network.embedding.weight), known_targets
    )
    logit = None if switch is None else switch.compute_terms(context, s, x).float().sum(1)
    shares = compute_target_log_shares(log_p, log_a, logit, sources, targets, vocab_size)
    return Losses(
        target=compute_target_loss(*shares),
        generator=-log_p,
        coverage=select_positions(compute_coverage_loss(unrolled.log_attention.exp())),
        miss=(known_targets if switch is None else targets) == UNK,
        p_gen=torch.ones_like(log_p) if logit is None else logit.sigmoid(),
        in_vocabulary=known_targets != UNK,
        in_source=(sources == targets[:, None]).any(dim=1),
        length=(target != PAD).sum(dim=1)[rows],
    )
