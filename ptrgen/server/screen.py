"""Resolves a `ViewState` to the trace and step that the player, charts and exports display."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ptrgen.core import limits
from ptrgen.core.trace import ATTENTION, Trace
from ptrgen.core.trace_source import TraceSource
from ptrgen.data.examples import get_comparison_model
from ptrgen.server.pages import PAGES, RevealMode
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.server.view_state import ViewState
from ptrgen.text.tokenizer import is_blank
from ptrgen.viz.player.payload import find_initial_map, find_initial_step, is_teacher_forced
from ptrgen.viz.player.schema import Json, RunName
from ptrgen.viz.player.trace_set import TraceSet


@dataclass(frozen=True)
class Screen:
    state: ViewState
    runs: TraceSet
    panels: Sequence[str]
    reveal_mode: RevealMode = None

    @classmethod
    def from_state(cls, state: ViewState, page: str, models: Mapping[str, TraceSource]) -> Screen:
        model = models[state.model].select(state.recording)
        # Reliance colours a Transformer's output, and the Switch page compares it with p_gen.
        measured = state.options.model_copy(update={"reliance": True})
        options = measured if page == "switch" or model.can_ablate_heads else state.options
        runs = build_trace_set(model, state.text, state.reference, options)
        if runs.live and runs.free.is_plain_transformer and not options.reliance:
            runs = build_trace_set(model, state.text, state.reference, options := measured)
        if page == "loss" and runs.live and is_blank(state.reference):
            runs = build_trace_set(model, state.text, get_own_reference(runs), options)
        if page == "start" and runs.live:
            runs = runs._replace(other=models[get_comparison_model(state.model)].trace(state.text))
        panels = PAGES[page].panels
        if runs.free.heads:
            panels = PAGES[page].transformer_panels or panels
        return cls(state, runs, panels, PAGES[page].reveal_mode)

    @property
    def run(self) -> RunName:
        if is_teacher_forced(self.runs, self.panels):
            return "fed"
        return self.state.run if self.runs.fed else "free"

    @property
    def trace(self) -> Trace:
        return self.runs.to_dict()[self.run]

    @property
    def original(self) -> Trace | None:
        """The selected run without what-ifs, or None if none are applied."""
        return self.runs.original.to_dict().get(self.run) if self.runs.original else None

    @property
    def step(self) -> int:
        if self.state.step is None:
            return 0 if self.reveal_mode else find_initial_step(self.trace)
        return min(self.state.step, len(self.trace.steps) - 1)

    @property
    def map(self) -> str:
        if self.state.step is None and self.state.map == ATTENTION:  # the user has chosen nothing
            return find_initial_map((self.runs.original or self.runs).free)
        return self.state.map if self.state.map in self.trace.map_names else ATTENTION

    @property
    def cursor(self) -> Json:
        """The player's position: its step, run and map."""
        return {"step": self.step, "run": self.run, "map": self.map}

    def apply_cursor(self, cursor: Json) -> ViewState:
        """Return the view state at `cursor`. A run that the panels force is not stored in it."""
        state = replace(self.state, step=max(0, int(cursor["step"])), map=str(cursor["map"]))
        if is_teacher_forced(self.runs, self.panels):
            return state
        return replace(state, run="fed" if cursor["run"] == "fed" else "free")


def get_own_reference(runs: TraceSet) -> str:
    """Return the model's output as a reference, or the first source token if it is empty."""
    trace = runs.free
    is_too_long = len(trace.words) > limits.MAX_REFERENCE_TOKENS
    output = trace.get_text_range(0, limits.MAX_REFERENCE_TOKENS) if is_too_long else trace.text
    return trace.source_text[0] if is_blank(output) else output


def reset_page_state(state: ViewState, page: str) -> ViewState:
    """Return the state for entering `page`. A page with a reveal mode resets the step."""
    if page == "deck":  # opens the class plan, not the most recently read lesson
        return state.with_page_state(lesson=None, card=None, card_view=None)
    return replace(state, step=None) if PAGES[page].reveal_mode else state
