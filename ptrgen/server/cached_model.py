"""A `TraceSource` that caches a model, and everything computed from it, for all sessions."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

import ptrgen
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, RunOptions
from ptrgen.core.trace import Trace
from ptrgen.core.trace_source import ProgressCallback, ignore_progress
from ptrgen.data.examples import load_default_traces
from ptrgen.server import scheduler

_TRACE_CACHE_SIZE = 32
_MAX_SINGLE_THREAD_COST = 600  # characters times beam width
# Receives the completed fraction of occlusion, from every trace computed in this context.
progress_callback = ContextVar[ProgressCallback]("progress", default=ignore_progress)


class CachedModel:
    """The caches are per instance, so an uploaded model's traces are freed with the model."""

    def __init__(
        self,
        model_id: str,
        load: Callable[[], ptrgen.Model],
        earlier_checkpoints: Sequence[CachedModel] = (),
        bundled: bool = False,
        *,
        is_live: bool = False,
        run_directory: Path | None = None,
    ) -> None:
        """`is_live` declares that the model is not a recording, which avoids loading it to ask."""
        self.id, self.bundled, self.run_directory = model_id, bundled, run_directory
        self.earlier_checkpoints = earlier_checkpoints  # of the same training run, oldest first
        self._load, self._is_live = load, is_live
        self._model: ptrgen.Model | None = None
        self._load_lock = threading.Lock()
        self._get_cached_trace = lru_cache(_TRACE_CACHE_SIZE)(self._compute_trace)
        self._results: dict[object, Any] = {}
        self._result_locks = defaultdict[object, threading.Lock](threading.Lock)

    @property
    def model(self) -> ptrgen.Model:
        with self._load_lock:
            if self._model is None:
                model = self._load()
                # A run directory's model changes, so its traces and exports name their step.
                step = model.card.step if self.run_directory else 0
                self._model = model.with_name(f"{self.id}, step {step:,}" if step else self.id)
            return self._model

    @property
    def name(self) -> str:
        return self.id

    @property
    def unit(self) -> str:
        return "word" if self.bundled else self.model.source.unit

    @property
    def recordings(self) -> Sequence[Trace]:
        return () if self._is_live else self.model.source.recordings

    @property
    def recording(self) -> Trace | None:
        return None if self._is_live else self.model.source.recording

    @property
    def variants(self) -> Sequence[Trace]:
        return () if self._is_live else self.model.source.variants

    @property
    def can_ablate_heads(self) -> bool:
        return not self.bundled and self.model.source.can_ablate_heads

    def tokenize(self, text: str) -> list[str]:
        return self.model.source.tokenize(text)

    def select(self, index: int) -> CachedModel:
        if not 0 < index < len(self.recordings):
            return self
        return CachedModel(self.id, lambda: ptrgen.Model(self.model.source.select(index)))

    def trace(
        self,
        text: str,
        reference: str | None = None,
        options: RunOptions = DEFAULT_RUN_OPTIONS,
        on_progress: ProgressCallback | None = None,
    ) -> Trace:
        """`on_progress` defaults to the value of `progress_callback`."""
        if reference is not None:
            options = options.to_teacher_forcing()
        is_default = self.bundled and options == DEFAULT_RUN_OPTIONS
        if is_default and (trace := load_default_traces().get((self.id, text, reference))):
            return trace
        with progress_callback.set(on_progress or progress_callback.get()):  # not a cache key
            return self._get_cached_trace(text, reference, options)

    def get_or_compute[Result](self, compute: Callable[[ptrgen.Model], Result]) -> Result:
        """Return `compute(model)`, memoized by the identity of `compute`."""
        with scheduler.acquire(self._result_locks[compute]):
            if compute not in self._results:
                model = self.model
                with scheduler.run_job(is_large=True):
                    self._results[compute] = compute(model)
        return self._results[compute]

    def _compute_trace(self, text: str, reference: str | None, options: RunOptions) -> Trace:
        from ptrgen.inference.device import use_single_thread  # imports torch

        source = self.model.source
        cost = (len(text) + len(reference or "")) * (options.beam or 1)
        is_small = self.bundled and not options.occlusion and cost <= _MAX_SINGLE_THREAD_COST
        with (
            scheduler.run_job(is_large=options.occlusion),
            use_single_thread() if is_small else nullcontext(),
        ):
            return source.trace(text, reference, options, progress_callback.get())
