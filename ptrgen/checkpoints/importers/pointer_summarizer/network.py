"""The network of atulkum/pointer_summarizer, as its own decoding code runs it."""

import torch
from jaxtyping import Bool, Float, Int
from pydantic import BaseModel
from torch import Tensor, nn

from ptrgen.checkpoints.importers.layers import Linear, LSTMCell, run_encoder
from ptrgen.inference.fast.log_space import compute_log_attention
from ptrgen.inference.fast.recurrence import AdditiveScores
from ptrgen.inference.protocol import DeferredLogitsNetwork, Memory, State, StepOutput

SWITCH_TERMS = ("context", "state", "mixed_input", "bias")


class PointerSummarizerSettings(BaseModel, frozen=True):
    vocab_size: int
    emb_dim: int
    hidden_dim: int
    pointer_gen: bool
    is_coverage: bool


class AdditiveAttention(nn.Module):
    def __init__(self, size: int, use_coverage: bool) -> None:
        super().__init__()
        self.W_h = nn.Linear(size, size, bias=False)
        self.decode_proj = nn.Linear(size, size)
        self.W_c = nn.Linear(1, size, bias=False) if use_coverage else None
        self.v = nn.Linear(size, 1, bias=False)

    def forward(
        self,
        state: Float[Tensor, "batch size"],
        keys: Float[Tensor, "batch source size"],
        coverage: Float[Tensor, "batch source"],
        visible: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch source"]:
        w_cov = None if self.W_c is None else self.W_c.weight[:, 0]
        scores = AdditiveScores(keys, self.v.weight[0], w_cov).forward(
            self.decode_proj(state), coverage
        )
        return compute_log_attention(scores, visible)


def compute_switch_terms(
    switch: nn.Linear, inputs: list[Float[Tensor, "batch _"]]
) -> Float[Tensor, "batch terms"]:
    """Return each input's contribution to the switch logit, followed by the bias."""
    weights = switch.weight[0].split([part.size(1) for part in inputs])
    weighted = [part @ weight for part, weight in zip(inputs, weights, strict=True)]
    return torch.stack([*weighted, switch.bias.expand(len(inputs[0]))], dim=1)


class SeeBaseNetwork(DeferredLogitsNetwork):
    """The layers that the paper's code and pointer_summarizer share. Their decoder steps differ."""

    def __init__(self, settings: PointerSummarizerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.has_coverage = settings.is_coverage
        self.switch_term_names = SWITCH_TERMS if settings.pointer_gen else ()

    def _add_encoder(self) -> None:
        embed_dim, hidden_dim = self.settings.emb_dim, self.settings.hidden_dim
        self.encoder = nn.LSTM(embed_dim, hidden_dim, batch_first=True, bidirectional=True)
        self.bridge = nn.ModuleList(nn.Linear(2 * hidden_dim, hidden_dim) for _ in range(2))

    def _add_decoder(self) -> None:
        settings = self.settings
        embed_dim, hidden_dim = settings.emb_dim, settings.hidden_dim
        self.decoder_input = nn.Linear(2 * hidden_dim + embed_dim, embed_dim)
        self.decoder = LSTMCell(embed_dim, hidden_dim)
        self.attention = AdditiveAttention(2 * hidden_dim, settings.is_coverage)
        self.generator = nn.Sequential(
            nn.Linear(3 * hidden_dim, hidden_dim), Linear(hidden_dim, settings.vocab_size)
        )
        self.switch = nn.Linear(4 * hidden_dim + embed_dim, 1) if settings.pointer_gen else None

    def _encode_embedded(
        self, embedded: Float[Tensor, "batch source embed"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        """Return (encoder states, attention keys) and the initial (hidden, cell, coverage)."""
        encoder_states, final_states = run_encoder(self.encoder, embedded, mask)
        hidden, cell = (
            b(p.flatten(1)).relu() for b, p in zip(self.bridge, final_states, strict=True)
        )
        initial_coverage = torch.zeros_like(mask, dtype=encoder_states.dtype)
        keys = self.attention.W_h(encoder_states).mul_(2)
        return (encoder_states, keys), (hidden, cell, initial_coverage)

    def compute_logits(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch vocab"]:
        return self.generator(features)


class PointerSummarizerNetwork(SeeBaseNetwork):
    def __init__(self, settings: PointerSummarizerSettings) -> None:
        super().__init__(settings)
        self.source_embedding = nn.Embedding(settings.vocab_size, settings.emb_dim)
        self._add_encoder()
        self.target_embedding = nn.Embedding(settings.vocab_size, settings.emb_dim)
        self._add_decoder()

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Memory, State]:
        embedded = self.source_embedding(source_ids)
        (encoder_states, keys), (hidden, cell, coverage) = self._encode_embedded(embedded, mask)
        context = torch.zeros_like(encoder_states[:, 0])
        return (encoder_states, keys), (hidden, cell, context, coverage)

    def advance(
        self,
        previous_ids: Int[Tensor, " batch"],
        memory: Memory,
        state: State,
        visible: Bool[Tensor, "batch source"],
    ) -> tuple[StepOutput, State]:
        (encoder_states, keys), (hidden, cell, context, coverage) = memory, state
        # In decoding, unlike in training, pointer_summarizer initializes coverage to the attention
        # of the initial state, and does not add the first step's attention.
        is_first_step = self.has_coverage and not coverage.any()
        if is_first_step:
            coverage = self.attention(torch.cat([hidden, cell], 1), keys, coverage, visible).exp()

        lstm_input = self.decoder_input(
            torch.cat([context, self.target_embedding(previous_ids)], dim=1)
        )
        hidden, cell = self.decoder.step([lstm_input], hidden, cell)
        decoder_state = torch.cat([hidden, cell], dim=1)
        log_weights = self.attention(decoder_state, keys, coverage, visible)
        context = (log_weights.exp()[:, None] @ encoder_states)[:, 0]
        coverage = coverage if is_first_step else coverage + log_weights.exp()

        terms = (
            None
            if self.switch is None
            else compute_switch_terms(self.switch, [context, decoder_state, lstm_input])
        )
        features = torch.cat([hidden, context], dim=1)
        output = StepOutput(log_weights, None, terms, features=features)
        return output, (hidden, cell, context, coverage)
