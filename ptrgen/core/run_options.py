"""Options of one run: search settings and what-if interventions."""

import re
from collections.abc import Mapping, Sequence
from operator import not_
from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from ptrgen.core import limits
from ptrgen.core.errors import InputError, validate_model

SEARCH_SETTING_RANGES = {
    "beam": (1, limits.MAX_BEAM_WIDTH),
    "min_length": (0, limits.MAX_OUTPUT_STEPS),
    "max_length": (1, limits.MAX_OUTPUT_STEPS),
    "no_repeat_ngram": (0, limits.MAX_NGRAM_SIZE),
    "truncate": (0, limits.MAX_SOURCE_TOKENS),
}


class SearchOptions(BaseModel, frozen=True, extra="forbid"):
    """The search settings that one run overrides. None keeps the model's default."""

    beam: int | None = Field(default=None, description="The beam width. 1 is greedy search.")
    min_length: int | None = Field(default=None, description="Minimum output length in tokens.")
    max_length: int | None = Field(default=None, description="Maximum output length in tokens.")
    no_repeat_ngram: int | None = Field(
        default=None, description="Block repeated n-grams of this length."
    )
    truncate: int | None = Field(
        default=None, description="Truncate the source to this many tokens. 0 keeps all."
    )

    @classmethod
    def from_arguments(cls, positional: Sequence[object], keywords: Mapping[str, object]) -> Self:
        """Build options from a public method's arguments. `positional` is in field order."""
        names = list(SearchOptions.model_fields)[: len(positional)]
        if len(positional) > len(names) or keywords.keys() & names:
            raise InputError(f"Give each search setting once: {', '.join(SEARCH_SETTING_RANGES)}.")
        return validate_model(cls, {**dict(zip(names, positional, strict=True)), **keywords})


class SearchSettings(SearchOptions, frozen=True):
    """Complete search settings: a model's defaults, or those with a run's options applied."""

    beam: int = 1
    min_length: int = 0
    max_length: int = 100
    no_repeat_ngram: int = 0
    truncate: int = 0
    # Set only by a model: the forced first token, and whether the stop token is forced at
    # `max_length`.
    first_token: str = Field(default="", exclude_if=not_)
    ends_by_force: bool = Field(default=False, exclude_if=not_)

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        for name, (minimum, maximum) in SEARCH_SETTING_RANGES.items():
            if not minimum <= (value := getattr(self, name)) <= maximum:
                raise ValueError(f"The {name} is {value}; it must be from {minimum} to {maximum:,}")
        if self.min_length > self.max_length:
            raise ValueError(
                f"The minimum length ({self.min_length}) is above the maximum length "
                f"({self.max_length}). Lower the minimum, or raise the maximum"
            )
        return self

    def with_overrides(self, overrides: Mapping[str, object]) -> SearchSettings:
        """Return these settings with `overrides` applied. None values are ignored."""
        updates = {name: value for name, value in overrides.items() if value is not None}
        return validate_model(SearchSettings, self.model_dump() | updates) if updates else self

    def __str__(self) -> str:
        parts = ["greedy search" if self.beam == 1 else f"beam {self.beam}"]
        if self.min_length:
            parts.append(f"{self.min_length} to {self.max_length} tokens")
        else:
            parts.append(f"at most {self.max_length} tokens")
        if self.no_repeat_ngram:
            parts.append(f"no {self.no_repeat_ngram}-gram twice")
        if self.truncate:
            parts.append(f"reading the first {self.truncate:,} tokens")
        if self.first_token:
            parts.append(f"starting with {self.first_token}")
        return ", ".join(parts)


_Token = Annotated[str, Field(max_length=limits.MAX_TOKEN_CHARACTERS)]
_Probability = Annotated[float, Field(ge=0, le=1)]
_StepIndex = Annotated[int, Field(ge=0, lt=limits.MAX_OUTPUT_STEPS)]
# (layer index, head index) of a cross-attention head.
Head = tuple[NonNegativeInt, NonNegativeInt]
_HEAD_NAME_PATTERN = re.compile(r"layer ([1-9][0-9]{0,2}), head ([1-9][0-9]{0,2})")


def format_head_name(head: Head) -> str:
    """Return the name of the head's attention map, with 1-based indices."""
    return f"layer {head[0] + 1}, head {head[1] + 1}"


def parse_head_name(name: str) -> Head | None:
    """Invert `format_head_name`. Return None if `name` is that of another map."""
    match = _HEAD_NAME_PATTERN.fullmatch(name)
    return (int(match[1]) - 1, int(match[2]) - 1) if match else None


class WhatIf(BaseModel, frozen=True, extra="forbid"):
    """Interventions on a run. The defaults change nothing. Indices are 0-based."""

    # Source positions masked from attention.
    hide: tuple[int, ...] = Field(default=(), max_length=limits.MAX_SOURCE_TOKENS)
    p_gen: _Probability | None = None  # overrides the switch
    p_gen_step: int | None = Field(default=None, ge=0)  # restricts `p_gen` to this step
    p_gen_at: tuple[tuple[_StepIndex, _Probability], ...] = Field(
        default=(), max_length=limits.MAX_OUTPUT_STEPS
    )
    hard: bool = False  # rounds p_gen to 0 or 1
    # Words removed from the vocabulary.
    unknown: tuple[_Token, ...] = Field(default=(), max_length=limits.MAX_SOURCE_TOKENS)
    vocab_size: int | None = Field(default=None, ge=4)  # keeps only the first entries
    # Forced output prefix.
    start: tuple[_Token, ...] = Field(default=(), max_length=limits.MAX_OUTPUT_STEPS)
    heads_off: tuple[Head, ...] = Field(default=(), max_length=limits.MAX_ABLATED_HEADS)

    def get_fixed_p_gen(self, step: int) -> float | None:
        """Return the p_gen override at `step`. `p_gen_at` takes precedence over `p_gen`."""
        default_p_gen = self.p_gen if self.p_gen_step in (None, step) else None
        return dict(self.p_gen_at).get(step, default_p_gen)


class RunOptions(SearchOptions, WhatIf, frozen=True):
    """All options of one run as one value, for cache keys and links.

    Old lesson links hold a hash of this class's `repr`, so a new field needs `repr=False`.
    """

    watch: _Token = ""
    # More words to watch, which only the Python API sets.
    also_watch: tuple[_Token, ...] = Field(default=(), repr=False, exclude=True)
    occlusion: bool = False
    reliance: bool = Field(default=False, repr=False)
    induction: bool = Field(default=False, repr=False)  # fills `Trace.induction_scores`

    @property
    def watched_words(self) -> list[str]:
        return [word.strip() for word in (self.watch, *self.also_watch) if word.strip()]

    @property
    def what_if(self) -> WhatIf:
        return WhatIf(**{name: getattr(self, name) for name in WhatIf.model_fields})

    @property
    def affects_output(self) -> bool:
        has_search_options = any(getattr(self, name) is not None for name in SEARCH_SETTING_RANGES)
        return has_search_options or self.what_if != DEFAULT_WHAT_IF

    def to_teacher_forcing(self) -> Self:
        """Return a copy without the search settings and `start`, which a reference excludes."""
        return self.model_copy(update=dict.fromkeys(SEARCH_ONLY_FIELDS) | {"start": ()})


SEARCH_ONLY_FIELDS = ("beam", "min_length", "max_length", "no_repeat_ngram")
DEFAULT_WHAT_IF, DEFAULT_RUN_OPTIONS = WhatIf(), RunOptions()
