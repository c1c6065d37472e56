"""Labels for the output tokens that are unknown, repeated or absent from the source."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from ptrgen.analysis.repetition import find_repeated_words
from ptrgen.analysis.word_classes import classify_word
from ptrgen.core.trace import Trace

OutputError = Literal["unknown", "not in the source", "repeat"]


def classify_output_errors(trace: Trace) -> list[OutputError | None]:
    """Return the label, or None, of each output token.

    "not in the source" applies to whole words other than function words, and to numbers.
    Punctuation gets no label.
    """
    repeats = find_repeated_words([step.token for step in trace.words], trace.unit)
    source_words = {token.casefold() for token in trace.source}
    errors: list[OutputError | None] = []
    for t, step in enumerate(trace.words):
        word = step.token.casefold()
        is_content_word = classify_word(word, set()) in ("numbers", "other words")
        if step.is_unk:
            errors.append("unknown")
        elif t in repeats and any(map(str.isalnum, word)):
            errors.append("repeat")
        elif trace.unit == "word" and is_content_word and word not in source_words:
            errors.append("not in the source")
        else:
            errors.append(None)
    return errors


def group_phrases_by_error(trace: Trace) -> list[tuple[str, OutputError | None]]:
    return group_phrases(trace, classify_output_errors(trace))


def group_phrases[Label](trace: Trace, labels: Sequence[Label]) -> list[tuple[str, Label]]:
    """Group consecutive output tokens by label. Each phrase includes its leading space."""
    labeled_phrases, start = [], 0
    for label, group in groupby(labels):
        end = start + len(list(group))
        space = " " if start and trace.steps[start].space_before else ""
        labeled_phrases.append((space + trace.get_text_range(start, end), label))
        start = end
    return labeled_phrases
