"""Figures of a trace or a training run. Each has `save`, for SVG, PDF and PNG."""

from typing import TYPE_CHECKING

from ptrgen.analysis.formatting import make_names_unique
from ptrgen.core.errors import InputError
from ptrgen.viz.charts.bar_charts import plot_coverage as coverage
from ptrgen.viz.charts.bar_charts import plot_loss as loss
from ptrgen.viz.charts.bar_charts import plot_mixture as mixture
from ptrgen.viz.charts.bar_charts import plot_switch as switch
from ptrgen.viz.charts.beam_tree import plot_beam_tree as beam_tree
from ptrgen.viz.charts.curves import CURVE_PLOTS
from ptrgen.viz.charts.diagrams import plot_flow as flow
from ptrgen.viz.charts.diagrams import plot_network as network
from ptrgen.viz.charts.heatmap import plot_attention as attention

if TYPE_CHECKING:
    from ptrgen.api import Model
    from ptrgen.viz.charts.plotly_figure import PlotlyFigure

__all__ = [
    "attention",
    "beam_tree",
    "coverage",
    "curves",
    "flow",
    "loss",
    "mixture",
    "network",
    "switch",
]


def curves(*models: Model) -> dict[str, PlotlyFigure]:
    """Return the validation curves of each model's last training run, overlaid, by figure name."""
    if not models:
        raise InputError("curves takes at least one model.")
    if missing := [model.name for model in models if not model.card.curves]:
        raise InputError(f"{missing[0]} does not hold the curves of its training.")
    names = make_names_unique([model.name for model in models])
    runs = {name: model.card.curves for name, model in zip(names, models, strict=True)}
    return {name: plot(runs) for name, plot in CURVE_PLOTS.items()}
