"""LaTeX to MathML conversion. Browsers render MathML natively, without a download."""

from functools import lru_cache
from html import unescape
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.converter import convert_to_element

from ptrgen.core.errors import InputError

# The network component that each symbol denotes, keyed by its base and first subscript.
_COMPONENT_BY_SYMBOL = {
    "hi": "encoder",
    "st": "state",
    "xt": "state",
    "ei": "attention",
    "at": "attention",
    "ai": "attention",
    "au": "attention",
    "covt": "coverage",
    "covi": "coverage",
    "ct": "context",
    "Pvocab": "generator",
    "pgen": "p_gen",
}
_CSS_CLASS_BY_COLOR = {"blue": "generate", "orange": "copy"}
# An allowlist, so that a lesson's formula cannot contain a link, style or script.
_ALLOWED_ATTRIBUTES = {
    "mathvariant",
    "stretchy",
    "width",
    "accent",
    "lspace",
    "rspace",
    "linethickness",
}


@lru_cache(512)
def convert_to_mathml(latex: str) -> str:
    """Convert `latex`. `\\color{blue}` marks generation and `\\color{orange}` marks copying."""
    try:
        parsed = convert_to_element(latex)
    except Exception:  # latex2mathml's exception types have no common base class
        raise InputError(f"The formula {latex[:60]!r} is not LaTeX that can be typeset.") from None
    math = Element("math")
    _copy_children(parsed, math)
    return tostring(math, encoding="unicode")


def _copy_children(source: Element, target: Element) -> None:
    for child in source:
        attributes = {
            name: value for name, value in child.attrib.items() if name in _ALLOWED_ATTRIBUTES
        }
        copy = SubElement(target, child.tag, attributes)
        copy.text = unescape(child.text) if child.text else None
        _copy_children(child, copy)
        if css_class := _CSS_CLASS_BY_COLOR.get(child.get("mathcolor", "")):
            copy.set("class", css_class)
        symbol = "".join(copy.itertext()).partition(",")[0]
        if child.tag == "msub" and symbol in _COMPONENT_BY_SYMBOL:
            copy.set("data-part", _COMPONENT_BY_SYMBOL[symbol])
