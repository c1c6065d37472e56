"""The state of one source's beam search, and ptrgen's rules for pruning and ranking it.

An importer subclasses `Beam` to reproduce the outputs of its program.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import itemgetter

from ptrgen.core.run_options import SearchSettings


@dataclass(eq=False, slots=True)
class Hypothesis:
    """A partial output, stored as its last token and a link to its parent."""

    id: int
    parent: Hypothesis | None = None
    position: int | None = None  # source position that determines the token's spelling, if any
    probability: float = 1.0
    log_probability: float = 0.0
    length: int = 0

    def get_path(self) -> list[Hypothesis]:
        """Return one node per output token, from first to last."""
        path, node = [], self
        while node.parent is not None:
            path.append(node)
            node = node.parent
        return path[::-1]


# The fields of a `Hypothesis` as a tuple. Most extensions are pruned at once, so this avoids
# constructing objects for them.
Extension = tuple[int, Hypothesis, int | None, float, float, int]
_LOG_PROBABILITY = itemgetter(4)


@dataclass(eq=False)
class Beam:
    """Each finished hypothesis reduces the width by one. The best mean log probability wins."""

    search: SearchSettings
    stop_ids: Collection[int]
    live: list[Hypothesis]
    records_tree: bool  # whether to fill `expanded_hypotheses`
    finished: list[Hypothesis] = field(default_factory=list)
    # Hypotheses whose next tokens are all blocked.
    blocked: list[Hypothesis] = field(default_factory=list)
    # Each hypothesis, and whether it survived pruning.
    expanded_hypotheses: list[tuple[Hypothesis, bool]] = field(default_factory=list)

    @property
    def candidate_count(self) -> int:
        """The number of next tokens that pruning needs from each hypothesis."""
        return self.search.beam

    @property
    def free_slots(self) -> int:
        return self.search.beam - len(self.finished)

    @property
    def finalists(self) -> list[Hypothesis]:
        """The hypotheses that may win: here, an unfinished one only if none finished."""
        return self.finished or self.live

    @property
    def best(self) -> Hypothesis:
        return max(self.finalists or self.blocked, key=self.compute_score)

    def compute_score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability / hypothesis.length

    def advance(self, extensions: list[Extension]) -> None:
        if not extensions:
            self.blocked = [h for h in self.live if h.length]
        extensions.sort(key=_LOG_PROBABILITY, reverse=True)
        self.prune(extensions)

    def prune(self, extensions: list[Extension]) -> None:
        """Update `live` and `finished` from `extensions`, which is sorted best first."""
        free_slots = self.free_slots
        self.keep(extensions[:free_slots], extensions[free_slots : 2 * free_slots])

    def keep(self, kept_extensions: Iterable[Extension], runners_up: Iterable[Extension]) -> None:
        """Continue or finish `kept_extensions`. `runners_up` appear only in the search tree."""
        kept = [Hypothesis(*fields) for fields in kept_extensions]
        self.live = [h for h in kept if h.id not in self.stop_ids]
        self.finished += [h for h in kept if h.id in self.stop_ids]
        if self.records_tree:
            self.expanded_hypotheses += [(h, True) for h in kept]
            self.expanded_hypotheses += [(Hypothesis(*fields), False) for fields in runners_up]
