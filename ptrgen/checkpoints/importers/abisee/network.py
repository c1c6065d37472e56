"""The network of abisee/pointer-generator, the paper's code, as its decoding mode runs it."""

import torch
from jaxtyping import Bool, Int
from torch import Tensor, nn

from ptrgen.checkpoints.importers.pointer_summarizer.network import (
    PointerSummarizerSettings,
    SeeBaseNetwork,
    compute_switch_terms,
)
from ptrgen.inference.protocol import Memory, State, StepOutput


class SeeNetwork(SeeBaseNetwork):
    def __init__(self, settings: PointerSummarizerSettings) -> None:
        super().__init__(settings)
        self.embedding = nn.Embedding(settings.vocab_size, settings.emb_dim)
        self._add_encoder()
        self._add_decoder()
        _register_forget_bias(self.encoder, "bias_hh_l0")
        _register_forget_bias(self.encoder, "bias_hh_l0_reverse")
        _register_forget_bias(self.decoder, "bias_hh")

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        return self._encode_embedded(self.embedding(source_ids), mask)

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        (encoder_states, keys), (hidden, cell, coverage) = memory, state
        # In decoding, unlike in training, each step first recomputes attention from the previous
        # state. That attention feeds the LSTM, and only it is added to the coverage.
        previous_attention = self.attention(
            torch.cat([cell, hidden], dim=1), keys, coverage, visible
        ).exp()
        coverage = coverage + previous_attention
        inputs = [
            self.embedding(previous_ids),
            (previous_attention[:, None] @ encoder_states)[:, 0],
        ]
        lstm_input = self.decoder_input(torch.cat(inputs, dim=1))

        hidden, cell = self.decoder.step([lstm_input], hidden, cell)
        decoder_state = torch.cat([cell, hidden], dim=1)
        log_weights = self.attention(decoder_state, keys, coverage, visible)
        context = (log_weights.exp()[:, None] @ encoder_states)[:, 0]
        terms = (
            None
            if self.switch is None
            else compute_switch_terms(self.switch, [context, decoder_state, lstm_input])
        )
        features = torch.cat([hidden, context], dim=1)
        return StepOutput(log_weights, None, terms, features=features), (hidden, cell, coverage)


def _register_forget_bias(lstm: nn.LSTM | nn.LSTMCell, bias_name: str) -> None:
    """Replace the parameter `bias_name` with a constant forget-gate bias of 1.

    TensorFlow's LSTM has one learned bias and this constant, where torch's has two learned biases.
    """
    forget_bias = torch.zeros(4 * lstm.hidden_size)
    forget_bias[lstm.hidden_size : 2 * lstm.hidden_size] = 1
    delattr(lstm, bias_name)
    lstm.register_buffer(bias_name, forget_bias, persistent=False)
