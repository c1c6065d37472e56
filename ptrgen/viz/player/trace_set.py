"""The traces of one text that a player displays together."""

from typing import NamedTuple

from ptrgen.core.run_options import WhatIf
from ptrgen.core.trace import Trace
from ptrgen.viz.player.schema import RunName


class TraceSet(NamedTuple):
    free: Trace
    fed: Trace | None = None
    original: TraceSet | None = None  # the traces without what-ifs, if any are applied
    watched: str = ""  # the word that the "why not" panel explains
    watched_tokens: tuple[str, ...] = ()  # `watched`, tokenized
    live: bool = True  # False for a recording, which cannot run again
    reference_error: str = ""  # why the reference could not be traced
    other: Trace | None = None  # another model's trace of the same text
    counterpart: Trace | None = None  # a head ablation's control, or a control's ablation
    can_disable_heads: bool = False
    recorded_what_ifs: tuple[WhatIf, ...] = ()  # the what-ifs stored with a recording

    @classmethod
    def from_recording(cls, trace: Trace) -> TraceSet:
        return cls(trace, trace if trace.mode == "reference" else None, live=False)

    def as_recording(self) -> TraceSet:
        """Return a copy that cannot be rerun, for exports and detached players."""
        return self._replace(live=False, can_disable_heads=False, recorded_what_ifs=())

    def to_dict(self) -> dict[RunName, Trace]:
        return {"free": self.free, "fed": self.fed} if self.fed else {"free": self.free}
