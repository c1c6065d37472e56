"""Reads attn_vis_data.json, which abisee/pointer-generator writes for its attention viewer."""

import re
from itertools import accumulate
from typing import Annotated

import torch
from pydantic import BaseModel, Field

from ptrgen.core import limits
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.tokens import TargetKind
from ptrgen.core.trace import Step, Trace
from ptrgen.model.loss import compute_coverage_loss

_UNK, _STOP = "[UNK]", "[STOP]"
_OOV_MARKUP = re.compile(r"(?:!!)?__(.+)__(?:!!)?")
_Probability = Annotated[float, Field(ge=0, le=1.001)]


class _AttnVisFile(BaseModel):
    article_lst: list[str]
    decoded_lst: list[str]
    abstract_str: str = ""
    attn_dists: list[
        Annotated[list[_Probability], Field(min_length=1, max_length=limits.MAX_SOURCE_TOKENS)]
    ] = Field(min_length=1, max_length=limits.MAX_OUTPUT_STEPS)
    p_gens: list[tuple[_Probability] | _Probability | None] | None = None


def read_trace(content: dict[str, object], name: str, label: str) -> Trace:
    """Convert one attn_vis object to a trace. `label` identifies it in error messages."""
    file = validate_model(_AttnVisFile, content, f"{label} is not a valid attn_vis file: ")
    step_count, row_length = len(file.attn_dists), len(file.attn_dists[0])
    p_gens = [p[0] if isinstance(p, tuple) else p for p in file.p_gens or [] if p is not None]
    if step_count - len(file.decoded_lst) not in (0, 1) or len(p_gens) not in (0, step_count):
        raise InputError(
            f"{label} has inconsistent lengths: {len(file.decoded_lst)} decoded words, "
            f"{step_count} rows of attention and {len(p_gens)} values of p_gen."
        )
    # Forks that decode in batches leave zeros for the padding after the article.
    source_length = min(row_length, len(file.article_lst))
    if not source_length or any(
        len(row) != row_length or any(row[source_length:]) for row in file.attn_dists
    ):
        raise InputError(
            f"In {label}, the rows of attn_dists do not match the length of article_lst."
        )

    attention = [tuple(row[:source_length]) for row in file.attn_dists]
    article = [_strip_markup(word) for word in file.article_lst]
    source = article[:source_length]
    starts = accumulate((len(word) + 1 for word in source), initial=0)
    oov_words = [
        _strip_markup(word)
        for word in file.article_lst[:source_length]
        if _OOV_MARKUP.fullmatch(word)
    ]
    output_words = [*map(_strip_markup, file.decoded_lst), _STOP][:step_count]
    coverage_losses = compute_coverage_loss(torch.tensor(attention)).tolist()

    def classify_word(word: str) -> TargetKind:
        if word in source:
            return "source_only" if word in oov_words else "both"
        return "neither" if word == _UNK else "vocab_only"

    reference = " ".join(map(_strip_markup, file.abstract_str.split()))
    return Trace(
        model=name,
        architecture="attn_vis",
        tokenizer="spaces",
        mode="beam",
        has_pointer=bool(p_gens),
        has_coverage=None,
        typed_text=" ".join(article),
        unread_tokens=len(article) - source_length,
        source=tuple(source),
        source_text=tuple(source),
        source_spans=tuple(
            (start, start + len(w)) for start, w in zip(starts, source, strict=False)
        ),
        oov_words=tuple(dict.fromkeys(oov_words)),
        steps=tuple(
            Step(
                token=word,
                text=word,
                kind=classify_word(word),
                attention=attention[t],
                p_gen=p_gens[t] if p_gens else None,
                coverage_loss=coverage_losses[t],
            )
            for t, word in enumerate(output_words)
        ),
        cut_off=output_words[-1] != _STOP,
        notes=(f"Reference: {reference}",) if reference else (),
    )


def _strip_markup(word: str) -> str:
    """Remove OOV markup and HTML escapes. An empty token, which real files contain, becomes "␣"."""
    word = word.replace("&lt;", "<").replace("&gt;", ">")
    return match[1] if (match := _OOV_MARKUP.fullmatch(word)) else word or "␣"
