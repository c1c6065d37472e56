"""Decodes and scores each example of a data set."""

from collections.abc import Callable, Iterable, Sequence
from itertools import batched, chain
from statistics import fmean
from typing import Any, NamedTuple

from ptrgen.analysis.overlap_metrics import OverlapScorer
from ptrgen.analysis.repetition import find_repeated_words
from ptrgen.core.errors import InputError
from ptrgen.inference.batching import DecodedOutput, decode_and_score
from ptrgen.inference.engine import Engine
from ptrgen.inference.scoring import ScoredToken
from ptrgen.text.codec import EncodedSource

_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 16, 256  # texts per `on_progress` call

EvaluationCase = tuple[str, Sequence[str]]  # a source text and its references


class ExampleResult(NamedTuple):
    """The output and metrics of a model for one source text."""

    text: str
    references: Sequence[str]
    source: EncodedSource
    output: DecodedOutput
    output_tokens: list[ScoredToken]
    reference_tokens: list[ScoredToken]  # tokens of all references, stop tokens included
    reference_words: list[str]  # their normalized forms; "" for a stop token
    scores: dict[str, float]
    repeat_count: int  # number of repeated output tokens
    reference_repeat_counts: list[int]
    unk_count: int

    @property
    def loss(self) -> float | None:
        return compute_mean(token.loss for token in self.reference_tokens)

    @property
    def p_gen(self) -> float | None:
        return compute_mean(token.p_gen for token in self.output_tokens)

    @property
    def reference_length(self) -> float:
        """The mean token count of the references, or 0 without any."""
        return len(self.reference_tokens) / len(self.references) - 1 if self.references else 0

    @property
    def excess_repeat_count(self) -> int:
        """The number of repeated tokens beyond those of the most repetitive reference."""
        return max(0, self.repeat_count - max(self.reference_repeat_counts, default=0))

    def is_recalled(self, token: ScoredToken) -> bool:
        """Return whether the output holds the reference token `token`."""
        return token.kind != "neither" and token.id in self.output.ids


def parse_cases(
    pairs: Iterable[Sequence[Any]], needs_reference: bool = True
) -> list[EvaluationCase]:
    """Validate `pairs`, whose items are (text, reference) or (text, list of references).

    Unless `needs_reference` is true, an item may also be a text alone.
    """
    parsed: list[EvaluationCase] = []
    for row_number, pair in enumerate(pairs, 1):
        if isinstance(pair, str) and not needs_reference:
            pair = pair, []
        if isinstance(pair, str | bytes) or not hasattr(pair, "__len__") or len(pair) < 2:
            raise InputError(
                f"Row {row_number}: expected a text and its reference, not {pair!r:.40}."
            )
        text, references = tuple(pair)[:2]
        parsed.append(
            (text, list(references) if isinstance(references, list | tuple) else [references])
        )
    return parsed


def evaluate_examples(
    engine: Engine,
    pairs: Sequence[EvaluationCase],
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[ExampleResult]:
    """Decode and score `pairs`. Return one result per pair, in input order."""
    if not pairs:
        raise InputError("There are no pairs to evaluate.")
    sources, targets = [], []
    for row_number, (text, references) in enumerate(pairs, 1):
        try:
            sources.append(engine.encode_source(text))
            targets.append([engine.codec.encode_reference(r, sources[-1]) for r in references])
        except InputError as error:
            raise InputError(f"Row {row_number}: {error}") from None
    scorer = OverlapScorer(engine.tokenizer) if any(targets) else None
    unit, results = engine.tokenizer.unit, {}
    chunk_size = min(_MAX_CHUNK_SIZE, max(_MIN_CHUNK_SIZE, len(pairs) // 5))
    # Sorting by length minimizes the padding of each chunk.
    order = sorted(range(len(pairs)), key=lambda i: -len(sources[i].ids))
    for rows in batched(order, chunk_size, strict=False):
        target_ids = [[target.ids for target in targets[i]] for i in rows]
        scored = decode_and_score(engine, [sources[i] for i in rows], target_ids)
        for i, (output, output_tokens, reference_tokens) in zip(rows, scored, strict=True):
            text, references = pairs[i]
            words = [target.tokenized.tokens for target in targets[i]]
            results[i] = ExampleResult(
                text,
                references,
                sources[i],
                output,
                output_tokens,
                list(chain.from_iterable(reference_tokens)),
                reference_words=[word for tokens in words for word in (*tokens, "")],
                scores=scorer.score_example(output.text, references) if scorer else {},
                repeat_count=len(find_repeated_words(output.tokens, unit)),
                reference_repeat_counts=[len(find_repeated_words(w, unit)) for w in words],
                unk_count=output.ids.count(engine.vocabulary.unk),
            )
        on_progress(len(results) / len(pairs))
    return [results[i] for i in range(len(pairs))]


def sort_worst_first(results: Iterable[ExampleResult]) -> list[ExampleResult]:
    """Sort by ascending ROUGE-1, then by descending error count and output loss."""

    def get_sort_key(result: ExampleResult) -> tuple[float, int, float]:
        output_loss = compute_mean(token.loss for token in result.output_tokens) or 0
        error_count = result.repeat_count + result.unk_count + result.output.cut_off
        return result.scores.get("rouge1", 0), -error_count, -output_loss

    return sorted(results, key=get_sort_key)


def compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if `values` is empty or contains None."""
    all_values = list(values)
    defined_values = [value for value in all_values if value is not None]
    return fmean(defined_values) if 0 < len(defined_values) == len(all_values) else None
