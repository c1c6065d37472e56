"""The dimensions and variant of a network. This module does not import torch."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

AttentionKind = Literal["additive", "bilinear"]


class NetworkSettings(BaseModel, frozen=True, extra="forbid"):
    vocab_size: int = Field(ge=4, le=1_000_000)
    embed_dim: int = Field(ge=1, le=8192)  # of x_t
    hidden_dim: int = Field(ge=2, le=8192, multiple_of=2)  # of s_t
    encoder_dim: int = Field(ge=2, le=16384, multiple_of=2)  # of h_i: both directions together
    attention_dim: int = Field(ge=1, le=16384)  # inside the tanh of the additive score
    encoder_layers: int = Field(default=1, ge=1, le=16)
    pointer: bool = True
    coverage: bool = True
    attention: AttentionKind = "additive"
    # The paper's decoder reads the last context, and its generator is linear and untied.
    # With paper=False, the decoder omits that input (faster) and the generator is tied (smaller).
    paper: bool = False

    @model_validator(mode="after")
    def _validate_paper_attention(self) -> Self:
        if self.paper and self.attention != "additive":
            raise ValueError(f"paper=True requires attention='additive', not {self.attention!r}")
        return self

    @property
    def variant(self) -> tuple[str, ...]:
        """The names of the attention score's variant and the generator's variant."""
        score = f"{self.attention}-coverage" if self.coverage else self.attention
        return score, "paper" if self.paper else "tied"
