"""The `TraceSource` that runs a network."""

from dataclasses import dataclass
from typing import Self

from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from ptrgen.core.trace import FullTrace
from ptrgen.core.trace_source import ProgressCallback, ignore_progress
from ptrgen.inference.engine import Engine
from ptrgen.inference.tracing import build_trace


@dataclass(frozen=True)
class LiveSource:
    engine: Engine
    recordings = variants = ()
    recording = None

    @property
    def name(self) -> str:
        return self.engine.name

    @property
    def unit(self) -> str:
        return self.engine.tokenizer.unit

    @property
    def can_ablate_heads(self) -> bool:
        return self.engine.capabilities.can_ablate_heads

    def select(self, index: int) -> Self:
        return self

    def tokenize(self, text: str) -> list[str]:
        return self.engine.tokenizer.tokenize(text)

    def trace(
        self,
        text: str,
        reference: str | None = None,
        options: RunOptions = DEFAULT_RUN_OPTIONS,
        on_progress: ProgressCallback = ignore_progress,
    ) -> FullTrace:
        """Run the network. With a `reference`, the options that control search are ignored."""
        if reference is not None:
            options = options.to_teacher_forcing()
        return build_trace(self.engine, text, reference, options, on_progress)
