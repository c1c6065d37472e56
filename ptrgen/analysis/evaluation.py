"""Aggregate evaluation of a model on a data set."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, get_args

from pydantic import BaseModel, Field

from ptrgen.analysis.bootstrap import ScoreDifference, Statistic, estimate_differences
from ptrgen.analysis.example_results import (
    EvaluationCase,
    ExampleResult,
    compute_mean,
    evaluate_examples,
)
from ptrgen.analysis.formatting import format_optional, render_html_table
from ptrgen.analysis.measures import MEASURES, collect_statistics
from ptrgen.analysis.overlap_metrics import (
    EXAMPLE_METRICS,
    CorpusScorer,
    OverlapScorer,
    OverlapScores,
    build_baseline_outputs,
)
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import SearchSettings
from ptrgen.core.tokens import TargetKind
from ptrgen.inference.engine import Engine
from ptrgen.text.oov import TARGET_KIND_LABELS


class KindSummary(BaseModel, frozen=True):
    targets: int  # reference tokens of this kind, stop tokens included
    loss: float | None  # their mean loss, under teacher forcing
    written: int  # output tokens of this kind, in free-running decoding
    p_gen: float | None  # their mean p_gen


class Evaluation(OverlapScores, frozen=True):
    """Aggregate metrics. A metric is None if it is undefined, for example without references."""

    pairs: int  # number of distinct source texts
    left_out: int = 0  # number of unusable input rows that were skipped
    beam: int
    search: SearchSettings
    # sacrebleu's signatures for chrF and BLEU.
    signatures: dict[str, str] = Field(default_factory=dict)
    baselines: dict[str, OverlapScores] = Field(default_factory=dict)
    against: str | None = None  # name of the compared model, if any
    # This model's scores minus those of `against`.
    differences: dict[str, ScoreDifference] = Field(default_factory=dict)
    notices: list[str] = Field(default_factory=list)
    loss: float | None
    kinds: dict[TargetKind, KindSummary]
    output_length: float
    reference_length: float | None
    length_ratio: float | None  # output tokens per reference token
    unknown_recall: float | None  # fraction of source-only reference tokens in the output
    copy_rate: float | None  # fraction of output tokens that are mostly copied
    new_word_rate: float | None  # fraction of output tokens absent from the source
    distinct_rate: float  # distinct outputs per text
    repeat_rate: float  # fraction of outputs with a repeated token or n-gram
    reference_repeat_rate: float | None
    unk_rate: float  # fraction of outputs that contain <unk>
    cut_off_rate: float

    def _repr_html_(self) -> str:
        notices = render_html_table([(notice,) for notice in self.notices], header=False)
        scores = render_html_table(
            self.build_scores_table(), caption=f"Texts: {self.pairs:,}; {self.search}"
        )
        metric_tables = (
            render_html_table([("measure", "value"), *self.format_metrics()]),
            render_html_table(self.build_kind_table()),
        )
        return "".join([notices, scores, *metric_tables])

    def build_scores_table(self) -> list[tuple[str, ...]]:
        """Return a header row, then each score with its baselines and any difference."""
        systems = {"this model": self, **self.baselines}
        header = ["score", *systems]
        if self.against:
            header.append(f"minus {self.against} (95% interval)")
        rows = []
        for name in OverlapScores.model_fields if self.rouge1 is not None else ():
            row = [MEASURES[name].label, *(f"{getattr(s, name):.1f}" for s in systems.values())]
            rows.append(
                (*row, self.differences[name].format(".1f")) if self.against else tuple(row)
            )
        return [tuple(header), *rows]

    def format_metrics(self) -> list[tuple[str, str]]:
        """Return (label, formatted value) for each non-overlap measure that is not None."""
        return [
            (label, format(value, format_spec))
            for name, (label, format_spec) in MEASURES.items()
            if name not in OverlapScores.model_fields and (value := getattr(self, name)) is not None
        ]

    def build_kind_table(self) -> list[tuple[str, ...]]:
        """Return a header row, then the counts, loss and p_gen of each token kind."""
        rows = [
            (
                TARGET_KIND_LABELS[kind],
                f"{summary.targets:,}",
                format_optional(summary.loss),
                f"{summary.written:,}",
                format_optional(summary.p_gen),
            )
            for kind, summary in self.kinds.items()
        ]
        return [("kind of word", "in references", "mean loss", "in outputs", "mean p_gen"), *rows]


def evaluate_model(
    engine: Engine,
    cases: Sequence[EvaluationCase],
    against: Engine | None = None,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Evaluation:
    """Evaluate `engine`. With `against`, include the differences from that model."""
    if against is None:
        return summarize_results(engine, evaluate_examples(engine, cases, on_progress))
    if cases and not any(references for _, references in cases):
        raise InputError("Comparing two models needs references.")
    results, other_results = evaluate_models([engine, against], cases, on_progress)
    statistics, other_statistics = (
        collect_model_statistics(engine, results),
        collect_model_statistics(against, other_results),
    )
    evaluation = summarize_results(engine, results)
    other_notices = against.get_input_notices([result.source for result in other_results])
    update = {
        "against": against.name,
        "differences": estimate_differences(
            {name: (statistics[name], other_statistics[name]) for name in statistics}
        ),
        "notices": evaluation.notices + [f"{against.name}, {text}" for text in other_notices],
    }
    return evaluation.model_copy(update=update)


def evaluate_models(
    engines: Sequence[Engine],
    cases: Sequence[EvaluationCase],
    on_progress: Callable[[float], object],
) -> list[list[ExampleResult]]:
    """Run each engine on `cases`. An error names its model."""
    results: list[list[ExampleResult]] = []

    def report_progress(fraction: float) -> None:
        on_progress((len(results) + fraction) / len(engines))

    for engine in engines:
        try:
            results.append(evaluate_examples(engine, cases, report_progress))
        except InputError as error:
            raise InputError(f"{error} (The model is {engine.name}.)") from None
    return results


def collect_model_statistics(
    engine: Engine, results: Sequence[ExampleResult]
) -> dict[str, Statistic]:
    return collect_statistics(results, _create_scorer(engine, results))


def summarize_results(
    engine: Engine, results: Sequence[ExampleResult], left_out: int = 0
) -> Evaluation:
    scorer = _create_scorer(engine, results)
    values: dict[str, Any] = {
        name: statistic.value for name, statistic in collect_statistics(results, scorer).items()
    }
    return Evaluation(
        pairs=len(results),
        left_out=left_out,
        beam=engine.search.beam,
        search=engine.search,
        signatures=scorer.signatures if scorer else {},
        baselines=_score_baselines(engine, results, scorer) if scorer else {},
        notices=engine.get_input_notices([result.source for result in results]),
        kinds=summarize_kinds(results),
        **values,
    )


def summarize_kinds(results: Sequence[ExampleResult]) -> dict[TargetKind, KindSummary]:
    summaries = {}
    for kind in get_args(TargetKind):
        losses = [t.loss for result in results for t in result.reference_tokens if t.kind == kind]
        p_gens = [t.p_gen for result in results for t in result.output_tokens if t.kind == kind]
        summaries[kind] = KindSummary(
            targets=len(losses),
            loss=compute_mean(losses),
            written=len(p_gens),
            p_gen=compute_mean(p_gens),
        )
    return summaries


def _create_scorer(engine: Engine, results: Sequence[ExampleResult]) -> CorpusScorer | None:
    references = [result.references for result in results]
    return CorpusScorer(engine.tokenizer, references) if any(references) else None


def _score_baselines(
    engine: Engine, results: Sequence[ExampleResult], corpus_scorer: CorpusScorer
) -> dict[str, OverlapScores]:
    texts, references = [r.text for r in results], [r.references for r in results]
    scorer, baselines = OverlapScorer(engine.tokenizer), {}
    for label, outputs in build_baseline_outputs(texts, references, engine.tokenizer).items():
        rows = list(filter(None, map(scorer.score_example, outputs, references, strict=True)))
        scores: dict[str, float | None] = {
            name: fmean(row[name] for row in rows) for name in EXAMPLE_METRICS
        }
        scores |= {name: s.value for name, s in corpus_scorer.collect_statistics(outputs).items()}
        baselines[label] = OverlapScores(**scores)
    return baselines
