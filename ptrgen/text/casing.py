"""Restores the letter case of its training targets to the output of a lower-case model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ptrgen.text.tokenizer import Tokenizer

type LetterCase = Literal["lower", "capitalize", "upper"]  # each names a method of str
# How the source spells a word: "initial" is a capital that only starts a sentence.
type SourceCase = Literal["lower", "initial", "other"]

_SENTENCE_OPENERS = frozenset('.!?:"“„')
_LETTER_CASES: tuple[LetterCase, ...] = ("lower", "capitalize", "upper")
_MAX_ALIGNED_PAIRS = 20_000
_MIN_INITIAL_COUNT = 20
_GENERATED_WEIGHT = 25  # usual spellings matter most for words that the source lacks
_MIN_ERROR_COUNT = 3  # that a respelling rule must fix in the training targets


class Casing(BaseModel, frozen=True):
    # How targets spell each known word inside a sentence, where that is not `default_case`.
    spellings: dict[str, str] = {}
    capital_first: bool = False  # whether targets start with a capital
    default_case: LetterCase = "lower"
    # A copied word keeps the source's spelling, unless it has one of these cases there...
    respelled_cases: tuple[SourceCase, ...] = ("initial",)
    # ...or one of these tokens follows it in the output, as "=" follows an argument's name.
    respelled_before: tuple[str, ...] = ()

    def get_usual_spelling(self, token: str) -> str:
        return self.spellings.get(token) or getattr(token, self.default_case)()

    def restore_case(
        self, token: str, copied: str | None, copied_from_start: bool, first: bool
    ) -> str:
        """Spell `token`. `copied` is the source's spelling, or None if the source lacks it."""
        if (
            copied is None
            or _classify_case(token, copied, copied_from_start) in self.respelled_cases
        ):
            copied = self.get_usual_spelling(token)
        return copied.capitalize() if first and self.capital_first and copied.islower() else copied

    def respell_in_context(self, words: Sequence[str]) -> list[str]:
        """Apply `respelled_before`, which needs the whole output."""
        return [
            self.get_usual_spelling(word.lower()) if next_word in self.respelled_before else word
            for word, next_word in zip_longest(words, words[1:])
        ]


class _CopiedWord(NamedTuple):
    """A target word that its source holds too."""

    token: str
    source_spelling: str
    source_case: SourceCase
    target_spelling: str
    next_token: str


def is_sentence_start(typed: Sequence[str], position: int) -> bool:
    return position == 0 or typed[position - 1] in _SENTENCE_OPENERS


def _classify_case(token: str, spelling: str, at_sentence_start: bool) -> SourceCase:
    if at_sentence_start and spelling == token.capitalize():
        return "initial"
    return "lower" if spelling == token else "other"


def learn_casing(
    pairs: Iterable[tuple[str, str]], tokenizer: Tokenizer, words: Iterable[str]
) -> Casing | None:
    """Learn from (source, target) texts. None if the tokenizer keeps case, so the model sees it."""
    if tokenizer.keep_case:
        return None
    distinct_pairs = list(dict.fromkeys(pairs))
    cased_pairs = [pair for pair in distinct_pairs if pair[1] != pair[1].lower()]
    is_mostly_cased = len(cased_pairs) > len(distinct_pairs) / 2
    casing = _learn_spellings(cased_pairs if is_mostly_cased else distinct_pairs, tokenizer, words)

    sample = distinct_pairs[:: len(distinct_pairs) // _MAX_ALIGNED_PAIRS + 1]
    copies = [copy for pair in sample for copy in _align_words(*pair, tokenizer, casing)]
    marks = _select_rules(casing, ((c.next_token, c) for c in copies if _is_mark(c.next_token)))
    copies = [copy for copy in copies if copy.next_token not in marks]
    cases = _select_rules(casing, ((copy.source_case, copy) for copy in copies))
    initial_count = sum(copy.source_case == "initial" for copy in copies)
    if is_mostly_cased and initial_count < _MIN_INITIAL_COUNT:
        cases = sorted({*cases, "initial"})  # too little evidence, so follow ordinary prose
    return casing.model_copy(
        update={"respelled_cases": tuple(cases), "respelled_before": tuple(marks)}
    )


def _learn_spellings(
    pairs: Sequence[tuple[str, str]], tokenizer: Tokenizer, words: Iterable[str]
) -> Casing:
    inside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    at_start: defaultdict[str, Counter[str]] = defaultdict(Counter)
    capital_first_count = 0
    for source, target in pairs:
        typed, lower_source = tokenizer.split(target), source.lower()
        capital_first_count += not typed[0].islower()
        for index, word in enumerate(typed):
            counts = at_start if is_sentence_start(typed, index) else inside
            token = tokenizer.normalize(word)
            counts[token][word] += 1 if token in lower_source else _GENERATED_WEIGHT
    default_case = max(
        _LETTER_CASES,
        key=lambda case: sum(counts[getattr(word, case)()] for word, counts in inside.items()),
    )
    spellings = {
        word: spelling
        for word in words
        for spelling, _ in (inside.get(word) or at_start[word]).most_common(1)
        if spelling != getattr(spelling, default_case)()
    }
    is_cased = any(target != target.lower() for _, target in pairs)
    capital_first = is_cased and capital_first_count > len(pairs) / 2
    return Casing(spellings=spellings, capital_first=capital_first, default_case=default_case)


def _align_words(
    source: str, target: str, tokenizer: Tokenizer, casing: Casing
) -> Iterator[_CopiedWord]:
    """Yield the target words that occur once in `source`, except a forced first capital."""
    source_words, target_words = tokenizer.split(source), tokenizer.split(target)
    source_tokens = list(map(tokenizer.normalize, source_words))
    source_counts = Counter(source_tokens)
    positions = {token: position for position, token in enumerate(source_tokens)}
    target_tokens = [*map(tokenizer.normalize, target_words), ""]
    for index in range(casing.capital_first, len(target_words)):
        if source_counts[token := target_tokens[index]] == 1:
            position = positions[token]
            spelling = source_words[position]
            case = _classify_case(token, spelling, is_sentence_start(source_words, position))
            yield _CopiedWord(token, spelling, case, target_words[index], target_tokens[index + 1])


def _select_rules[Key: str](casing: Casing, copies: Iterable[tuple[Key, _CopiedWord]]) -> list[Key]:
    """Return the keys for which the usual spelling halves the errors of the source's spelling."""
    source_errors, usual_errors = Counter[Key](), Counter[Key]()
    for key, copy in copies:
        source_errors[key] += copy.source_spelling != copy.target_spelling
        usual_errors[key] += casing.get_usual_spelling(copy.token) != copy.target_spelling
    return sorted(
        key
        for key, count in source_errors.items()
        if count >= _MIN_ERROR_COUNT and usual_errors[key] <= count / 2
    )


def _is_mark(token: str) -> bool:
    return len(token) == 1 and not token.isalnum()
