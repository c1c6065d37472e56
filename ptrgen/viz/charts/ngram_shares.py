"""The paper's charts of repeated and novel n-grams, for any set of models."""

from collections.abc import Mapping

import altair as alt

from ptrgen.analysis.paper_metrics import NGRAM_SIZES
from ptrgen.viz.charts.common import NEUTRAL, SERIES

MetricsByModel = Mapping[str, Mapping[str, float | None]]  # n-gram metrics by model name


def plot_ngram_shares(metrics_by_model: MetricsByModel, metric: str, title: str) -> alt.Chart:
    """Plot `metric` by n-gram length, with one bar per model and one for the references."""
    series = [(name, metrics, "") for name, metrics in metrics_by_model.items()]
    series.append(("references", series[0][1], "reference_"))
    names = [name for name, _, _ in series]
    rows = [
        {"n": f"{n}-grams", "system": name, "share": metrics[f"{key_prefix}{metric}_{n}"]}
        for name, metrics, key_prefix in series
        for n in NGRAM_SIZES
    ]
    colours = alt.Scale(domain=names, range=[*SERIES[: len(metrics_by_model)], NEUTRAL])
    return (
        alt.Chart({"values": rows}, height=290)
        .mark_bar()
        .encode(
            alt.X("n:N", title=None).axis(labelAngle=0, labelFontSize=13),
            alt.XOffset("system:N", sort=names),
            alt.Y("share:Q", title=title).axis(format=".0%"),
            alt.Color("system:N", scale=colours).legend(orient="top", title=None, columns=2),
            tooltip=["system:N", "n:N", alt.Tooltip("share:Q", format=".1%")],
        )
    )
