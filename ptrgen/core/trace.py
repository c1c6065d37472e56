"""The immutable record of one model run. Pages, charts and commands read only this.

`Trace` and `Step` hold the fields that every run has, including recordings from other programs.
`FullTrace` and `FullStep` also guarantee ids and probabilities.
"""

import math
from collections.abc import Sized
from itertools import accumulate, chain, pairwise
from operator import add, not_
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, model_validator

from ptrgen.core import limits, migrations
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.run_options import Head, SearchSettings, WhatIf, parse_head_name
from ptrgen.core.tokens import (
    CHARACTER_TOKENIZER_NAME,
    SUBWORD_MARKS,
    Span,
    TargetKind,
    assemble_text,
)

if TYPE_CHECKING:
    import pandas as pd

TOP_K = 5  # minimum number of candidates stored per distribution
VECTOR_PREFIX_LENGTH = 8  # number of leading components stored per state vector
COPY_SHARE_THRESHOLD = 0.5  # a token with a larger copy share counts as copied
# Standard map names.
ATTENTION, COPY_ATTENTION, OCCLUSION = "attention", "copy_attention", "occlusion"

BlockReason = Literal["min_length", "no_repeat_ngram"]
AttentionMap = tuple[float, ...]  # a weight for each source position
Share = Annotated[float, Field(ge=0, le=1)]
Vector = Annotated[tuple[FiniteFloat, ...], Field(max_length=VECTOR_PREFIX_LENGTH)]


class Candidate(BaseModel, frozen=True):
    """The probabilities of one token at one step."""

    token: str  # normalized form
    text: str  # display form; a source token keeps its original spelling
    id: int  # in the extended vocabulary
    p_vocab: float  # the generator's probability
    p_pointer: float  # attention summed over the token's source positions
    generated: float  # p_gen * p_vocab
    copied: float  # (1 - p_gen) * p_pointer
    probability: float  # generated + copied
    rank: int  # 1 for the most probable token
    blocked: BlockReason | None = None  # the search setting that blocks this token


class Step(BaseModel, frozen=True):
    """One decoded or teacher-forced token, and the values that the model computed for it."""

    token: str
    text: str
    space_before: bool = True
    id: int | None = None
    p_vocab: float | None = None
    p_pointer: float | None = None
    generated: float | None = None
    copied: float | None = None
    probability: float | None = None
    rank: int | None = None
    p_gen: float | None  # None without a pointer
    switch_terms: dict[str, float] = {}  # the terms sum to the logit of the predicted p_gen
    copy_share: float | None = None  # copied / probability; None where the probability is 0
    attention: AttentionMap
    copy_attention: AttentionMap | None = None  # set if there is a separate copy attention
    other_maps: dict[str, AttentionMap] = {}  # additional maps, such as per-head attention
    state: Vector = ()  # leading components of s_t and c_t; native network only
    context: Vector = ()
    coverage_loss: float
    # Sorted by descending probability. Contains the `TOP_K` best tokens for any p_gen.
    candidates: tuple[Candidate, ...] = ()
    kind: TargetKind
    miss: bool = False  # a reference token that the model cannot output, scored as <unk>
    loss: float | None = None  # -log probability; None where the probability is 0
    # The share of `probability` that is lost when the source positions that hold this token are
    # hidden. 0 if the source lacks the token, and None if it was not measured.
    reliance: Share | None = Field(default=None, exclude_if=lambda value: value is None)
    # The share that is lost when each of the trace's `source_parts` is hidden.
    part_reliance: tuple[Share, ...] = Field(default=(), exclude_if=not_)

    @model_validator(mode="after")
    def _validate_numbers(self) -> Self:
        rows = [*self.maps.values(), [self.p_gen or 0, self.copy_share or 0]]
        entries: list[Step | Candidate] = [self, *self.candidates]
        for entry in entries:
            probabilities = (
                entry.p_vocab,
                entry.p_pointer,
                entry.generated,
                entry.copied,
                entry.probability,
            )
            rows.append([probability or 0 for probability in probabilities])
        total = sum(map(sum, rows)) + self.switch_logit + self.coverage_loss + (self.loss or 0)
        if not (
            math.isfinite(total) and all(row and 0 <= min(row) <= max(row) <= 1.001 for row in rows)
        ):
            raise ValueError(
                "a step has a value that is not finite or a probability outside [0, 1]"
            )
        return self

    @property
    def maps(self) -> dict[str, AttentionMap]:
        """Every map over the source, by name."""
        copy_map = {} if self.copy_attention is None else {COPY_ATTENTION: self.copy_attention}
        return {ATTENTION: self.attention} | copy_map | self.other_maps

    @property
    def pointer_attention(self) -> AttentionMap:
        """The attention distribution that the pointer uses."""
        return self.copy_attention or self.attention

    @property
    def peak_position(self) -> int:
        """The source position with the most attention."""
        return self.attention.index(max(self.attention))

    @property
    def is_unk(self) -> bool:
        return self.miss or self.kind == "neither"

    @property
    def is_copied(self) -> bool:
        return (self.copy_share or 0) > COPY_SHARE_THRESHOLD

    @property
    def p_copy(self) -> float | None:
        return None if self.p_gen is None else 1 - self.p_gen

    @property
    def switch_logit(self) -> float:
        return sum(self.switch_terms.values())

    @property
    def predicted_p_gen(self) -> float:
        """The switch's output before any what-if overrides it."""
        return (1 + math.tanh(self.switch_logit / 2)) / 2  # the sigmoid, without overflow

    @property
    def switch_push(self) -> float | None:
        """Negative gradient of the loss with respect to the switch logit.

        It equals the generator's share of this token minus p_gen, so training raises p_gen if it is
        positive. None if no gradient flows.
        """
        if self.p_gen is None or self.copy_share is None or self.is_p_gen_overridden:
            return None
        return 1 - self.copy_share - self.p_gen

    @property
    def is_p_gen_overridden(self) -> bool:
        return bool(self.switch_terms) and abs((self.p_gen or 0) - self.predicted_p_gen) > 1e-5


