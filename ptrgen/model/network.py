"""The whole network, from ids to the loss."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from ptrgen.model.attention import (
    AdditiveScore,
    BilinearScore,
    compute_attention_weights,
    compute_context_vector,
)
from ptrgen.model.encoder import Encoder
from ptrgen.model.generator import Generator
from ptrgen.model.loss import compute_coverage_loss, compute_sequence_loss, compute_step_loss
from ptrgen.model.mixture import mix_distributions
from ptrgen.model.settings import NetworkSettings
from ptrgen.model.switch import CopySwitch
from ptrgen.text.vocabulary import PAD, SOS, UNK

LSTMState = tuple[Float[Tensor, "1 batch hidden"], Float[Tensor, "1 batch hidden"]]


class PointerGenerator(nn.Module):
    def __init__(self, settings: NetworkSettings, dropout: float = 0.0) -> None:
        super().__init__()
        self.settings = settings
        embed, hidden, encoder = settings.embed_dim, settings.hidden_dim, settings.encoder_dim
        self.embedding = nn.Embedding(settings.vocab_size, embed)
        nn.init.normal_(self.embedding.weight, std=1.0 if settings.paper else embed**-0.5)
        self.encoder = Encoder(embed, encoder, settings.encoder_layers, dropout)
        self.bridge = nn.Linear(encoder, 2 * hidden)
        self.feed_context = nn.Linear(embed + encoder, embed) if settings.paper else None
        self.decoder = nn.LSTM(embed, hidden, batch_first=True)
        self.attention = (
            AdditiveScore(encoder, hidden, settings.attention_dim, settings.coverage)
            if settings.attention == "additive"
            else BilinearScore(encoder, hidden, settings.coverage)
        )
        self.generator = Generator(settings)
        self.switch = CopySwitch(hidden, embed, encoder) if settings.pointer else None
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        source_ids: Int[Tensor, "batch source"],
        target_ids: Int[Tensor, "batch steps"],
        coverage_weight: float = 1.0,
    ) -> Float[Tensor, ""]:
        """The loss of a batch under teacher forcing. Both inputs hold extended ids."""
        mask = source_ids != PAD
        n_oov = max(0, int(source_ids.max()) + 1 - self.settings.vocab_size)
        h, lstm_state = self.encode(source_ids, mask)

        previous_ids = torch.full_like(target_ids[:, 0], SOS)
        context = torch.zeros_like(h[:, 0])
        coverage = torch.zeros_like(h[:, :, 0])
        losses, attentions = [], []
        for targets in target_ids.unbind(dim=1):
            x, s, lstm_state = self.decode_step(previous_ids, context, lstm_state)
            scores = self.attention(h, s, coverage)  # equation 1, or 11 with coverage
            attention = compute_attention_weights(scores, mask)  # equation 2
            context = compute_context_vector(attention, h)  # equation 3
            features = self.dropout(torch.cat([s, context], dim=1))
            p_vocab = self.generator(features, self.embedding.weight)  # equation 4
            if self.switch is None:
                final = p_vocab  # equation 5
            else:
                p_gen = self.switch(context, s, x)  # equation 8
                final = mix_distributions(p_gen, p_vocab, attention, source_ids, n_oov)  # 9
            losses.append(compute_step_loss(final, targets))  # equation 6

            attentions.append(attention)
            coverage = coverage + attention  # equation 10
            previous_ids = targets  # teacher forcing: the next input is the reference's word

        loss = torch.stack(losses, dim=1)
        if self.settings.coverage:  # equations 12 and 13
            loss = loss + coverage_weight * compute_coverage_loss(torch.stack(attentions, dim=1))
        return compute_sequence_loss(loss, target_ids != PAD).mean()  # equation 7

    def embed(self, ids: Int[Tensor, " *tokens"]) -> Float[Tensor, "*tokens embed"]:
        """A temporary id has no embedding of its own, so it is read as `<unk>`."""
        embedded = self.embedding(ids.masked_fill(ids >= self.settings.vocab_size, UNK))
        # Tied embeddings are small, to suit the generator, so they are scaled up as inputs.
        return embedded if self.settings.paper else embedded * self.settings.embed_dim**0.5

    def encode(
        self, source_ids: Int[Tensor, "batch source"], mask: Bool[Tensor, "batch source"]
    ) -> tuple[Float[Tensor, "batch source encoder"], LSTMState]:
        """Return every h_i, and the initial hidden and cell state of the decoder's LSTM."""
        states, summary = self.encoder(self.embed(source_ids), mask)
        hidden, cell = self.bridge(summary)[None].chunk(2, dim=-1)
        return states, (hidden.tanh(), cell.contiguous())

    def decode_step(
        self,
        previous_ids: Int[Tensor, " batch"],
        last_context: Float[Tensor, "batch encoder"],
        lstm_state: LSTMState,
    ) -> tuple[Float[Tensor, "batch embed"], Float[Tensor, "batch hidden"], LSTMState]:
        """Return the decoder input x_t, the decoder state s_t, and the next LSTM state."""
        x = self.dropout(self.embed(previous_ids))
        if self.feed_context is not None:
            x = self.feed_context(torch.cat([x, last_context], dim=1))
        output, lstm_state = self.decoder(x[:, None], lstm_state)
        return x, output[:, 0], lstm_state
