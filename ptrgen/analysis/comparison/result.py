"""`Comparison`: the scores, differences, breakdowns, examples and findings of several models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from ptrgen.analysis.bootstrap import ScoreDifference, estimate_differences
from ptrgen.analysis.comparison import breakdowns, exports
from ptrgen.analysis.comparison.findings import Finding, find_differences
from ptrgen.analysis.comparison.model_results import ModelResults, align_tokens
from ptrgen.analysis.evaluation import collect_model_statistics, evaluate_models
from ptrgen.analysis.example_results import EvaluationCase
from ptrgen.analysis.formatting import make_names_unique
from ptrgen.analysis.measures import MEASURES
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.trace import FullTrace
from ptrgen.inference.engine import Engine
from ptrgen.inference.tracing import build_trace

_MIN_RELIABLE_TEXTS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Each difference is the first model's value minus another model's."""

    models: Sequence[ModelResults]
    intervals: dict[tuple[str, str], ScoreDifference]  # by (other model, measure)
    findings: list[Finding]

    def __repr__(self) -> str:
        return f"<ptrgen.Comparison of {', '.join(self.names)}: {len(self.findings)} findings>"

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def text_count(self) -> int:
        return len(self.models[0].results)

    @cached_property
    def scores(self) -> pd.DataFrame:
        rows = [{name: s.value for name, s in model.statistics.items()} for model in self.models]
        table = pd.DataFrame(rows, pd.Index(self.names, name="model"), list(MEASURES), dtype=float)
        return table.assign(pairs=self.text_count, beam=[m.engine.search.beam for m in self.models])

    @cached_property
    def differences(self) -> pd.DataFrame:
        rows = [
            {"measure": measure, **dict(interval), "against": name}
            for (name, measure), interval in self.intervals.items()
        ]
        return pd.DataFrame(rows).set_index("measure")

    @cached_property
    def settings(self) -> pd.DataFrame:
        return breakdowns.build_settings_table(self.models)

    @cached_property
    def breakdowns(self) -> dict[str, pd.DataFrame]:
        return {
            "loss_gap": breakdowns.build_loss_gap_table(self.models),
            "kind": breakdowns.build_kind_table(self.models),
            "frequency": breakdowns.build_frequency_table(self.models),
            "length": breakdowns.build_length_table(self.models),
        }

    @cached_property
    def examples(self) -> pd.DataFrame:
        """One row per text, indexed by its position in the data, by descending ROUGE-1 range."""
        first_results = self.models[0].results
        table = pd.DataFrame(
            {
                "text": [result.text for result in first_results],
                "reference": ["\n".join(result.references) for result in first_results],
            }
        )
        for model in self.models:
            rows = [{"output": r.output.text, **r.scores, "loss": r.loss} for r in model.results]
            table = table.join(pd.DataFrame(rows).add_prefix(f"{model.name} "))
        rouge = table.reindex(columns=[f"{name} rouge1" for name in self.names])
        table.insert(0, "difference", rouge.max(axis="columns") - rouge.min(axis="columns"))
        return table.rename_axis("example").sort_values(
            "difference", ascending=False, kind="stable"
        )

    @cached_property
    def notices(self) -> list[str]:
        first = self.models[0]
        notices = [
            f"{model.name}: {notice}"
            for model in self.models
            for notice in model.engine.get_input_notices([r.source for r in model.results])
        ]
        if 1 < self.text_count < _MIN_RELIABLE_TEXTS:
            notices.append(f"{self.text_count} texts can reveal only very large differences.")
        if not any(result.references for result in first.results):
            return notices
        for other in self.models[1:]:
            aligned = [pair for pairs in align_tokens(first, other) for pair in pairs]
            both_names = f"{first.name} and {other.name}"
            if not aligned:
                notices.append(
                    f"{both_names} split text into different tokens, so their losses and lengths "
                    "in tokens are not comparable."
                )
            elif any(first.can_write(a) != other.can_write(b) for a, b in aligned):
                notices.append(
                    f"{both_names} can write different words. The loss per reference token scores "
                    "a miss as <unk>, which favours the model with more misses; the loss gap does "
                    "not."
                )
            if first.engine.tokenizer.keep_case != other.engine.tokenizer.keep_case:
                notices.append(
                    f"Only one of {both_names} keeps case, and so is scored with case in exact "
                    "match, chrF and BLEU."
                )
        return notices

    def trace_example(self, index: int) -> list[FullTrace]:
        """Return each model's trace of the text `index`, teacher-forced on its first reference."""
        if not 0 <= index < self.text_count:
            raise InputError(f"There is no example {index}, only 0 to {self.text_count - 1}.")
        result = self.models[0].results[index]
        reference = next(iter(result.references), None)
        return [build_trace(model.engine, result.text, reference) for model in self.models]

    def save_table(self, path: str | PathLike[str]) -> None:
        """Save the scores, with one row per model, as .csv, .tex or .md."""
        write_file_atomically(Path(path), exports.get_table_encoder(Path(path))(self))

    def to_json(self) -> str:
        def to_records(table: pd.DataFrame) -> object:
            return json.loads(table.reset_index().to_json(orient="records"))

        content = {
            "findings": [{"text": str(finding), **vars(finding)} for finding in self.findings],
            "notices": self.notices,
            "scores": to_records(self.scores),
            "differences": to_records(self.differences),
            "settings": to_records(self.settings),
            "breakdowns": {name: to_records(table) for name, table in self.breakdowns.items()},
            "examples": to_records(self.examples),
        }
        return json.dumps(content, indent=2, ensure_ascii=False)

    def to_html(self) -> str:
        """Render a self-contained report, in which each finding links to its examples."""
        return exports.render_report(self)

    def _repr_html_(self) -> str:
        return exports.render_summary(self, with_links=False)


def compare_engines(
    models: Sequence[tuple[Engine, int]],
    cases: Sequence[EvaluationCase],
    on_progress: Callable[[float], object] = lambda _: None,
) -> Comparison:
    """Compare `models`, each an engine and its number of training steps, on `cases`."""
    if len(models) < 2:
        raise InputError(f"A comparison needs at least two models, not {len(models)}.")
    names = make_names_unique(engine.name for engine, _ in models)
    engines = [replace(engine, name=name) for (engine, _), name in zip(models, names, strict=True)]
    all_results = evaluate_models(engines, cases, on_progress)
    first, *others = model_results = [
        ModelResults(engine, step, results, collect_model_statistics(engine, results))
        for engine, (_, step), results in zip(engines, models, all_results, strict=True)
    ]
    intervals = estimate_differences(
        {
            (other.name, measure): (statistic, other.statistics[measure])
            for other in others
            for measure, statistic in first.statistics.items()
        }
    )
    return Comparison(model_results, intervals, find_differences(model_results))
