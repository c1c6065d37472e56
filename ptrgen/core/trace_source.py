"""`TraceSource`, and its implementation for recordings. This module does not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from ptrgen.core.errors import InputError
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, DEFAULT_WHAT_IF, RunOptions
from ptrgen.core.trace import Trace

ProgressCallback = Callable[[float], object]  # receives the completed fraction


def ignore_progress(_: float) -> None:
    pass


class TraceSource(Protocol):
    """Provides traces, by running a network (`LiveSource`) or from a file (`RecordedSource`)."""

    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str:
        """The display name of one token, such as "word" or "character"."""

    @property
    def recordings(self) -> Sequence[Trace]:
        """The recorded runs that `select` chooses among; empty for a live source."""

    @property
    def recording(self) -> Trace | None:
        """The selected recording; None for a live source."""

    @property
    def variants(self) -> Sequence[Trace]:
        """The what-if runs that were recorded with `recording`."""

    @property
    def can_ablate_heads(self) -> bool: ...

    def select(self, index: int) -> Self:
        """Return the source with `recordings[index]` selected, or `self` if there is none."""

    def tokenize(self, text: str) -> list[str]:
        """Return the model's tokens for `text`. A recording raises `InputError`."""

    def trace(
        self,
        text: str,
        reference: str | None = None,
        options: RunOptions = DEFAULT_RUN_OPTIONS,
        on_progress: ProgressCallback = ignore_progress,
    ) -> Trace: ...


@dataclass(frozen=True)
class RecordedSource:
    recordings: Sequence[Trace]
    what_if_runs: Sequence[Trace] = ()  # each varies the recording that has its `typed_text`
    missing_run_hint: str = "Anything more needs the model itself."
    index: int = 0
    can_ablate_heads = False

    @classmethod
    def from_runs(cls, runs: Sequence[Trace], missing_run_hint: str) -> Self:
        """Treat each of `runs` that has a what-if as a variant of the run without one."""
        baselines = [run for run in runs if run.what_if == DEFAULT_WHAT_IF]
        variants = [run for run in runs if run.what_if != DEFAULT_WHAT_IF]
        return cls(baselines, variants, missing_run_hint)

    @property
    def recording(self) -> Trace:
        return self.recordings[self.index]

    @property
    def name(self) -> str:
        return self.recording.model

    @property
    def unit(self) -> str:
        return self.recording.unit

    @property
    def variants(self) -> list[Trace]:
        return [run for run in self.what_if_runs if run.typed_text == self.recording.typed_text]

    def select(self, index: int) -> Self:
        return replace(self, index=index) if 0 <= index < len(self.recordings) else self

    def tokenize(self, text: str) -> list[str]:
        raise InputError(f"A recording has no tokenizer. {self.missing_run_hint}")

    def trace(
        self,
        text: str,
        reference: str | None = None,
        options: RunOptions = DEFAULT_RUN_OPTIONS,
        on_progress: ProgressCallback = ignore_progress,
    ) -> Trace:
        """Return the run of the selected recording that has the what-ifs of `options`."""
        for run in (self.recording, *self.variants):
            if run.what_if == options.what_if:
                return run
        raise InputError(f"That run was not recorded. {self.missing_run_hint}")
