"""The beam rules of the transformers library's `generate`."""

from dataclasses import dataclass

from ptrgen.inference.beam import Beam, Extension, Hypothesis


@dataclass(eq=False, kw_only=True)
class TransformersBeam(Beam):
    """The width is constant. A hypothesis finishes only if it is among the step's best `beam`."""

    length_penalty: float
    early_stopping: bool | str

    @property
    def candidate_count(self) -> int:
        return self.search.beam + len(self.stop_ids)

    @property
    def finalists(self) -> list[Hypothesis]:
        return self.finished + self.live

    def compute_score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability / hypothesis.length**self.length_penalty

    def prune(self, extensions: list[Extension]) -> None:
        width = self.search.beam
        if width == 1:  # greedy search has no rules of its own
            super().prune(extensions)
            return
        top = [Hypothesis(*fields) for fields in extensions[: (1 + len(self.stop_ids)) * width]]
        newly_finished = [h for h in top[:width] if h.id in self.stop_ids]
        self.live = [h for h in top if h.id not in self.stop_ids][:width]
        ranked = sorted(self.finished + newly_finished, key=self.compute_score, reverse=True)
        self.finished = ranked[:width]
        if self.records_tree:
            self.expanded_hypotheses += [(h, h in newly_finished or h in self.live) for h in top]
        if self.live and self.live[0].length < self.search.max_length and self._should_stop():
            self.live = []

    def _should_stop(self) -> bool:
        if len(self.finished) < self.search.beam:
            return False
        uses_max_length = self.early_stopping == "never" and self.length_penalty > 0
        length = self.search.max_length if uses_max_length else self.live[0].length
        best_possible = self.live[0].log_probability / length**self.length_penalty
        return self.early_stopping is True or best_possible <= self.compute_score(self.finished[-1])
