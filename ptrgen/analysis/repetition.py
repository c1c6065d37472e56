"""Detection of repeated tokens and n-grams in an output."""

from collections.abc import Sequence
from itertools import groupby

from ptrgen.text.tokenizer import CharacterTokenizer

# A repeated bigram is an error in a headline but normal in a summary, so longer outputs are checked
# for repeated trigrams.
_MAX_SHORT_OUTPUT_TOKENS = 30
_CHARACTER_NGRAM_SIZE = 6  # shorter character n-grams recur in normal text
_MAX_SYNTAX_TOKENS = 3


def extract_ngrams(tokens: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1)]


def find_repeated_positions(tokens: Sequence[str], unit: str = "word") -> set[int]:
    """Return the positions of immediately repeated tokens and of repeated n-grams."""
    if unit == CharacterTokenizer.unit:
        n, repeats = _CHARACTER_NGRAM_SIZE, set()
    else:
        n = 3 if len(tokens) > _MAX_SHORT_OUTPUT_TOKENS else 2
        repeats = {i for i in range(1, len(tokens)) if tokens[i] == tokens[i - 1]}
    seen: set[tuple[str, ...]] = set()
    for i, ngram in enumerate(extract_ngrams(tokens, n)):
        if ngram in seen:
            repeats.update(range(i, i + n))
        seen.add(ngram)
    return repeats


def find_repeated_words(tokens: Sequence[str], unit: str = "word") -> set[int]:
    """Like `find_repeated_positions`, but without short runs of punctuation, such as `="`."""
    repeats = find_repeated_positions(tokens, unit)
    for is_repeat, group in groupby(range(len(tokens)) if repeats else (), repeats.__contains__):
        run = list(group)
        has_word = any(character.isalnum() for i in run for character in tokens[i])
        if is_repeat and len(run) <= _MAX_SYNTAX_TOKENS and not has_word:
            repeats.difference_update(run)
    return repeats
