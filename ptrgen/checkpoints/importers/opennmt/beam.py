"""OpenNMT-py's beam rules."""

from ptrgen.inference.beam import Beam, Extension, Hypothesis


class OpenNMTBeam(Beam):
    """The width is constant, and search stops once the best hypothesis of a step finishes.

    Length normalization counts the start token, and unfinished hypotheses may win.
    """

    @property
    def free_slots(self) -> int:
        return self.search.beam

    @property
    def finalists(self) -> list[Hypothesis]:
        return self.finished + self.live

    def compute_score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability / (hypothesis.length + 1)

    def prune(self, extensions: list[Extension]) -> None:
        super().prune(extensions)
        if extensions and extensions[0][0] in self.stop_ids:
            self.live = []


class OldOpenNMTBeam(OpenNMTBeam):
    """OpenNMT-py before version 3 ranks by total log probability instead of the mean."""

    def compute_score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability
