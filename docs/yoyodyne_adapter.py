"""Run a pointer-generator that yoyodyne 0.5 trained, given its `model_dir` and a checkpoint.

MODEL_DIR=run CHECKPOINT=best.ckpt ptrgen app --model docs/yoyodyne_adapter.py:build

It is for a PointerGeneratorLSTMModel that reads characters with an LSTMEncoder, and has tied
embeddings and no features.
"""

import os

import torch
from torch import Tensor, nn
from yoyodyne import data, models, special
from yoyodyne.models import modules

import ptrgen

Tensors = tuple[Tensor, ...]


class YoyodynePointer(nn.Module):
    """yoyodyne's `decode_step` returns only the mixture, so `step` calls its submodules."""

    switch_term_names = ("context", "state", "input", "bias")
    has_coverage = False

    def __init__(self, model: models.PointerGeneratorLSTMModel) -> None:
        super().__init__()
        for name, part in model.named_children():
            self.add_module(name, part)

    def encode(self, source_ids: Tensor, mask: Tensor) -> tuple[Tensors, Tensors]:
        padded = data.PaddedTensor.from_tensor(source_ids.where(mask, special.PAD_IDX))
        initial_state = self.decoder.initial_state(len(mask))
        # yoyodyne's states are layer-first; ptrgen's are batch-first.
        state = initial_state.hidden.transpose(0, 1), initial_state.cell.transpose(0, 1)
        return (self.source_encoder(padded, self.embeddings),), state

    def step(
        self, previous_ids: Tensor, memory: Tensors, state: Tensors, visible: Tensor
    ) -> tuple[ptrgen.StepOutput, Tensors]:
        embedded = self.embeddings(previous_ids[:, None])
        context, attention = self.decoder.attention(memory[0], state[0], ~visible)
        previous_state = modules.RNNState(*(part.transpose(0, 1).contiguous() for part in state))
        hidden, next_state = self.decoder.module(
            torch.cat([embedded, context], dim=2), previous_state
        )
        logits = self.classifier(torch.cat([hidden, context], dim=2))
        gate = self.generation_probability
        terms = [gate.W_attention(context), gate.W_hs(hidden), gate.W_emb(embedded)]
        terms.append(gate.bias.expand_as(terms[0]))
        output = ptrgen.StepOutput(attention[:, 0].log(), logits[:, 0], torch.cat(terms, 2)[:, 0])
        return output, (next_state.hidden.transpose(0, 1), next_state.cell.transpose(0, 1))


def build() -> ptrgen.Model:
    weights = torch.load(os.environ["CHECKPOINT"], map_location="cpu")["state_dict"]
    symbols = data.Index.read(os.environ["MODEL_DIR"]).symbols

    embedding_size = weights["embeddings.weight"].size(1)
    layer_count = sum(name.startswith("decoder.module.weight_hh") for name in weights)
    encoder = modules.LSTMEncoder(
        embedding_size=embedding_size,
        hidden_size=weights["source_encoder.module.weight_hh_l0"].size(1),
        layers=layer_count,
    )
    model = models.PointerGeneratorLSTMModel(
        source_encoder=encoder,
        embedding_size=embedding_size,
        decoder_hidden_size=len(weights["decoder.h0"]),
        decoder_layers=layer_count,
        vocab_size=len(symbols),
        target_vocab_size=len(symbols),
    )
    model.load_state_dict(weights)
    return ptrgen.wrap(
        YoyodynePointer(model),
        symbols,
        specials=(special.PAD, special.UNK, special.START, special.END),
        tokenizer="characters",
        source_markers=(special.START, special.END),
        name="yoyodyne",
    )
