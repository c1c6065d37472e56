"""Reference-overlap metrics: ROUGE, exact match, chrF and BLEU."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np
import regex
from pydantic import BaseModel

from ptrgen.analysis.bootstrap import Statistic
from ptrgen.analysis.sentences import split_sentences
from ptrgen.text.tokenizer import UNSPACED_SCRIPTS, Tokenizer

EXAMPLE_METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum", "exact_match")
_SENTENCE_TAG = re.compile(r"\s*+<(?:/?[st]|n|q)>\s*")
# The Penn Treebank's escapes, which pre-tokenized summarization data has.
_BRACKETS = dict(zip(("lrb", "rrb", "lsb", "rsb", "lcb", "rcb"), "()[]{}", strict=True))
_BRACKET_ESCAPE = re.compile(f"-({'|'.join(_BRACKETS)})-", re.IGNORECASE | re.ASCII)
_UNSPACED_CHARACTER = regex.compile(rf"[{UNSPACED_SCRIPTS}]\p{{M}}*")
_ROUGE_TOKEN = regex.compile(
    rf"{_UNSPACED_CHARACTER.pattern}|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED_SCRIPTS}]]+", regex.V1
)


class OverlapScores(BaseModel, frozen=True):
    """Each score ranges from 0 to 100, and is None without references."""

    rouge1: float | None = None  # F1 with stemming
    rouge2: float | None = None
    rougeL: float | None = None  # noqa: N815
    rougeLsum: float | None = None  # noqa: N815
    exact_match: float | None = None
    chrf: float | None = None
    bleu: float | None = None


def remove_markup(text: str) -> str:
    """Replace sentence tags with line breaks, and escaped brackets with the brackets."""
    text = _BRACKET_ESCAPE.sub(lambda match: _BRACKETS[match[1].lower()], text)
    return "\n".join(filter(None, _SENTENCE_TAG.split(text))) if "<" in text else text


class _RougeTokenizer:
    """Tokenizes like `rouge-score`, but also keeps non-ASCII words."""

    def __init__(self) -> None:
        from rouge_score import tokenizers  # imports NLTK, which takes a second

        # Cached, because stemming dominates the run time, and words and references recur.
        self._stem_word = lru_cache(2**16)(tokenizers.DefaultTokenizer(use_stemmer=True).tokenize)
        self.tokenize = lru_cache(2**12)(self._split_and_stem)

    def _split_and_stem(self, text: str) -> list[str]:
        words = _ROUGE_TOKEN.findall(unicodedata.normalize("NFC", text.lower()))
        return [
            stem for word in words for stem in (self._stem_word(word) if word.isascii() else [word])
        ]


_get_rouge_tokenizer = cache(_RougeTokenizer)


class OverlapScorer:
    """Computes `EXAMPLE_METRICS`."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        from rouge_score.rouge_scorer import RougeScorer

        self._tokenizer = tokenizer
        self._rouge = RougeScorer(["rouge1", "rouge2", "rougeL"], tokenizer=_get_rouge_tokenizer())
        self._rouge_lsum = RougeScorer(["rougeLsum"], tokenizer=_get_rouge_tokenizer())

    def score_example(self, output: str, references: Sequence[str]) -> dict[str, float]:
        """Return the metrics of `output`, each maximized over `references`; {} without any."""
        output = remove_markup(output)
        scores = [self._score_reference(output, remove_markup(text)) for text in references]
        return {name: max(row[name] for row in scores) for name in EXAMPLE_METRICS if scores}

    def _score_reference(self, output: str, reference: str) -> dict[str, float]:
        rouge_scores = self._rouge.score(reference, output)
        sentences = [split_sentences(text) for text in (reference, output)]
        if max(map(len, sentences)) > 1:
            rouge_scores |= self._rouge_lsum.score(*map("\n".join, sentences))
        scores = {name: 100 * score.fmeasure for name, score in rouge_scores.items()}
        is_exact_match = self._tokenizer.tokenize(output) == self._tokenizer.tokenize(reference)
        return {"rougeLsum": scores["rougeL"]} | scores | {"exact_match": 100.0 * is_exact_match}


class CorpusScorer:
    """Computes chrF and BLEU against fixed references, which it preprocesses once."""

    def __init__(self, tokenizer: Tokenizer, references: Sequence[Sequence[str]]) -> None:
        from sacrebleu import BLEU, CHRF

        self._rows = [i for i, texts in enumerate(references) if texts]
        texts = [list(map(remove_markup, references[i])) for i in self._rows]
        is_unspaced = fmean(bool(_UNSPACED_CHARACTER.search(row[0])) for row in texts) > 0.5
        settings: dict[str, Any] = {
            "lowercase": not tokenizer.keep_case,
            "references": list(zip_longest(*texts)),
        }
        self._metrics = {
            "chrf": CHRF(**settings),
            "bleu": BLEU(force=True, tokenize="char" if is_unspaced else "13a", **settings),
        }
        self.signatures = {name: str(m.get_signature()) for name, m in self._metrics.items()}

    def collect_statistics(self, outputs: Sequence[str]) -> dict[str, Statistic]:
        """Return each metric's per-example counts; zeros for an example without references.

        sacrebleu has no public access to them. Its own significance tests use these two methods.
        """
        hypotheses, statistics = [remove_markup(outputs[i]) for i in self._rows], {}
        for name, metric in self._metrics.items():
            rows = metric._extract_corpus_statistics(hypotheses, None)
            counts = np.zeros((len(outputs), len(rows[0])))
            counts[self._rows] = rows
            statistics[name] = Statistic(counts, partial(_compute_corpus_score, metric))
        return statistics


def _compute_corpus_score(metric: Any, counts: Sequence[float]) -> float:
    return metric._compute_score_from_stats(counts).score


def build_baseline_outputs(
    texts: Sequence[str], references: Sequence[Sequence[str]], tokenizer: Tokenizer
) -> dict[str, list[str]]:
    """Return the outputs of two baselines: the whole source, and its leading part."""
    first_references = [remove_markup(texts[0]) for texts in references if texts]
    if fmean(len(split_sentences(reference)) for reference in first_references) >= 2:
        name, prefixes = "first 3 sentences", [" ".join(split_sentences(t)[:3]) for t in texts]
    else:
        token_count = max(
            1, round(fmean(len(tokenizer.split(reference)) for reference in first_references))
        )
        name = f"first {token_count} {tokenizer.unit}s"
        prefixes = [text[: tokenizer.find_spans(text)[:token_count][-1][1]] for text in texts]
    return {"source unchanged": list(texts), name: prefixes}
