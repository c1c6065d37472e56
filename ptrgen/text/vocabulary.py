"""A model's fixed vocabulary, and its construction from training pairs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from typing import NamedTuple, Self

from ptrgen.core.errors import InputError


class SpecialTokens(NamedTuple):
    """The strings of a vocabulary's four special tokens."""

    pad: str = "<pad>"
    unk: str = "<unk>"
    sos: str = "<sos>"
    eos: str = "<eos>"


SPECIAL_TOKENS = SpecialTokens()
PAD, UNK, SOS, EOS = range(4)  # their ids in every vocabulary that ptrgen builds

# Ranking weight of a target word that is absent from its source. Such a word can only be
# generated, so it needs a vocabulary entry far more than a word that can be copied.
_GENERATED_WEIGHT = 25


class Vocabulary:
    """Words and their ids. `ids` omits special tokens, so input text never maps to their ids."""

    def __init__(
        self,
        words: Sequence[str],
        specials: SpecialTokens = SPECIAL_TOKENS,
        counts: Sequence[int] = (),
    ) -> None:
        self.words = list(words)
        self.specials = specials
        self.counts = list(counts)  # training examples containing each id; empty if unknown
        self.ids = {word: i for i, word in enumerate(self.words)}
        if len(self.ids) < len(self.words):
            word, count = Counter(self.words).most_common(1)[0]
            raise InputError(f"The vocabulary lists {word!r} {count} times.")
        if specials.unk not in self.ids:
            raise InputError(f"The vocabulary has no {specials.unk} entry.")
        self.special_ids = {name: self.ids.pop(name) for name in specials if name in self.ids}
        self.unk = self.special_ids[specials.unk]
        self.excluded_ids: list[int] = []
        # The ids that end an output: <eos>, and any that an importer adds.
        self.stop_ids = {i for name, i in self.special_ids.items() if name == specials.eos}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.ids

    @property
    def sos(self) -> int:
        return self.special_ids[self.specials.sos]

    @property
    def eos(self) -> int:
        return self.special_ids[self.specials.eos]

    def get_marker_id(self, marker: str) -> int:
        return self.special_ids.get(marker, self.ids.get(marker, self.unk))

    def exclude_words(self, words: Collection[str]) -> Self:
        """Return a copy in which `words` are out of vocabulary. Other ids and the size are kept."""
        reduced = copy(self)
        reduced.ids = {word: i for word, i in self.ids.items() if word not in words}
        reduced.excluded_ids = self.excluded_ids + [
            i for word, i in self.ids.items() if word in words
        ]
        return reduced


def build_vocabulary(
    pairs: Iterable[tuple[Sequence[str], Sequence[str]]], size: int, min_examples: int
) -> Vocabulary:
    """Build a vocabulary of at most `size` entries, ranked by weighted frequency in `pairs`.

    A word counts once per example and must occur in `min_examples` distinct examples, so that
    names in a small data set stay out of vocabulary and the model has to learn to copy them.
    """
    example_counts: Counter[str] = Counter()
    generated_counts: Counter[str] = Counter()
    for source, target in {(tuple(source), tuple(target)) for source, target in pairs}:
        source_words = set(source)
        example_counts.update(source_words.union(target))
        generated_counts.update(set(target) - source_words)
    words = [
        word
        for word, count in example_counts.items()
        if count >= min_examples and word not in SPECIAL_TOKENS
    ]
    words.sort(
        key=lambda word: (
            -example_counts[word] - (_GENERATED_WEIGHT - 1) * generated_counts[word],
            word,
        )
    )
    words = words[: size - len(SPECIAL_TOKENS)]
    counts = [0] * len(SPECIAL_TOKENS) + [example_counts[word] for word in words]
    return Vocabulary([*SPECIAL_TOKENS, *words], counts=counts)
