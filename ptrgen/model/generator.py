"""The generator: P_vocab, a distribution over the fixed vocabulary."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from ptrgen.model.settings import NetworkSettings
from ptrgen.text.vocabulary import PAD, SOS


class Generator(nn.Module):
    """P_vocab = softmax(V'(V[s_t ; c_t] + b) + b') (equation 4).

    That is the paper's form. In the tied form, V' is the embedding matrix, and a tanh and a second
    linear layer after V project its output to `embed_dim`.
    """

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        hidden, vocab_size = settings.hidden_dim, settings.vocab_size
        self.readout = nn.Sequential(nn.Linear(hidden + settings.encoder_dim, hidden))  # V and b
        self.weight = None  # V', if it is untied
        if settings.paper:
            weight = nn.init.normal_(torch.empty(vocab_size, hidden), std=hidden**-0.5)
            self.weight = nn.Parameter(weight)
        else:
            self.readout.extend([nn.Tanh(), nn.Linear(hidden, settings.embed_dim)])
        self.bias = nn.Parameter(torch.zeros(vocab_size))  # b'

        special_token_mask = torch.zeros(vocab_size)
        special_token_mask[PAD] = special_token_mask[SOS] = -torch.inf
        self.special_token_mask: Float[Tensor, " vocab"]
        self.register_buffer("special_token_mask", special_token_mask, persistent=False)

    def get_output_layer(
        self, embeddings: Float[Tensor, "vocab embed"]
    ) -> tuple[Float[Tensor, "vocab features"], Float[Tensor, " vocab"]]:
        """Return V' and b'. The bias is -inf for `<pad>` and `<sos>`, so neither is generated."""
        weight = embeddings if self.weight is None else self.weight
        return weight, self.bias + self.special_token_mask

    def forward(
        self,
        state_and_context: Float[Tensor, "batch joined"],
        embeddings: Float[Tensor, "vocab embed"],
    ) -> Float[Tensor, "batch vocab"]:
        weight, bias = self.get_output_layer(embeddings)
        return (self.readout(state_and_context) @ weight.T + bias).softmax(dim=1)
