"""The network diagram, and its flow section alone, as standalone SVG figures."""

import re
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from ptrgen.core.errors import InputError
from ptrgen.core.trace import Trace
from ptrgen.viz.charts.common import COPY, GENERATE, check_step, check_width
from ptrgen.viz.charts.export import ExportableFigure
from ptrgen.viz.charts.network_renderer import FLOW_TOP, HEIGHT, NetworkRenderer
from ptrgen.viz.charts.svg import render_element

_EXPORT_COLOURS = {
    "paper": "#ffffff",
    "ink": "#1d2230",
    "quiet": "#656972",
    "edge": "#c0c1c5",
    "wash": "#f1f2f3",
    "generate": GENERATE,
    "generate-ink": "#1f58c0",
    "copy": COPY,
    "copy-ink": "#a84f00",
}
_MARGIN = 8


class Diagram(ExportableFigure):
    def __init__(self, groups: Sequence[Markup], top: int, right: int, width: float | None) -> None:
        check_width(width)
        left, top = -_MARGIN, top - _MARGIN
        view_box = left, top, right + 2 * _MARGIN, HEIGHT + _MARGIN - top
        style = Path(__file__).with_name("network.css").read_text(encoding="utf-8")
        style = re.sub(r"var\(--([\w-]+)\)", lambda match: _EXPORT_COLOURS[match[1]], style)
        root = render_element(
            "svg.picture",
            Markup(f"<style>{style}</style>"),
            render_element(
                "rect", x=left, y=top, width=view_box[2], height=view_box[3], fill="white"
            ),
            groups,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=" ".join(map(str, view_box)),
            width=width or view_box[2],
            height=(width or view_box[2]) * view_box[3] / view_box[2],
            font_family="Arial, 'Liberation Sans', sans-serif",
        )
        self.svg = str(root)  # a Markup would escape any string concatenated with it

    def _to_svg_or_spec(self) -> str:
        return self.svg


def plot_network(trace: Trace, step: int = 0, *, width: float | None = None) -> Diagram:
    """Draw the whole network at `step` (0-based)."""
    if trace.heads:
        raise InputError("The network diagram requires a recurrent model, not a Transformer.")
    check_step(trace, step)
    renderer = NetworkRenderer(trace.full)
    return Diagram(renderer.render_groups(step), 0, renderer.width, width)


def plot_flow(trace: Trace, step: int = 0, *, width: float | None = None) -> Diagram:
    """Draw the pointer, the generator, the switch and their mixture at `step` (0-based)."""
    if not trace.has_pointer:
        raise InputError(f"{trace.model} has no pointer, so it has no switch to draw.")
    check_step(trace, step)
    renderer = NetworkRenderer(trace.full, max_encoder_width=0)  # the encoder is not drawn
    return Diagram(renderer.render_flow(step), FLOW_TOP, renderer.width, width)
