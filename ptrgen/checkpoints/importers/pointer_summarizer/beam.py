"""The beam rules of the paper's code, which pointer_summarizer also uses."""

from ptrgen.inference.beam import Beam, Extension, Hypothesis


class PaperBeam(Beam):
    """Extensions are accepted best first, until `beam` hypotheses are live or have finished.

    Length normalization counts the start token.
    """

    @property
    def candidate_count(self) -> int:
        # The paper's code takes twice the width. Only the stop token frees a slot, so one extra
        # candidate is equivalent.
        return self.search.beam + 1

    def compute_score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability / (hypothesis.length + 1)

    def prune(self, extensions: list[Extension]) -> None:
        width, kept_count, stop_count = self.search.beam, 0, 0
        for token_id, *_ in extensions:
            kept_count += 1
            stop_count += token_id in self.stop_ids
            if width in (kept_count - stop_count, len(self.finished) + stop_count):
                break
        self.keep(extensions[:kept_count], extensions[kept_count:][:width])
        if len(self.finished) == width:
            self.live = []
