"""SVG element builders. Strings that are not `Markup` are escaped."""

from collections.abc import Iterable

from markupsafe import Markup, escape

from ptrgen.viz.charts.common import sanitize_label


def render_element(selector: str, *children: str | Iterable[str], **attributes: object) -> Markup:
    """Render an element. `selector` is its name followed by CSS classes, as in "rect.bar".

    Underscores in attribute names become hyphens.
    """
    name, *classes = selector.split(".")
    start_tag = name + (f' class="{" ".join(classes)}"' if classes else "")
    for key, value in attributes.items():
        formatted_value = (
            f"{round(value, 2):g}" if isinstance(value, float | int) else escape(value)
        )
        start_tag += f' {key.replace("_", "-")}="{formatted_value}"'
    parts = [part for child in children for part in ([child] if isinstance(child, str) else child)]
    content = "".join(
        part if isinstance(part, Markup) else escape(sanitize_label(part)) for part in parts
    )
    return Markup(f"<{start_tag}>{content}</{name}>" if content else f"<{start_tag}/>")


def _add_classes(selector: str, style: str) -> str:
    """Append the space-separated CSS classes in `style` to `selector`."""
    return ".".join([selector, *style.split()])


def render_text(x: float, y: float, *content: str, style: str = "") -> Markup:
    return render_element(_add_classes("text", style), *content, x=x, y=y)


def render_symbol(base: str, subscript: str) -> Markup:
    """Render `base` with a subscript, for use inside `render_text`."""
    subscript_span = render_element("tspan.subscript", subscript, dy=4)
    return render_element("tspan.symbol", base, subscript_span) + render_element(
        "tspan", "\u200b", dy=-4
    )


def render_rect(
    x: float, y: float, width: float, height: float, style: str, rx: float = 0
) -> Markup:
    size = {"width": max(0, width), "height": max(0, height)}
    corners = {"rx": rx} if rx else {}
    return render_element(_add_classes("rect", style), x=x, y=y, **size, **corners)


def render_arrow(path: str, x: float, y: float, direction: str, style: str = "") -> Markup:
    """Render a line along `path` with an arrowhead at (x, y) pointing left, right or down."""
    head_path = {"right": "l-7 -4v8z", "left": "l7 -4v8z", "down": "l-4 -7h8z"}[direction]
    arrowhead = render_element("path.point", d=f"M{x:g} {y:g}{head_path}")
    return render_element(
        _add_classes("g.wire", style), render_element("path.shaft", d=path), arrowhead
    )


def truncate_word(word: str, max_length: int) -> str:
    return word if len(word) <= max_length else f"{word[: max_length - 1]}…"
