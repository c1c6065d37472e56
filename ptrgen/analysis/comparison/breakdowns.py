"""Tables that show where models differ: by kind of word, word frequency and source length."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ptrgen.analysis.comparison.loss_gap import split_loss_gap
from ptrgen.analysis.comparison.model_results import ModelResults, align_tokens, select_writable
from ptrgen.analysis.example_results import compute_mean
from ptrgen.analysis.inspection import describe_model
from ptrgen.core.run_options import SearchOptions
from ptrgen.inference.scoring import ScoredToken
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.text.words import WORD_TOKENIZER

# The upper bound of each frequency band but the last.
_FREQUENCY_BOUNDS = (1, 9, 99)
_FREQUENCY_LABELS = ("1", "2 to 9", "10 to 99", "100 or more")
_LENGTH_MEASURES = ("rouge1", "chrf", "bleu", "loss", "length_ratio")


def build_settings_table(models: Sequence[ModelResults]) -> pd.DataFrame:
    """Return the settings in which the models differ, with one column per model."""
    columns = {}
    for model in models:
        facts, settings = describe_model(model.engine, model.step)
        del facts["Search"]
        settings |= {
            name: getattr(model.engine.search, name) for name in SearchOptions.model_fields
        }
        columns[model.name] = facts | {
            name: str(value)
            for name, value in settings.items()
            if name not in ("pointer", "coverage", "vocab_size")  # `facts` has these
        }
    table = pd.DataFrame(columns).fillna("-").rename_axis("setting")
    return table[table.nunique(axis="columns") > 1]


def build_kind_table(models: Sequence[ModelResults]) -> pd.DataFrame:
    """Group reference words by each model's own kinds, which depend on its vocabulary."""
    labels = TARGET_KIND_LABELS
    return _group_words(models, "kind", labels.values(), lambda token, _: labels[token.kind])


def build_frequency_table(models: Sequence[ModelResults]) -> pd.DataFrame:
    """Group reference words by their number of occurrences in all references."""
    return _group_words(
        models,
        "occurrences",
        _FREQUENCY_LABELS,
        lambda _, count: _FREQUENCY_LABELS[bisect_left(_FREQUENCY_BOUNDS, count)],
    )


def _group_words(
    models: Sequence[ModelResults],
    index_name: str,
    labels: Iterable[str],
    get_label: Callable[[ScoredToken, int], str],
) -> pd.DataFrame:
    """Summarize the words of each label. `get_label` takes a token and its frequency."""
    groups: dict[tuple[str, str], list[tuple[ScoredToken, bool, bool]]] = defaultdict(list)
    for model in models:
        counts = Counter(word for result in model.results for word in result.reference_words)
        for result in model.results:
            for token, word in zip(result.reference_tokens, result.reference_words, strict=True):
                if word:  # not a stop token
                    group = groups[get_label(token, counts[word]), model.name]
                    group.append((token, model.can_write(token), result.is_recalled(token)))
    rows = {
        (label, model.name): {
            "words": len(group),
            "writable": compute_mean(can_write for _, can_write, _ in group),
            "loss": compute_mean(token.loss for token, can_write, _ in group if can_write),
            "recall": compute_mean(is_recalled for _, _, is_recalled in group),
            "p_gen": compute_mean(token.p_gen for token, _, _ in group),
        }
        for label in labels
        for model in models
        if (group := groups[label, model.name])
    }
    return _build_frame(rows, [index_name, "model"])


def build_length_table(models: Sequence[ModelResults]) -> pd.DataFrame:
    """Group texts into quartiles of their length in words, which no model's tokenizer affects."""
    lengths = np.array([len(WORD_TOKENIZER.split(result.text)) for result in models[0].results])
    quartiles = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
    rows = {}
    for mask in (quartiles == quartile for quartile in np.unique(quartiles)):
        label = f"{lengths[mask].min()} to {lengths[mask].max()}"
        for model in models:
            rows[label, model.name] = {"texts": int(mask.sum())} | {
                name: statistic._replace(counts=statistic.counts[mask]).value
                for name, statistic in model.statistics.items()
                if name in _LENGTH_MEASURES
            }
    return _build_frame(rows, ["source words", "model"])


def build_loss_gap_table(models: Sequence[ModelResults]) -> pd.DataFrame:
    """Return the first model's loss minus each other's, on the tokens that both can write."""
    first, rows = models[0], {}
    for other in models[1:]:
        aligned = [pair for pairs in align_tokens(first, other) for pair in pairs]
        if pairs := select_writable(first, other, aligned):
            gap = compute_mean((a.loss or 0) - (b.loss or 0) for a, b in pairs)
            have_pointers = first.engine.has_pointer and other.engine.has_pointer
            parts = split_loss_gap(pairs) if have_pointers else {}
            rows[first.name, other.name] = {"tokens": len(pairs), "gap": gap} | parts
    return _build_frame(rows, ["model", "minus"])


def _build_frame(
    rows: Mapping[tuple[str, str], Mapping[str, float | None]], index_names: list[str]
) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(list(rows), names=index_names)
    return pd.DataFrame(list(rows.values()), index).dropna(axis="columns", how="all")
