"""Adapter from `PointerGenerator` to the `Network` protocol."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from ptrgen.inference.fast import unroll
from ptrgen.inference.fast.operators import project
from ptrgen.inference.protocol import (
    Capabilities,
    DeferredLogitsNetwork,
    Memory,
    State,
    StateVectors,
    StepOutput,
)
from ptrgen.model.network import PointerGenerator
from ptrgen.model.switch import CopySwitch


class NativeNetwork(DeferredLogitsNetwork):
    capabilities = Capabilities(defers_logits=True, has_state_vectors=True)

    def __init__(self, model: PointerGenerator) -> None:
        super().__init__()
        self.model, self.settings = model, model.settings
        self.has_coverage = model.settings.coverage
        self.switch_term_names = CopySwitch.TERMS if model.settings.pointer else ()

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        return unroll.encode(self.model, source_ids, mask)

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        model = self.model
        decoder_inputs = unroll.EncoderOutput(*memory), unroll.DecoderState(*state)
        unrolled, state = unroll.unroll(model, previous_ids[:, None], *decoder_inputs, visible)
        embedded, hidden, log_attention, context = (part[:, 0] for part in unrolled)
        switch_terms = (
            None if model.switch is None else model.switch.compute_terms(context, hidden, embedded)
        )
        features = torch.cat([hidden, context], dim=1)
        return StepOutput(log_attention, None, switch_terms, features=features), state

    def compute_logits(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch vocab"]:
        generator, embeddings = self.model.generator, self.model.embedding.weight
        return project(generator.readout(features), *generator.get_output_layer(embeddings))

    def get_state_vectors(
        self, memory: Memory, features: Float[Tensor, "steps features"]
    ) -> StateVectors:
        sizes = self.settings.model_dump(include={"embed_dim", "encoder_dim", "hidden_dim"})
        states, contexts = features.split([sizes["hidden_dim"], sizes["encoder_dim"]], dim=1)
        return StateVectors(memory[0][0], states, contexts, sizes)