class FullStep(Step, frozen=True):
    id: int
    p_vocab: float
    p_pointer: float
    generated: float
    copied: float
    probability: float
    rank: int

    @model_validator(mode="after")
    def _validate_candidates(self) -> Self:
        if sum(candidate.id == self.id for candidate in self.candidates) != 1:
            raise ValueError("a step's id must occur exactly once in its candidates")
        return self


class BeamNode(BaseModel, frozen=True):
    """One hypothesis expanded during beam search."""

    step: int
    parent: int | None  # index of the node that it extends
    text: str
    probability: float
    log_probability: float  # of the whole hypothesis
    fate: Literal["kept", "dropped", "ended", "cut_off", "won"]


class Trace(BaseModel, frozen=True):
    format_version: int = migrations.TRACE_VERSION
    model: str
    architecture: str = "ptrgen"
    variant: tuple[str, ...] = ()  # native network only, such as ("additive", "tied")
    tokenizer: str = "ptrgen"
    mode: Literal["greedy", "beam", "reference"]
    beam: int = 1
    search: SearchSettings | None = None  # None if not recorded
    what_if: WhatIf = WhatIf()
    has_pointer: bool
    has_coverage: bool | None  # None if not recorded
    attention_only: bool = True  # true if ids and probabilities are absent
    vocab_size: int | None = None
    unk_id: int | None = None
    eos_id: int | None = None
    typed_text: str  # the input text before truncation
    unread_tokens: int = Field(default=0, ge=0)  # number of truncated tokens
    source: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_SOURCE_TOKENS)  # normalized
    source_text: tuple[str, ...]  # display form
    source_spans: tuple[Span, ...]  # in typed_text; empty for a start or end marker
    source_ids: tuple[int, ...] | None = None  # extended-vocabulary ids, used by the pointer
    encoder_ids: tuple[int, ...] | None = None  # embedding input
    # Leading components of each h_i; native network only.
    encoder_states: tuple[Vector, ...] = ()
    sizes: dict[str, int] = {}  # full dimensions of the truncated vectors
    oov_words: tuple[str, ...]
    steps: tuple[Step, ...] = Field(
        min_length=1, max_length=limits.MAX_OUTPUT_STEPS
    )  # with the stop step
    cut_off: bool = False  # the output did not end with <eos>
    decoded: str | None = None  # output text, if the tokenizer has its own decoder
    beam_tree: tuple[BeamNode, ...] = ()
    notes: tuple[str, ...] = ()
    # The source is a prompt. Each map sums to less than 1, and the rest goes to the output so far.
    is_decoder_only: bool = Field(default=False, exclude_if=not_)
    # The number of markers, such as a chat template's tokens, before and after the text.
    marker_counts: tuple[NonNegativeInt, NonNegativeInt] = Field(
        default=(0, 0), exclude_if=lambda counts: not any(counts)
    )
    # The lines or paragraphs of typed_text that `Step.part_reliance` refers to.
    source_parts: tuple[Span, ...] = Field(default=(), exclude_if=not_)
    # The model's induction score for each of `heads`. Empty unless it was requested.
    induction_scores: tuple[Share, ...] = Field(default=(), exclude_if=not_)

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        """Check the invariants that views rely on, since a trace can come from a file."""
        maps = [step.maps for step in self.steps]
        rows: list[Sized] = [
            self.source_text,
            self.source_spans,
            *(row for step_maps in maps for row in step_maps.values()),
        ]
        rows += [self.encoder_states] if self.encoder_states else []
        if any(len(row) != len(self.source) for row in rows):
            raise ValueError("source_text, source_spans and all maps must be as long as the source")
        if any(step_maps.keys() != maps[0].keys() for step_maps in maps):
            raise ValueError("every step must have the same maps")
        for name in ("source_spans", "source_parts"):
            offsets = [0, *chain.from_iterable(getattr(self, name)), len(self.typed_text)]
            if any(left > right for left, right in pairwise(offsets)):
                raise ValueError(f"{name} must be ordered and within typed_text")
        if any(len(step.part_reliance) != len(self.source_parts) for step in self.steps):
            raise ValueError("each step's part_reliance must be as long as source_parts")
        if any((step.reliance is not None) != self.has_reliance for step in self.steps):
            raise ValueError("either every step or no step must have a reliance")
        if self.induction_scores and len(self.induction_scores) != len(self.heads):
            raise ValueError("induction_scores must have one score for each head")
        if sum(self.marker_counts) >= len(self.source):
            raise ValueError("marker_counts must leave at least one source token")
        if not all([*self.source, *self.source_text, *(step.token for step in self.steps)]):
            raise ValueError("no token may be empty")
        if any((step.p_gen is not None) != self.has_pointer for step in self.steps):
            raise ValueError("each step must have a p_gen if, and only if, there is a pointer")
        parents = enumerate(node.parent for node in self.beam_tree)
        if any(parent is not None and not 0 <= parent < i for i, parent in parents):
            raise ValueError("each beam node must come after its parent")
        if self.beam_tree and not any(node.fate == "won" for node in self.beam_tree):
            raise ValueError("beam_tree must have a node whose fate is 'won'")
        return self

    @property
    def full(self) -> FullTrace:
        """This trace as a `FullTrace`. Raises `InputError` if it is attention-only."""
        if not isinstance(self, FullTrace):
            raise InputError("This recording holds attention and p_gen only.")
        return self

    @property
    def words(self) -> tuple[Step, ...]:
        """The steps without the stop step."""
        return self.steps if self.cut_off else self.steps[:-1]

    @property
    def text(self) -> str:
        """The detokenized output."""
        return self.get_text_range(0, len(self.words)) if self.decoded is None else self.decoded

    def get_text_range(self, start: int, end: int) -> str:
        """Return the detokenized text of `steps[start:end]`."""
        steps = self.steps[start:end]
        spaces = [step.space_before and t > 0 for t, step in enumerate(steps)]
        return assemble_text([step.text for step in steps], spaces, self.tokenizer)

    @property
    def source_unk_mask(self) -> list[bool]:
        """For each source position, whether the encoder read <unk> there."""
        if self.encoder_ids is None:
            return [token in self.oov_words for token in self.source]
        return [token_id == self.unk_id for token_id in self.encoder_ids]

    @property
    def source_marker_mask(self) -> list[bool]:
        """For each source position, whether it holds a token that is not part of the text."""
        before, after = self.marker_counts
        if not (before or after or self.is_decoder_only):  # older traces have no counts
            return [start == end for start, end in self.source_spans]
        return [not before <= i < len(self.source) - after for i in range(len(self.source))]

    @property
    def has_reliance(self) -> bool:
        return self.steps[0].reliance is not None

    @property
    def sink_position(self) -> int | None:
        """The position on which a decoder-only model's idle heads put their attention."""
        return 0 if self.is_decoder_only and len(self.source) > 1 else None

    def get_peak_position(self, step_index: int, map_name: str = ATTENTION) -> int:
        """Return the source position with the largest weight, other than `sink_position`."""
        weights = self.steps[step_index].maps[map_name]
        positions = (i for i in range(len(weights)) if i != self.sink_position)
        return max(positions, key=weights.__getitem__)

    def get_output_attention(self, map_name: str = ATTENTION) -> list[float]:
        """Return for each step the share of the attention that goes to the output so far."""
        if not self.is_decoder_only or map_name == OCCLUSION:
            return [0.0] * len(self.steps)
        return [max(0.0, 1 - sum(row)) if t else 0.0 for t, row in enumerate(self.map(map_name))]

    @property
    def unit(self) -> str:
        """The display name of a token: "word", "token" or "character"."""
        if self.tokenizer in SUBWORD_MARKS:
            return "token"
        return "character" if self.tokenizer == CHARACTER_TOKENIZER_NAME else "word"

    @property
    def map_names(self) -> list[str]:
        return list(self.steps[0].maps)

    @property
    def heads(self) -> list[Head]:
        """The attention heads that have a map in this trace."""
        return list(filter(None, map(parse_head_name, self.steps[0].other_maps)))

    @property
    def is_plain_transformer(self) -> bool:
        """Whether the model is a Transformer without a pointer."""
        return bool(self.heads) and not self.has_pointer

    @property
    def generator_size(self) -> int | None:
        """The vocabulary size after applying the what-if `vocab_size`."""
        if self.vocab_size is None or self.what_if.vocab_size is None:
            return self.vocab_size
        return min(self.vocab_size, self.what_if.vocab_size)

    def map(self, name: str = ATTENTION) -> list[AttentionMap]:
        """Return the map `name`, with one row per step."""
        if name not in (names := self.map_names):
            listed_names = "; ".join(names[:6]) + ("; and more" if len(names) > 6 else "")
            raise InputError(f"There is no map {name[:40]!r}. This run has {listed_names}.")
        return [step.other_maps.get(name) or step.maps[name] for step in self.steps]

    @property
    def loss(self) -> float | None:
        """The mean loss per step, or None if any step has probability 0."""
        losses = [step.loss for step in self.steps if step.loss is not None]
        return sum(losses) / len(losses) if len(losses) == len(self.steps) else None

    @property
    def misses(self) -> int:
        """The number of reference tokens that the model cannot output."""
        return sum(step.miss for step in self.steps)

    @property
    def overlap(self) -> float:
        """The coverage loss of all steps, summed."""
        return sum(step.coverage_loss for step in self.steps)

    @property
    def coverage(self) -> list[AttentionMap]:
        """For each step, the attention of all steps before it, summed."""
        previous_attention = (step.attention for step in self.steps[:-1])
        zeros = (0.0,) * len(self.source)
        return list(
            accumulate(
                previous_attention, lambda a, b: tuple(map(add, a, b, strict=True)), initial=zeros
            )
        )

    def to_json(self) -> str:
        return self.model_dump_json()

    def to_html(self) -> str:
        """Render the player for this trace as a self-contained HTML page."""
        from ptrgen.viz.player import standalone

        return standalone.render_trace_document(self)

    def _repr_html_(self) -> str:
        from ptrgen.viz.player import standalone

        return standalone.render_notebook_frame(self)

    def __repr__(self) -> str:
        return f"<ptrgen.Trace of {self.model}, {len(self.steps)} steps: {self.text!r}>"

    @staticmethod
    def from_json(text: str | bytes) -> Trace:
        message_prefix = "This is not a ptrgen trace: "
        fields = migrations.parse_versioned_json(
            message_prefix + "it", text, migrations.TRACE_VERSION
        )
        try:
            fields = migrations.migrate_trace(fields)
        except migrations.READ_ERRORS:
            raise InputError(message_prefix + "its source or its steps are corrupt.") from None
        return validate_model(
            Trace if fields.get("attention_only") else FullTrace, fields, message_prefix
        )

    def to_pandas(self) -> pd.DataFrame:
        """Return one row per step. An attention-only trace omits its empty columns."""
        import pandas as pd

        excluded_fields = {"candidates", "switch_terms", "space_before", "state", "context"}
        excluded_fields |= {"copy_attention", "other_maps"}
        rows = [
            step.model_dump(exclude=excluded_fields)
            | {f"switch_{name}": value for name, value in step.switch_terms.items()}
            for step in self.steps
        ]
        table = pd.DataFrame(rows).rename_axis("step")
        return table.dropna(axis="columns", how="all") if self.attention_only else table


class FullTrace(Trace, frozen=True):
    attention_only: Literal[False] = False
    vocab_size: int
    unk_id: int
    eos_id: int
    source_ids: tuple[int, ...]
    encoder_ids: tuple[int, ...]
    steps: tuple[FullStep, ...] = Field(min_length=1, max_length=limits.MAX_OUTPUT_STEPS)

    @model_validator(mode="after")
    def _validate_ids(self) -> Self:
        if not len(self.source_ids) == len(self.encoder_ids) == len(self.source):
            raise ValueError("source_ids and encoder_ids must be as long as the source")
        oov_indices = {i - self.vocab_size for i in self.source_ids if i >= self.vocab_size}
        if oov_indices != set(range(len(self.oov_words))):
            raise ValueError("the source's temporary ids must match oov_words")
        return self
