"""Colours, label formatting and argument validation shared by all figures."""

import re
from collections.abc import Sequence

from ptrgen.core.errors import InputError
from ptrgen.core.trace import Trace

# These colours are legible on both light and dark backgrounds.
GENERATE = "#3f7eee"
COPY = "#ee8019"
NEUTRAL = "#848b9c"
MISS = "#e13c32"
SERIES = (
    "#b07cd6",
    "#d95f8a",
    "#2aa198",
    "#b59a1b",
    "#5fa845",
    "#a8714f",
)  # one colour per compared model

OOV_MARK = "*"
_MAX_LABEL_LENGTH = 40
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x1f\ufffe\uffff]")  # would make the SVG invalid
_MIN_WIDTH, _MAX_WIDTH = 200, 20_000

SourceRange = range | tuple[int, int] | None


def sanitize_label(word: str) -> str:
    """Truncate `word` and replace the characters that are invalid in XML."""
    return _INVALID_XML_CHARACTERS.sub("\ufffd", word[:_MAX_LABEL_LENGTH])


def mark_oov(word: str, is_oov: bool) -> str:
    return OOV_MARK + word if is_oov else word


def get_source_labels(trace: Trace) -> list[str]:
    pairs = zip(trace.source_text, trace.source, strict=True)
    return [mark_oov(text, token in trace.oov_words) for text, token in pairs]


def get_step_labels(trace: Trace) -> list[str]:
    return [mark_oov(step.text, step.kind == "source_only") for step in trace.steps]


def format_axis_title(name: str, labels: Sequence[str]) -> str:
    has_oov_label = any(text.startswith(OOV_MARK) and text != OOV_MARK for text in labels)
    return f"{name} ({OOV_MARK} out of vocabulary)" if has_oov_label else name


def resolve_source_range(trace: Trace, source: SourceRange) -> range:
    """Convert a range, a (start, stop) pair or None to 0-based source positions."""
    length = len(trace.source)
    if source is None:
        return range(length)
    start, stop = (source.start, source.stop) if isinstance(source, range | slice) else source
    start, stop = start or 0, length if stop is None else min(stop, length)
    if not 0 <= start < stop:
        raise InputError(f"source={source} selects none of the positions 0 to {length - 1}.")
    return range(start, stop)


def check_step(trace: Trace, step: int) -> None:
    if not 0 <= step < len(trace.steps):
        raise InputError(
            f"There is no step {step}: this trace has steps 0 to {len(trace.steps) - 1}."
        )


def check_width(width: float | None) -> None:
    if width is not None and not _MIN_WIDTH <= width <= _MAX_WIDTH:
        raise InputError(f"width must be from {_MIN_WIDTH} to {_MAX_WIDTH:,} points, not {width}.")
