"""The glossary, with each term's equations and the source code that implements them."""

import ast
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from textwrap import dedent
from typing import Any

from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.core.trace import Trace
from ptrgen.viz.player.mathml import convert_to_mathml

_PACKAGE_ROOT = files("ptrgen")

_ENTRY_DEFAULTS: dict[str, Any] = {
    "equations": [], "part": "", "caption": None, "variant": "", "code": "", "source": "",
}  # fmt: skip

Glossary = dict[str, dict[str, Any]]


def get_glossary(trace: Trace) -> Glossary:
    """Return the glossary entries, specialized for the architecture that produced `trace`."""
    variants = ["own", *trace.variant] if trace.variant else []
    if not trace.has_pointer:
        variants.append("no-pointer")
    if trace.is_plain_transformer:
        variants.append("heads")
    if trace.is_decoder_only:
        variants.append("decoder-only")
    return _load_entries(tuple(variants))


@lru_cache(32)
def _load_entries(variants: tuple[str, ...]) -> Glossary:
    entries = tomllib.loads((ASSETS_DIRECTORY / "glossary.toml").read_text(encoding="utf-8"))
    for entry in entries.values():
        overrides = entry.pop("variants", {})
        for name in variants:
            entry |= overrides.get(name, {})
        entry.update(_ENTRY_DEFAULTS | entry)
        entry["equations"] = [
            (convert_to_mathml(tex), number) for tex, number in entry["equations"]
        ]
        if entry["code"]:
            entry["source"] = read_source_code(entry["code"])
    return entries


@cache
def read_source_code(location: str) -> str:
    """Return the source of the definition at `location`, such as "file.py:Class.method".

    The file is parsed instead of imported, since importing it would load torch.
    """
    file_name, qualified_name = location.split(":")
    text = (_PACKAGE_ROOT / file_name).read_text(encoding="utf-8")
    node: Any = ast.parse(text)
    for name in qualified_name.split("."):
        (node,) = (child for child in node.body if getattr(child, "name", None) == name)
    return dedent("\n".join(text.splitlines()[node.lineno - 1 : node.end_lineno]))
