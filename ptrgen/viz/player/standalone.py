"""The player as a self-contained HTML file, and as an iframe in a notebook."""

import json
import tomllib
from html import escape
from pathlib import Path
from string import Template

from ptrgen.analysis.explanations import describe_changes
from ptrgen.core.paths import APP_ROOT
from ptrgen.core.trace import Trace
from ptrgen.viz.player import read_bundle
from ptrgen.viz.player.panels import REQUIRES_RECURRENT
from ptrgen.viz.player.payload import build_payload, find_initial_map, find_initial_step
from ptrgen.viz.player.schema import Json
from ptrgen.viz.player.trace_set import TraceSet

_PANELS = (
    "source", "flow", "output", "changes", "dependence", "heads", "origins", "heatmap",
    "vocabulary", "loss", "network", "formulas",
)  # fmt: skip
_MAX_IMAGE_TOKENS = 100  # source positions
_THEME_CSS_VARIABLES = {
    "textColor": "text",
    "backgroundColor": "background",
    "blueColor": "blue",
    "blueTextColor": "blue-text",
    "orangeColor": "orange",
    "orangeTextColor": "orange-text",
    "redTextColor": "red-text",
}


def render_template(template: Path, bundle_name: str, data: Json, **substitutions: str) -> str:
    """Fill `template` with a bundle, the theme colors, `data` and `substitutions`."""
    themes = tomllib.loads((APP_ROOT / ".streamlit" / "config.toml").read_text("utf-8"))["theme"]
    colors = {
        name: " ".join(
            f"--st-{css}-color: {theme[key]};" for key, css in _THEME_CSS_VARIABLES.items()
        )
        for name, theme in themes.items()
    }
    return Template(template.read_text("utf-8")).substitute(
        colors | {name: escape(text) for name, text in substitutions.items()},
        style=read_bundle(f"{bundle_name}.css"),
        script=read_bundle(f"{bundle_name}.js"),
        # Escape "<", so that no text can close the enclosing <script> element.
        data=json.dumps(data).replace("<", "\\u003c"),
    )


def render_document(runs: TraceSet, cursor: Json) -> str:
    """Return a self-contained HTML page, which is not allowed to make network requests."""
    panels = [name for name in _PANELS if name != "network" or REQUIRES_RECURRENT.is_met(runs)]
    content = build_payload(runs.as_recording(), panels, list_unavailable=False)
    description_parts = [
        runs.free.model,
        *describe_changes(runs.free, runs.original.free if runs.original else None),
    ]
    return render_template(
        Path(__file__).with_name("standalone.html"),
        "file",
        {"player": content, "cursor": cursor},
        kind="A Transformer" if runs.free.heads else "A pointer-generator",
        title=runs.free.text[:80],
        about=", if ".join(description_parts[:2])
        + "".join(f", and {change}" for change in description_parts[2:]),
    )


def get_initial_cursor(trace: Trace) -> Json:
    return {"step": find_initial_step(trace), "run": "free", "map": find_initial_map(trace)}


def render_trace_document(trace: Trace) -> str:
    return render_document(TraceSet.from_recording(trace), get_initial_cursor(trace))


def render_notebook_frame(trace: Trace) -> str:
    """Return an iframe, which isolates the player's key bindings and styles from the notebook.

    An untrusted notebook strips the iframe and the style, and so shows the fallback image.
    """
    from ptrgen.viz.charts.export import render_notebook_png
    from ptrgen.viz.charts.heatmap import plot_attention  # imports Altair

    png, width = render_notebook_png(plot_attention(trace, source=(0, _MAX_IMAGE_TOKENS)))
    alt_text = f"The attention of {trace.model} while it writes: {trace.text}"
    return (
        f'<iframe data-ptrgen title="ptrgen player" '
        f'srcdoc="{escape(render_trace_document(trace))}" '
        'style="width: 100%; height: 50rem; border: 0"></iframe>'
        f'<img src="data:image/png;base64,{png}" width="{width}" alt="{escape(alt_text)}">'
        "<style>iframe[data-ptrgen] + img { display: none !important; }</style>"
    )
