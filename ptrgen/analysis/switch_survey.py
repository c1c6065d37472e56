"""Measurement of the claim that p_gen is high for function words and low for names."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Literal, NamedTuple

from ptrgen.analysis.inspection import is_article_model, pretokenize, select_survey_pairs
from ptrgen.analysis.word_classes import WordClass, classify_word, find_names
from ptrgen.core.trace import Trace
from ptrgen.inference.batching import decode_sources, score_target_tokens
from ptrgen.text.words import WORD_TOKENIZER

if TYPE_CHECKING:
    from ptrgen.api import Model

DecodingMode = Literal["running free", "teacher forcing"]
FUNCTION_WORD_P_GEN_THRESHOLD, NAME_P_GEN_THRESHOLD = 0.8, 0.2
_RELIANCE_TEXT_COUNT, _RELIANCE_ARTICLE_COUNT = 30, 2  # reliance reruns each text many times


class SwitchSample(NamedTuple):
    run: DecodingMode
    word: str
    word_class: WordClass
    in_source: bool
    # Number of training examples with the word: 0 if OOV, None if not recorded.
    examples: int | None
    p_gen: float


def run_switch_survey(model: Model) -> list[SwitchSample]:
    """Sample p_gen at every output word and every reference word that the model can output."""
    engine = model.engine
    pairs = select_survey_pairs(engine)
    sources = [engine.encode_source(pretokenize(engine, text)) for text, _ in pairs]
    targets: dict[DecodingMode, list[list[int]]] = {
        "running free": [
            output.ids
            for output in decode_sources(engine.with_search_settings(beam=1, min_length=0), sources)
        ],
        "teacher forcing": [
            engine.codec.encode_reference(pretokenize(engine, reference), source).ids
            for (_, reference), source in zip(pairs, sources, strict=True)
        ],
    }
    text_names = [find_names(WORD_TOKENIZER.split(text)) for text, _ in pairs]
    counts = dict(enumerate(engine.vocabulary.counts))
    samples = []
    for run, ids in targets.items():
        scored = score_target_tokens(engine, sources, ids)
        for row, word in ((row, word) for row, words in enumerate(scored) for word in words):
            (token,) = engine.codec.oov_handler.decode_output([word.id], sources[row].oov_words)
            token_class = classify_word(WORD_TOKENIZER.normalize(token), text_names[row])
            if token_class is not None and word.p_gen is not None:
                example_count = 0 if word.kind == "source_only" else counts.get(word.id)
                in_source = word.kind != "vocab_only"
                samples.append(
                    SwitchSample(run, token, token_class, in_source, example_count, word.p_gen)
                )
    return samples


def trace_survey_texts(model: Model) -> list[Trace]:
    """Trace the first texts of the survey, with reliance."""
    engine = model.engine
    text_count = _RELIANCE_ARTICLE_COUNT if is_article_model(engine) else _RELIANCE_TEXT_COUNT
    return [
        model.trace(pretokenize(engine, text), beam=1, reliance=True)
        for text, _ in select_survey_pairs(engine)[:text_count]
    ]


def summarize_survey(samples: Sequence[SwitchSample]) -> list[str]:
    """Describe how far `samples` of one decoding mode support each part of the claim."""

    def select_p_gens(token_class: WordClass, in_source: bool | None = None) -> list[float]:
        matching = (s for s in samples if s.word_class == token_class)
        return [s.p_gen for s in matching if in_source in (None, s.in_source)]

    sentences = []
    if values := select_p_gens("names"):
        share = fmean(value < NAME_P_GEN_THRESHOLD for value in values)
        sentences.append(
            f"p_gen is below {NAME_P_GEN_THRESHOLD} for {share:.0%} of {len(values)} names."
        )
    if values := select_p_gens("function words"):
        share = fmean(value > FUNCTION_WORD_P_GEN_THRESHOLD for value in values)
        sentences.append(
            f"p_gen is above {FUNCTION_WORD_P_GEN_THRESHOLD} for {share:.0%} of {len(values)} "
            "function words."
        )
    in_source_p_gens = select_p_gens("function words", True)
    novel_p_gens = select_p_gens("function words", False)
    if in_source_p_gens and novel_p_gens:
        sentences.append(
            f"Its mean is {fmean(in_source_p_gens):.2f} for the function words that the source "
            f"holds, and {fmean(novel_p_gens):.2f} for the others."
        )
    return sentences
