"""Wrap a differently built pointer-generator, and save a trace that the app opens.

python docs/wrap_example.py && ptrgen app --model my-trace.json
"""

from pathlib import Path

import torch
from torch import Tensor, nn

import ptrgen

WORDS = ["the", "mayor", "opens", "opened", "bridge", "PAD", "UNK", "GO", "STOP"]


class GruPointer(nn.Module):
    """GRUs, dot-product attention, and a switch on the context only. Its weights are random."""

    switch_term_names = ("context",)
    has_coverage = False

    def __init__(self, vocab_size: int, hidden_size: int = 16) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden_size)
        self.encoder = nn.GRU(hidden_size, hidden_size, batch_first=True)
        self.decoder = nn.GRUCell(hidden_size, hidden_size)
        self.output = nn.Linear(2 * hidden_size, vocab_size)
        self.gate = nn.Linear(hidden_size, 1, bias=False)

    def encode(self, source_ids: Tensor, mask: Tensor) -> tuple[tuple[Tensor], tuple[Tensor]]:
        encoder_states, _ = self.encoder(self.embedding(source_ids))
        final_state = encoder_states[torch.arange(len(encoder_states)), mask.sum(1) - 1]
        return (encoder_states,), (final_state,)

    def step(
        self,
        previous_ids: Tensor,
        memory: tuple[Tensor, ...],
        state: tuple[Tensor, ...],
        visible: Tensor,
    ) -> tuple[ptrgen.StepOutput, tuple[Tensor]]:
        hidden = self.decoder(self.embedding(previous_ids), state[0])
        scores = (memory[0] @ hidden[..., None])[..., 0]
        log_attention = scores.masked_fill(~visible, -torch.inf).log_softmax(dim=1)
        context = (log_attention.exp()[:, None] @ memory[0])[:, 0]
        logits = self.output(torch.cat([hidden, context], dim=1))
        return ptrgen.StepOutput(log_attention, logits, self.gate(context)), (hidden,)


torch.manual_seed(0)
model = ptrgen.wrap(
    GruPointer(len(WORDS)), WORDS, specials=("PAD", "UNK", "GO", "STOP"), max_steps=12
)
trace = model.trace("the mayor of Tromsø opened the bridge", reference="Tromsø mayor opens bridge")
Path("my-trace.json").write_text(trace.to_json(), encoding="utf-8")
