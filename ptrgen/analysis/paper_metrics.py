"""The n-gram and p_gen analyses of See, Liu and Manning (2017), for any model and data set."""

from collections.abc import Sequence
from statistics import fmean

from ptrgen.analysis.example_results import ExampleResult
from ptrgen.analysis.repetition import extract_ngrams
from ptrgen.inference.engine import Engine

NGRAM_SIZES = (1, 2, 3, 4)
# The paper's ROUGE-1 and ROUGE-2 on the CNN/DailyMail test set, by (pointer, coverage).
PAPER_ROUGE = {
    (False, False): (31.33, 11.81),
    (True, False): (36.44, 15.66),
    (True, True): (39.53, 17.28),
}
PAPER_P_GEN = 0.53, 0.17  # at the end of training, and at test time
PAPER_LEAD3_ROUGE = 40.34, 17.70


def compute_paper_metrics(
    engine: Engine, results: Sequence[ExampleResult]
) -> dict[str, float | None]:
    """Return the rates of repeated and novel n-grams, and the mean p_gen."""
    tokenize = engine.tokenizer.tokenize
    sources = [tokenize(result.text) for result in results]
    summaries_by_prefix = {
        "": [result.output.tokens for result in results],
        "reference_": [tokenize(result.references[0]) for result in results],
    }
    metrics: dict[str, float | None] = {}
    for n in NGRAM_SIZES:
        source_ngram_sets = [set(extract_ngrams(source, n)) for source in sources]
        for prefix, summaries in summaries_by_prefix.items():
            summary_ngrams = [extract_ngrams(summary, n) for summary in summaries]
            total = sum(map(len, summary_ngrams)) or 1
            metrics[f"{prefix}repeated_{n}"] = (
                sum(len(row) - len(set(row)) for row in summary_ngrams) / total
            )
            is_novel = (
                ngram not in source_ngrams
                for row, source_ngrams in zip(summary_ngrams, source_ngram_sets, strict=True)
                for ngram in row
            )
            metrics[f"{prefix}new_{n}"] = sum(is_novel) / total
    tokens_by_key = {
        "p_gen_free": [token for result in results for token in result.output_tokens],
        "p_gen_fed": [token for result in results for token in result.reference_tokens],
    }
    for key, tokens in tokens_by_key.items():
        p_gens = [token.p_gen for token in tokens if token.p_gen is not None]
        metrics[key] = fmean(p_gens) if p_gens else None
    return metrics
