"""Where training targets put spaces, so that a model's output is spaced as they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Annotated

import regex
from pydantic import BaseModel, Field

from ptrgen.text.tokenizer import UNSPACED_SCRIPTS, Tokenizer

_MAX_TARGETS = 20_000
_MAX_CONTEXTS = 1_000
_MIN_CONTEXT_COUNT = 3
_MIN_SHARE_OVER_SOURCE = 0.98  # agreement among targets at which they override a copied run
_MIN_SHARE_OVER_DEFAULT = 0.8  # agreement at which they override the tokenizer's own rule
_UNSPACED_START = regex.compile(f"[{UNSPACED_SCRIPTS}]")


class Spacing(BaseModel, frozen=True):
    # By context (see `iter_contexts`), the share of token boundaries that have a space.
    space_shares: dict[str, Annotated[float, Field(ge=0, le=1)]]

    def predict_spaces(
        self, tokens: Sequence[str], source_spaces: Sequence[bool | None]
    ) -> list[bool | None]:
        """Return whether a space precedes each token, or None to leave that to the tokenizer.

        `source_spaces` has the source's spacing for tokens that continue a copied run.
        """
        spaces = list(source_spaces)
        for index, context in enumerate(iter_contexts(tokens), 1):
            share = self.space_shares.get(context, 0.5)
            is_copied = source_spaces[index] is not None
            threshold = _MIN_SHARE_OVER_SOURCE if is_copied else _MIN_SHARE_OVER_DEFAULT
            if max(share, 1 - share) >= threshold:
                spaces[index] = share > 0.5
        return spaces


def iter_contexts(tokens: Sequence[str]) -> Iterator[str]:
    """Yield a key for each token boundary: both tokens' classes, and whether a quote is open."""
    is_quoted = False
    for left, right in pairwise(map(_classify_token, tokens)):
        is_quoted ^= left == '"'
        yield f"{left} {right} quoted" if is_quoted else f"{left} {right}"


def _classify_token(token: str) -> str:
    """Each punctuation mark is its own class. Words and numbers are classed by kind."""
    if not token.isascii() and _UNSPACED_START.match(token):
        return "unspaced"
    if token[:1].isdigit():
        return "number"
    return "word" if token[:1].isalnum() or token == "<unk>" else token


def learn_spacing(targets: Iterable[str], tokenizer: Tokenizer) -> Spacing:
    counts, space_counts = Counter[str](), Counter[str]()
    distinct_targets = list(dict.fromkeys(targets))
    stride = len(distinct_targets) // _MAX_TARGETS + 1
    for target in islice(distinct_targets, 0, None, stride):
        spans = tokenizer.find_spans(target)
        contexts = iter_contexts([tokenizer.normalize(target[slice(*span)]) for span in spans])
        for context, ((_, end), (start, _)) in zip(contexts, pairwise(spans), strict=True):
            counts[context] += 1
            space_counts[context] += start > end
    return Spacing(
        space_shares={
            context: round(space_counts[context] / count, 3)
            for context, count in counts.most_common(_MAX_CONTEXTS)
            if count >= _MIN_CONTEXT_COUNT
        }
    )
