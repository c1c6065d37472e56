"""Export any figure as SVG, PDF or PNG, on a white background regardless of the theme.

This file also runs as a script, without the package, so it imports ptrgen only inside functions.
"""

import json
import os
import subprocess
import sys
from base64 import b64encode
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args
from xml.etree import ElementTree

Format = Literal["svg", "pdf", "png"]
FORMATS: tuple[Format, ...] = get_args(Format)
_MAX_PNG_PIXELS = 16_000_000  # larger PNGs are scaled down to this pixel count
_SVG_NAMESPACE = "http://www.w3.org/2000/svg"
_VEGA_LITE_CONFIG = {"view": {"continuousWidth": 560, "stroke": None}}


class ExportableFigure:
    """Base of all `ptrgen.plots` figures: export and display without a browser or network."""

    def _to_svg_or_spec(self) -> str | dict[str, Any]:
        """Return the figure as an SVG string or a Vega-Lite specification."""
        raise NotImplementedError

    def save(self, path: str | PathLike[str]) -> None:
        """Save as SVG, PDF or PNG, according to the extension of `path`."""
        from ptrgen.core.errors import InputError
        from ptrgen.core.file_io import write_file_atomically

        file_format = Path(path).suffix[1:].lower()
        if file_format not in FORMATS:
            raise InputError(
                f"Cannot save {Path(path).name}: the extension must be .svg, .pdf or .png."
            )
        write_file_atomically(Path(path), export_figure(self, file_format))

    def _repr_mimebundle_(self, *_: object, **__: object) -> tuple[dict[str, str], dict[str, Any]]:
        """Display as a PNG, which Jupyter shows even in an untrusted notebook."""
        png, width = render_notebook_png(self)
        return {"image/png": png, "text/plain": "<ptrgen figure>"}, {"image/png": {"width": width}}


def render_notebook_png(figure: Any) -> tuple[str, int]:
    """Return a base64-encoded PNG and its display width in pixels."""
    svg = export_figure(figure, "svg").decode()
    return b64encode(_convert_figure(svg, "png", max_scale=2)).decode(), round(
        _parse_svg_size(svg)[0]
    )


def export_figure(figure: Any, file_format: Format, timeout_seconds: float | None = None) -> bytes:
    """Render `figure` in `file_format`.

    With `timeout_seconds`, conversion runs in a subprocess, because vl_convert blocks every thread
    of the calling process.
    """
    svg_or_spec = (
        figure._to_svg_or_spec() if isinstance(figure, ExportableFigure) else figure.to_dict()
    )
    if isinstance(svg_or_spec, dict):
        svg_or_spec = json.dumps({"background": "white", "config": _VEGA_LITE_CONFIG} | svg_or_spec)
    elif file_format == "svg":
        return svg_or_spec.encode()
    if timeout_seconds is None:
        return _convert_figure(svg_or_spec, file_format)
    from ptrgen.core.errors import InputError

    command = [sys.executable, "-P", __file__, file_format]
    try:
        process = subprocess.run(
            command,
            input=svg_or_spec.encode(),
            stdout=subprocess.PIPE,
            check=True,
            timeout=timeout_seconds,
        )
    except subprocess.TimeoutExpired:
        raise InputError(
            f"Export takes more than {timeout_seconds:g} seconds. Save the figure as SVG or CSV."
        ) from None
    return process.stdout


def _convert_figure(svg_or_spec: str, file_format: str, max_scale: float = 3) -> bytes:
    import vl_convert

    is_svg = svg_or_spec.startswith("<")
    svg = svg_or_spec if is_svg else vl_convert.vegalite_to_svg(svg_or_spec, allowed_base_urls=[])
    if file_format == "svg":
        return svg.encode()
    if file_format == "pdf":
        try:
            return vl_convert.svg_to_pdf(svg)
        except RuntimeError:  # a bitmap font, such as Noto Color Emoji, cannot be embedded
            return vl_convert.svg_to_pdf(_rasterize_emoji(svg))
    width, height = _parse_svg_size(svg)
    return vl_convert.svg_to_png(
        svg, scale=min(max_scale, (_MAX_PNG_PIXELS / width / height) ** 0.5)
    )


def _rasterize_emoji(svg: str) -> str:
    """Replace the labels that hold emoji with one transparent image. The rest stays as vectors."""
    import regex

    emoji_pattern = regex.compile(r"(?![#*0-9])\p{Emoji}|\u20e3")
    root = ElementTree.fromstring(svg)
    labels = [
        label
        for label in root.iter(f"{{{_SVG_NAMESPACE}}}text")
        if emoji_pattern.search("".join(label.itertext()))
    ]
    root.set("visibility", "hidden")
    for label in labels:
        label.set("visibility", "visible")
    png = _convert_figure(ElementTree.tostring(root, "unicode"), "png", max_scale=6)
    del root.attrib["visibility"]
    for label in labels:
        label.clear()
    view_box = root.get("viewBox") or "0 0 {} {}".format(*_parse_svg_size(svg))
    attributes = dict(zip(("x", "y", "width", "height"), view_box.split(), strict=True))
    attributes["href"] = f"data:image/png;base64,{b64encode(png).decode()}"
    ElementTree.SubElement(root, f"{{{_SVG_NAMESPACE}}}image", attributes)
    return ElementTree.tostring(root, "unicode")


def _parse_svg_size(svg: str) -> tuple[float, float]:
    attributes = ElementTree.fromstring(svg).attrib
    return float(attributes["width"]), float(attributes["height"])


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)  # below the server that started it
    sys.stdout.buffer.write(_convert_figure(sys.stdin.buffer.read().decode(), sys.argv[1]))
