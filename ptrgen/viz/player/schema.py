"""The player's payload. `make frontend` generates its TypeScript types from these classes."""

from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from ptrgen.core.run_options import Head, WhatIf
from ptrgen.core.tokens import TargetKind
from ptrgen.core.trace import Candidate

Json = dict[str, Any]
RunName = Literal["free", "fed"]  # free-running, or teacher-forced
type ByRun[Value] = dict[RunName, Value]
IndexRange = tuple[int, int]  # start, stop


class Cursor(TypedDict):
    """The step, run and map that the player displays."""

    step: int
    run: RunName
    map: str


class SourceToken(TypedDict):
    token: str
    text: str
    id: int | None
    state: list[float]  # leading components of the encoder state
    unknown: bool
    # "marker": added by a template. "sink": see `Trace.sink_position`. "output": an extra last
    # position of a decoder-only model's maps, which holds the attention to the output so far.
    role: Literal["text", "marker", "sink", "output"]
    gap: str  # the preceding whitespace: "", a space or a newline


class TraceStepFields(TypedDict):
    """The fields that are copied unchanged from `core.trace.Step`."""

    token: str
    space_before: bool
    id: int | None
    p_vocab: float | None
    p_pointer: float | None
    generated: float | None
    copied: float | None
    probability: float | None
    p_gen: float | None
    p_copy: float | None
    switch_terms: dict[str, float]
    switch_logit: float
    switch_push: float | None
    copy_share: float | None
    reliance: float | None
    state: list[float]
    context: list[float]
    coverage_loss: float
    kind: TargetKind
    miss: bool
    loss: float | None


class StepPayload(TraceStepFields):
    text: str  # without subword marks, like that of each candidate
    candidates: list[Candidate]
    maps: dict[str, list[float]]
    sparse: dict[str, list[int]]  # see `sparse_maps`
    peaks: dict[str, int]  # the position of each map's largest weight
    piece: str | None  # `text`, if the tokens are subwords
    unknown: bool
    own_p_gen: float  # the switch's output before any what-if
    switch_was_set: bool
    kind_name: str
    why: str
    # Indices into `candidates`, by descending probability in each distribution.
    generator: list[int]
    pointer: list[int]
    final: list[int]


class RunPayload(TypedDict):
    steps: list[StepPayload]
    notices: list[str]
    loss: float | None
    misses: int
    overlap: float
    most_attending_step: list[int]  # for each source position


class GlossaryEntry(TypedDict):
    name: str
    text: str
    equations: list[tuple[str, str]]  # MathML, and the equation's number in the paper
    part: str  # the label of its button in the network panel
    caption: str | None
    variant: str
    code: str  # the location of `source`
    source: str


class DiffWord(TypedDict):
    text: str
    probability: float | None
    marked: bool


class DiffLine(TypedDict):
    label: str
    words: list[DiffWord]


class LossSummary(TypedDict):
    mean: float | None
    misses: int


class ChangesData(TypedDict):
    phrases: list[str]
    original: DiffLine
    changed: list[DiffLine]  # the what-if; for a head ablation, also its control
    losses: list[LossSummary]


class WhyNotData(TypedDict):
    word: str
    answers: ByRun[list[str]] | None


class HeadScore(TypedDict):
    head: Head
    name: str
    copy_score: float
    induction_score: float | None


class HeadsData(TypedDict):
    heads: list[HeadScore]
    steps: int  # the number of steps that the copy scores average
    can_turn_off: bool
    recorded: list[list[Head]]  # the recorded ablations, without their controls


class ModelChoice(TypedDict):
    label: str
    model: str


class NetworkData(TypedDict):
    frames: ByRun[list[list[int]]]  # for each step, indices into `groups`
    groups: list[str]  # SVG
    size: tuple[int, int]
    parts: dict[str, str]  # glossary key -> a sentence about the output shape
    stages: list[ModelChoice]


class ModelOutput(TypedDict):
    model: str
    trait: str
    phrases: list[tuple[str, str]]  # text, and its origin or error type
    remark: str


class SentenceHeatmap(TypedDict):
    rows: list[IndexRange]
    columns: list[IndexRange]
    shares: dict[str, list[list[float]]]


class OutputSegment(TypedDict):
    steps: IndexRange
    positions: IndexRange | None
    jumps: bool


class OovWord(TypedDict):
    text: str
    id: int
    steps: list[int]


class CircuitData(TypedDict):
    waterfalls: ByRun[list[list[tuple[float, float]]]]
    sigmoid: list[tuple[float, float]]


class TokenIds(TypedDict):
    position: int | None
    embedded: int | None
    fed_back: int
    stops: bool


class GeneratorLoss(TypedDict):
    alone: float | None


class KindTotal(TypedDict):
    kind: TargetKind
    name: str
    words: int
    loss: float | None
    misses: int


class TotalsData(TypedDict):
    kinds: list[KindTotal]
    coverage: float


class DepartureData(TypedDict):
    step: int | None
    free: list[DiffWord]
    fed: list[DiffWord]


class DependentPhrase(TypedDict):
    text: str
    steps: IndexRange
    shares: list[float]  # for each line, the share of probability that hiding it removes
    lines: list[int]  # the indices of the lines that the phrase depends on


class DependenceData(TypedDict):
    lines: list[str]
    parts: list[DependentPhrase]


class PanelData(TypedDict, total=False):
    """The data that only one panel needs, by panel name."""

    ribbons: ByRun[list[str]]  # a caption for each step
    changes: ChangesData
    why_not: WhyNotData
    heads: HeadsData
    dependence: ByRun[DependenceData]
    network: NetworkData
    versus: list[ModelOutput]
    coverage: ByRun[list[list[float]]]
    heatmap: ByRun[SentenceHeatmap | None]
    origins: ByRun[list[list[OutputSegment]]]
    vocabulary: ByRun[list[OovWord]]
    circuit: CircuitData
    journey: ByRun[list[TokenIds]]
    shrink: list[int]
    costs: list[GeneratorLoss]
    totals: TotalsData
    departure: DepartureData


class PlayerPayload(BaseModel, frozen=True, extra="forbid"):
    id: str  # the player rebuilds its panels when this changes
    subject: str  # a step index stays valid until this changes
    panels: list[str]
    reasons: dict[str, str]  # panel name -> the message that replaces the panel
    lacking: list[str]  # descriptions of the panels that a recording cannot show
    live: bool
    can_reset: bool
    attention_only: bool
    only_fed: bool
    only_softmax: bool
    model: str
    unit: str
    has_pieces: bool
    is_decoder_only: bool
    has_reliance: bool
    has_pointer: bool
    has_coverage: bool | None
    maps: list[str]
    vocab_size: int | None
    generator_size: int | None
    unk_id: int | None
    eos_id: int | None
    what_if: WhatIf
    search: str
    beam: int
    source: list[SourceToken]
    unread: str  # the text after the truncation point
    unread_tokens: int
    runs: ByRun[RunPayload]
    details: PanelData
    glossary: dict[str, GlossaryEntry]


class StartPayload(BaseModel, frozen=True, extra="forbid"):
    """The first screen. If `text` cannot be traced, `player` is None and `messages` says why."""

    tasks: list[ModelChoice]
    task: str | None  # the label of the current model's task
    text: str
    is_editable: bool  # False for a recording
    messages: list[str]
    player: PlayerPayload | None
    cursor: Cursor | None
    autoplay: bool
