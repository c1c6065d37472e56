"""Charts of the distribution of p_gen over many output words."""

import json
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import get_args

import altair as alt
import pandas as pd

from ptrgen.analysis.switch_survey import (
    FUNCTION_WORD_P_GEN_THRESHOLD,
    NAME_P_GEN_THRESHOLD,
    SwitchSample,
)
from ptrgen.analysis.word_classes import WordClass
from ptrgen.viz.charts.common import COPY, GENERATE, NEUTRAL

_WORD_CLASSES = get_args(WordClass)
_FREQUENCY_BOUNDS = (0, 300, 1_000, 3_000, 10_000, 30_000)
_ORIGINS = ["in the source", "not in the source"]
_BIN_COUNT = 20
_HALF_WIDTH = 0.4  # of a group's column


def plot_p_gen_by_class(samples: Sequence[SwitchSample]) -> alt.LayerChart:
    """Plot each word's p_gen by word class, over the ranges that textbooks claim."""
    claims = pd.DataFrame(
        {
            "column": [_WORD_CLASSES.index("function words"), _WORD_CLASSES.index("names")],
            "p_gen": [FUNCTION_WORD_P_GEN_THRESHOLD, 0],
            "end": [1, NAME_P_GEN_THRESHOLD],
        }
    )
    claims_layer = (
        _build_column_spans(claims).mark_rect(color=NEUTRAL, opacity=0.22).encode(y2="end")
    )
    columns = [_WORD_CLASSES.index(sample.word_class) for sample in samples]
    return _plot_strip_chart(samples, columns, _WORD_CLASSES, "class of word", claims_layer)


def plot_p_gen_by_frequency(samples: Sequence[SwitchSample]) -> alt.LayerChart:
    """Plot each word's p_gen by the number of training examples that contain it."""
    columns = [bisect_left(_FREQUENCY_BOUNDS, sample.examples or 0) for sample in samples]
    labels = ["unknown", *(f"≤ {bound:,}" for bound in _FREQUENCY_BOUNDS[1:]), "more"]
    return _plot_strip_chart(samples, columns, labels, "training examples that held the word")


def _build_column_spans(rows: pd.DataFrame) -> alt.Chart:
    """Build a base chart whose marks span the width of their column."""
    spans = rows.assign(x=rows.column - _HALF_WIDTH, right=rows.column + _HALF_WIDTH)
    return alt.Chart(spans).encode(x="x:Q", x2="right", y="p_gen:Q")


def _plot_strip_chart(
    samples: Sequence[SwitchSample],
    columns: Sequence[int],
    labels: Sequence[str],
    title: str,
    *background_layers: alt.Chart,
) -> alt.LayerChart:
    rng = random.Random(0)
    words = pd.DataFrame(
        {
            "word": [sample.word for sample in samples],
            "p_gen": [sample.p_gen for sample in samples],
            "origin": [_ORIGINS[not sample.in_source] for sample in samples],
            "column": columns,
            "x": [column + 0.9 * rng.uniform(-_HALF_WIDTH, _HALF_WIDTH) for column in columns],
        }
    )
    x_axis = alt.Axis(
        values=list(range(len(labels))),
        labelExpr=f"{json.dumps(list(labels))}[datum.value]",
        labelFontSize=13,
        grid=False,
        title=title,
    )
    legend = alt.Legend(orient="top", title=None, symbolOpacity=1)
    dots = (
        alt.Chart(words)
        .mark_point(filled=True, size=38, opacity=0.6)
        .encode(
            alt.X("x:Q", axis=x_axis).scale(domain=[-0.5, len(labels) - 0.5], nice=False),
            alt.Y("p_gen:Q").scale(domain=[0, 1]).axis(tickCount=5, title="p_gen"),
            alt.Color("origin:N", legend=legend).scale(domain=_ORIGINS, range=[COPY, GENERATE]),
            alt.Shape("origin:N", legend=legend).scale(
                domain=_ORIGINS, range=["circle", "triangle"]
            ),
            tooltip=["word:N", alt.Tooltip("p_gen:Q", format=".2f")],
        )
    )
    medians = (
        _build_column_spans(words.groupby("column", as_index=False).agg(p_gen=("p_gen", "median")))
        .mark_rule(color=NEUTRAL, strokeWidth=3.5)
        .encode(tooltip=[alt.Tooltip("p_gen:Q", format=".2f", title="median")])
    )
    return alt.LayerChart(layer=[*background_layers, dots, medians], height=340)


def plot_p_gen_histogram(words: Sequence[tuple[float, bool]]) -> alt.Chart:
    """Plot a histogram of p_gen. `words` holds (p_gen, is_in_source) pairs."""
    counts = Counter(
        (min(int(p_gen * _BIN_COUNT), _BIN_COUNT - 1), is_in_source)
        for p_gen, is_in_source in words
    )
    rows = [
        ((bin_index + 0.5) / _BIN_COUNT, _ORIGINS[not is_in_source], count)
        for (bin_index, is_in_source), count in counts.items()
    ]
    return (
        alt.Chart(pd.DataFrame(rows, columns=["p_gen", "origin", "words"]), height=270)
        .mark_bar(size=12)
        .encode(
            alt.X("p_gen:Q").scale(domain=[0, 1], padding=0),
            alt.Y("words:Q", title="output words"),
            alt.Color("origin:N")
            .scale(domain=_ORIGINS, range=[COPY, GENERATE])
            .legend(orient="top", title=None),
            tooltip=["origin:N", "words:Q"],
        )
    )
