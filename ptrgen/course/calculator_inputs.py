"""The calculator's text fields, and their parsing into words and numbers."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Self

from pydantic import BaseModel

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.text.vocabulary import EOS, SPECIAL_TOKENS, UNK, Vocabulary

FIELDS_BY_VIEW = {
    "hand_ids": ("vocabulary", "text"),
    "hand_mixture": ("vocabulary", "text", "attention", "p_gen", "p_vocab"),
    "hand_loss": ("probabilities",),
}
_DECIMAL_COMMA_PATTERN = re.compile(r"\d+,\d+(e-?\d+)?")


class CalculatorInputs(BaseModel, frozen=True):
    """The unparsed fields. Whitespace, commas and semicolons separate words and numbers."""

    vocabulary: str  # excludes the four special tokens
    text: str
    attention: str = ""  # one weight per source word; empty means uniform
    p_gen: str = "0.5"
    p_vocab: str = ""  # words, each followed by its probability
    probabilities: str = "1"  # one probability per target, for the mean loss

    def apply_link_params(self, params: Mapping[str, str]) -> Self:
        """Return a copy in which each `hand_FIELD` of `params` replaces that field."""
        return self.model_copy(
            update={name: params.get(f"hand_{name}", text) for name, text in self}
        )

    def encode_edits(self, field_values: Mapping[str, str]) -> dict[str, str]:
        """Return the link parameters of the `field_values` that differ from these inputs."""
        return {
            f"hand_{name}": field_values[name]
            for name, text in self
            if field_values.get(name, text) != text
        }


DEFAULT_INPUTS = CalculatorInputs(
    vocabulary="the said met sat",
    text="zorp met zorp",
    attention="0.5 0.2 0.3",
    p_gen="0.25",
    p_vocab="met 0.4",
    probabilities="0.7 0.6 0.8",
)


class ParsedInputs(NamedTuple):
    vocabulary: Vocabulary
    source: list[str]
    attention: list[float]  # normalized to sum to 1
    p_gen: float
    p_vocab: list[float]  # by id
    probabilities: list[float]


class FieldError(InputError):
    """The value of the `CalculatorInputs` field `field_name` is invalid."""

    def __init__(self, field_name: str, message: str) -> None:
        super().__init__(f"{field_name}: {message}")
        self.field_name = field_name


def parse_inputs(inputs: CalculatorInputs) -> ParsedInputs:
    with _annotate_errors("vocabulary"):
        words = _parse_words("vocabulary", inputs.vocabulary) if inputs.vocabulary.strip() else []
        vocabulary = Vocabulary([*SPECIAL_TOKENS, *(w for w in words if w not in SPECIAL_TOKENS)])
    with _annotate_errors("text"):
        source = _parse_words("source", inputs.text)
    with _annotate_errors("attention"):
        attention = _parse_attention(inputs.attention, len(source))
    with _annotate_errors("p_gen"):
        (p_gen,) = _parse_probabilities(inputs.p_gen, count=1)
    with _annotate_errors("p_vocab"):
        p_vocab = _parse_p_vocab(inputs.p_vocab, vocabulary)
    with _annotate_errors("probabilities"):
        probabilities = _parse_probabilities(inputs.probabilities)
    return ParsedInputs(vocabulary, source, attention, p_gen, p_vocab, probabilities)


@contextmanager
def _annotate_errors(field_name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FieldError(field_name, str(error)) from None


def _parse_words(label: str, text: str) -> list[str]:
    """Split `text` into words. A comma between digits, or a standalone separator, is kept."""
    limits.check_characters(label, text)
    words = [
        word for item in text.split() for word in re.findall(r"(?:\d,\d|[^,;])+", item) or [item]
    ]
    limits.check_length(label, len(words), limits.MAX_CALCULATOR_WORDS)
    return words


def _parse_numbers(text: str, count: int | None) -> list[float]:
    """Parse `text`. The comma of "0,25" is a decimal comma; those of "0.1,0.3" or "5,2,3" separate.

    If `count` is 2, a `text` such as "1,2" is two numbers.
    """
    limits.check_characters("field", text)
    items = [item.rstrip(",") for item in text.replace(";", " ").split()]
    if count != 2 or len(items) != 1:
        items = [i.replace(",", ".") if _DECIMAL_COMMA_PATTERN.fullmatch(i) else i for i in items]
    items = " ".join(items).replace(",", " ").split()
    limits.check_length("field", len(items), limits.MAX_CALCULATOR_WORDS)
    return [*map(_parse_number, items)]


def _parse_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e9:
        raise InputError(f"{text[:30]!r} is not a number between 0 and 1e9.")
    return number


def _parse_probabilities(text: str, count: int | None = None) -> list[float]:
    numbers = _parse_numbers(text, count)
    if max(numbers) > 1 or count not in (None, len(numbers)):
        raise InputError(f"Expected {'one number' if count else 'numbers'} from 0 to 1.")
    return numbers


def _parse_attention(text: str, source_length: int) -> list[float]:
    weights = _parse_numbers(text, source_length) if text.strip() else [1.0] * source_length
    if len(weights) != source_length:
        raise InputError(f"{len(weights)} weights for {source_length} source words.")
    if not (total := sum(weights)):
        raise InputError("At least one weight must be above 0.")
    return [weight / total for weight in weights]


def _parse_p_vocab(text: str, vocabulary: Vocabulary) -> list[float]:
    """Parse word-probability pairs into a distribution over `vocabulary`.

    The remaining mass is divided equally among <eos> and the unlisted non-special words.
    """
    limits.check_characters("field", text)
    items = re.findall(r"(?:\d,\d|[^\s,;=])+", text)
    if len(items) % 2:
        raise InputError("Follow each word by its probability, as in: met 0.4")
    probability_by_id: dict[int, float] = {}
    for word, number in zip(items[::2], items[1::2], strict=True):
        if word not in vocabulary.words:
            raise InputError(
                f"The generator cannot output {word[:30]!r}: it is not in the vocabulary."
            )
        if (word_id := vocabulary.words.index(word)) < EOS and word_id != UNK:
            raise InputError(f"The generator never outputs {word}.")
        if word_id in probability_by_id:
            raise InputError(f"{word[:30]!r} is listed twice.")
        (probability_by_id[word_id],) = _parse_probabilities(number, count=1)
    remaining_mass = 1 - sum(probability_by_id.values())
    unlisted_ids = set(range(EOS, len(vocabulary))) - probability_by_id.keys()
    if remaining_mass < -1e-9 or (remaining_mass > 1e-9 and not unlisted_ids):
        raise InputError(f"The probabilities sum to {1 - remaining_mass:g}; expected 1.")
    probability_by_id |= {i: max(0, remaining_mass) / len(unlisted_ids) for i in unlisted_ids}
    return [probability_by_id.get(i, 0.0) for i in range(len(vocabulary))]
