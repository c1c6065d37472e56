"""Options of a training run. This module does not import torch."""

from typing import Literal

from pydantic import BaseModel, Field

from ptrgen.core.errors import InputError
from ptrgen.model.settings import AttentionKind
from ptrgen.text.tokenizer_factory import TokenKind

DEFAULT_MINUTES = 10.0
# If unset, these are chosen from the data and the budget.
AUTOMATIC_OPTIONS = (
    "vocab_size", "embed_dim", "hidden_dim", "attention_dim", "encoder_layers", "coverage_weight",
    "miss_weight", "batch_size", "sort_pool", "learning_rate", "dropout", "validations",
)  # fmt: skip

# `paper` forces the first group of values, and makes the second group the defaults.
_PAPER_FIXED_VALUES = {"attention": "additive", "encoder_layers": 1, "generator_weight": 0}
_PAPER_DEFAULTS = {
    "vocab_size": 50_000,
    "coverage_weight": 1,
    "hide_words": 0,
    "dropout": 0,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "beam": 4,
    "truncate": 400,
}


class TrainingOptions(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A new run replaces some of these defaults: see `defaults.choose_options`.

    A stored run that lacks a field gets the default given here, so none may change.
    """

    # Budget. With both set, the run ends at whichever comes first.
    minutes: float | None = Field(default=None, gt=0, description="How long to train.")
    steps: int | None = Field(default=None, ge=1, description="How many batches to train on.")

    # Tokenization. A run that starts from a model inherits it.
    tokens: TokenKind = Field(
        default="words", description="Split text into words, characters, or at spaces."
    )
    keep_case: bool = Field(default=False, description="Keep capital letters in the tokens.")

    # The network. A run that starts from a model keeps that model's sizes and pointer.
    paper: bool = Field(default=False, description="Use the paper's own network and loss.")
    attention: AttentionKind = Field(
        default="additive", description="The attention score: additive or bilinear."
    )
    pointer: bool = Field(default=True, description="Give it a pointer, so that it can copy.")
    coverage: bool = Field(default=True, description="Let attention see where it has been.")
    vocab_size: int = Field(default=6000, ge=5, description="The most entries in the vocabulary.")
    min_examples: int = Field(
        default=3, ge=1, description="A word in fewer examples stays unknown."
    )
    embed_dim: int = Field(default=128, description="The size of an embedding.")
    hidden_dim: int = Field(default=256, description="The size of the decoder's state.")
    encoder_dim: int | None = Field(default=None, description="The size of an encoder state.")
    attention_dim: int | None = Field(
        default=None, description="The size of attention's hidden layer."
    )
    encoder_layers: int = Field(default=2, description="The number of the encoder's layers.")

    # The search settings that the model will carry. Training reads only `truncate`.
    beam: int | None = Field(default=None, description="How many hypotheses to keep.")
    min_length: int | None = Field(default=None, description="The fewest tokens in an output.")
    max_length: int | None = Field(default=None, description="The most tokens in an output.")
    no_repeat_ngram: int | None = Field(
        default=None, description="Block repeated n-grams of this length."
    )
    truncate: int | None = Field(default=None, description="Read only this many source tokens.")

    # Loss terms beside -log P(target).
    generator_weight: float = Field(
        default=0.3, ge=0, description="Weight of the generator's own loss."
    )
    coverage_weight: float = Field(default=0.5, ge=0, description="Weight of the coverage loss.")
    miss_weight: float = Field(
        default=1.0, ge=0, le=1, description="Weight of targets that it cannot write."
    )
    rouge_weight: float = Field(
        default=0.0, ge=0, description="Weight of ROUGE on the model's own outputs."
    )
    samples: int = Field(
        default=4, ge=2, le=64, description="Outputs to sample for --rouge-weight."
    )

    # Sampling and augmentation.
    skip_repeats: bool = Field(
        default=False, description="Leave out targets that repeat themselves."
    )
    hide_words: float = Field(
        default=0.03, ge=0, le=0.5, description="Make this share of source words unknown."
    )
    append_text: float = Field(
        default=0.0, ge=0, le=1, description="Add other text in this share of batches."
    )
    fragments: float = Field(
        default=0.0, ge=0, le=1, description="Train on fragments in this share of batches."
    )
    favour_long: float = Field(
        default=0.0, ge=0, le=4, description="Above 0, draw long targets more often."
    )

    batch_size: int = Field(default=128, ge=1, description="The number of pairs in a batch.")
    sort_pool: int = Field(
        default=0, ge=0, description="Sort by length within this many batches; 0 sorts all pairs."
    )
    learning_rate: float = Field(
        default=3e-3, gt=0, description="The highest learning rate of the run."
    )
    weight_decay: float = Field(default=0.05, ge=0, description="AdamW's weight decay.")
    dropout: float = Field(default=0.15, ge=0, lt=1, description="The dropout rate.")
    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto", description="The number format: auto, bf16 or fp32."
    )
    validations: int = Field(default=20, ge=1, le=1000, description="How many times to validate.")
    seed: int = Field(
        default=0, ge=0, lt=2**63, description="With --steps, one seed gives one result."
    )

    def with_paper_defaults(self) -> TrainingOptions:
        """If `paper` is set, fill each unset option with the paper's value."""
        if not self.paper:
            return self
        explicit = self.model_dump(exclude_unset=True)
        for name, value in _PAPER_FIXED_VALUES.items():
            if explicit.get(name, value) != value:
                raise InputError(f"The paper's network has {name} {value}, not {explicit[name]}.")
        return TrainingOptions.model_validate(_PAPER_DEFAULTS | _PAPER_FIXED_VALUES | explicit)

    @property
    def is_timed(self) -> bool:
        return self.minutes is not None or self.steps is None

    def get_fraction_done(self, step: int, seconds: float) -> float:
        by_steps = step / self.steps if self.steps else 0.0
        by_time = seconds / (60 * (self.minutes or DEFAULT_MINUTES)) if self.is_timed else 0.0
        return min(1.0, max(by_steps, by_time))
