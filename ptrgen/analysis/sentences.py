"""Sentence splitting, sentence-level attention, and alignment of output spans to the source."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ptrgen.core.tokens import Span
from ptrgen.core.trace import ATTENTION, Step, Trace
from ptrgen.text.words import WORD_TOKENIZER

MIN_ARTICLE_TOKENS = 120  # shortest multi-sentence source that counts as an article
_TERMINATORS = frozenset(".!?。！？")
_NON_FINAL_TERMINATOR = re.compile(f"[{''.join(_TERMINATORS)}].")
_CLOSING_PUNCTUATION = frozenset("\"')]”’")


def find_sentence_ranges(tokens: Sequence[str], attached: Sequence[bool]) -> list[range]:
    """Return the token range of each sentence.

    `attached[i]` is true if no space precedes token `i`. A closing quote or bracket that is
    attached to a terminator belongs to the same sentence.
    """
    starts, has_ended = [0], False
    for i, token in enumerate(tokens):
        if has_ended and not (
            token in _TERMINATORS or (token in _CLOSING_PUNCTUATION and attached[i])
        ):
            starts.append(i)
            has_ended = False
        has_ended = has_ended or token in _TERMINATORS
    return [range(start, end) for start, end in pairwise([*starts, len(tokens)])]


def split_sentences(text: str) -> list[str]:
    """Split `text` on newlines if it has several lines, otherwise on punctuation."""
    if len(lines := [line for line in text.split("\n") if line.strip()]) > 1:
        return lines
    if not _NON_FINAL_TERMINATOR.search(text):
        return [text]
    spans = WORD_TOKENIZER.find_spans(text)
    sentence_ranges = find_sentence_ranges(
        [text[start:end] for start, end in spans], _compute_attached_flags(spans)
    )
    return [
        text[spans[sentence.start][0] : spans[sentence.stop - 1][1]] for sentence in sentence_ranges
    ]


def _compute_attached_flags(spans: Sequence[Span]) -> list[bool]:
    return [False, *(end == start for (_, end), (start, _) in pairwise(spans))]


def find_source_sentences(trace: Trace) -> list[range]:
    return find_sentence_ranges(trace.source, _compute_attached_flags(trace.source_spans))


def find_output_sentences(trace: Trace) -> list[range]:
    """Return the step range of each output sentence. The last includes the stop step."""
    words = trace.words
    *earlier, last = find_sentence_ranges(
        [s.token for s in words], [not s.space_before for s in words]
    )
    return [*earlier, range(last.start, len(trace.steps))]


def is_article(trace: Trace) -> bool:
    return len(trace.source) >= MIN_ARTICLE_TOKENS and len(find_source_sentences(trace)) > 2


def aggregate_by_sentence(trace: Trace, name: str = ATTENTION) -> list[list[float]]:
    """Return the map `name` summed per source sentence and averaged per output sentence."""
    rows, columns = trace.map(name), find_source_sentences(trace)
    return [
        [
            sum(sum(rows[t][column.start : column.stop]) for t in steps) / len(steps)
            for column in columns
        ]
        for steps in find_output_sentences(trace)
    ]


class Segment(NamedTuple):
    """Consecutive steps aligned to a source span, or unaligned if `positions` is None."""

    steps: range
    positions: range | None
    is_jump: bool  # not contiguous with the sentence's previous aligned segment


def segment_output(trace: Trace) -> list[list[Segment]]:
    """Split each output sentence into segments of contiguous source alignment."""
    sentence_segments = []
    for sentence in find_output_sentences(trace):
        parts: list[Segment] = []
        next_position: int | None = None  # last aligned position + 1
        for t in range(sentence.start, min(sentence.stop, len(trace.words))):
            position = _find_source_position(trace, trace.steps[t])
            if position != next_position and not any(map(str.isalnum, trace.steps[t].token)):
                position = None  # non-contiguous punctuation is not a jump
            previous = parts[-1] if parts else None
            if position is None:
                if previous and previous.positions is None:
                    parts[-1] = previous._replace(steps=range(previous.steps.start, t + 1))
                else:
                    parts.append(Segment(range(t, t + 1), None, is_jump=False))
                continue
            if previous and previous.positions and position == next_position:
                extended_ranges = (
                    range(previous.steps.start, t + 1),
                    range(previous.positions.start, position + 1),
                )
                parts[-1] = Segment(*extended_ranges, previous.is_jump)
            else:
                # Skipping source tokens that were substituted is not a jump.
                substituted_count = (
                    len(previous.steps) if previous and previous.positions is None else 0
                )
                is_jump = (
                    next_position is not None
                    and not 0 <= position - next_position <= substituted_count
                )
                parts.append(Segment(range(t, t + 1), range(position, position + 1), is_jump))
            next_position = position + 1
        sentence_segments.append(parts)
    return sentence_segments


def _find_source_position(trace: Trace, step: Step) -> int | None:
    """Return the token's source position if it was mostly copied or is the attention peak."""
    positions = [i for i, token in enumerate(trace.source) if token == step.token]
    if not positions:
        return None
    best_position = max(positions, key=step.pointer_attention.__getitem__)
    is_aligned = step.is_copied or step.pointer_attention[best_position] == max(
        step.pointer_attention
    )
    return best_position if is_aligned else None
