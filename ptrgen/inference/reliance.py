"""Reliance: the share of a token's probability that is lost when part of the source is hidden."""

import math
import re
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from ptrgen.core.run_options import WhatIf
from ptrgen.core.tokens import Span, group_positions_by_text, strip_subword_marks
from ptrgen.core.trace_source import ProgressCallback
from ptrgen.inference.engine import Engine
from ptrgen.inference.occlusion import Occlusion, score_occlusions
from ptrgen.text.codec import EncodedSource

MAX_SOURCE_PARTS = 24  # neighbouring lines are merged beyond this, since each part costs one run
_LINE = re.compile(r"\S.*")
_PARAGRAPH = re.compile(r"\S.*(?:\n[^\S\n]*\S.*)*")


class Reliance(NamedTuple):
    by_step: list[float]  # on the source positions that hold the step's token
    parts: list[Span]  # the source's paragraphs or lines; empty if it has only one
    by_step_and_part: list[list[float]]


def compute_reliance(
    engine: Engine,
    source: EncodedSource,
    ids: list[int],
    tokens: Sequence[str],
    what_if: WhatIf,
    on_progress: ProgressCallback,
) -> Reliance:
    """Measure the reliance of the output `ids`, whose normalized forms are `tokens`."""
    tokenizer_name, spans = engine.tokenizer.name, source.tokenized.spans
    positions = group_positions_by_text(
        source.tokenized.tokens, source.text_positions, tokenizer_name
    )
    texts = [strip_subword_marks(token, tokenizer_name) for token in tokens]
    rows = {text: row for row, text in enumerate(dict.fromkeys(filter(positions.get, texts)))}
    occlusions = [
        Occlusion(positions[text], [t for t, other in enumerate(texts) if other == text])
        for text in rows
    ]
    parts = _split_into_parts(source.tokenized.text[: spans[-1][1]])
    for start, end in parts:
        inside = [i for i in source.text_positions if spans[i][0] < end and spans[i][1] > start]
        occlusions.append(
            Occlusion(range(inside[0], inside[-1] + 1) if inside else (), range(len(ids)))
        )
    original, occluded = score_occlusions(engine, source, ids, occlusions, what_if, on_progress)
    shares = (1 - (occluded - original).exp()).clamp(0, 1)
    by_step = [
        shares[rows[text], t].item() if text in rows else 0.0 for t, text in enumerate(texts)
    ]
    return Reliance(by_step, parts, shares[len(rows) :].T.tolist())


def _split_into_parts(text: str) -> list[Span]:
    """Return the paragraphs of `text` if it has several, or else its lines if it has several."""
    for pattern in (_PARAGRAPH, _LINE):
        spans = [(m.start(), m.start() + len(m[0].rstrip())) for m in pattern.finditer(text)]
        if len(spans) > 1:
            groups = batched(spans, math.ceil(len(spans) / MAX_SOURCE_PARTS), strict=False)
            return [(group[0][0], group[-1][1]) for group in groups]
    return []
