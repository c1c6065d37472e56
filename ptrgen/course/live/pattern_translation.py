"""Translate ptrgen's `regex` patterns into `re` patterns, for the browser's substitute.

`regex` itself lists the code points that each character, class and property matches. The
translation therefore depends on neither the Unicode version nor the case rules of `re`.
"""

import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module

import regex

_PACKAGES_WITH_PATTERNS = ("ptrgen.core", "ptrgen.text")
_PATTERN_ELEMENT = re.compile(
    r"""(?P<syntax> \(\?<?[:=!>] | \{[\d,]+\} | [()|?*+^$.] )
      | (?P<grapheme> \\X )
      | (?P<atom> \[\^?(?:\\.|[^]])+] | \\p\{.*?\} | \\u.{4} | \\[dDsSwWfnrtv\W] | [^\\] )
      | (?P<unsupported> \\. )""",
    re.VERBOSE | re.DOTALL,
)
# An extended grapheme cluster (Unicode Standard Annex 29), by the rules that `regex` follows.
_GRAPHEME_CLUSTER = r"""(?> \r\n | [\p{GCB=Control}\r\n] | \p{GCB=Prepend}* (?:
      \p{GCB=L}* (?: \p{GCB=V}+ | \p{GCB=LV} \p{GCB=V}* | \p{GCB=LVT} ) \p{GCB=T}*
    | \p{GCB=L}+ | \p{GCB=T}+
    | \p{GCB=RI}{2}
    | \p{ExtPict} (?: \p{GCB=Extend}* \p{GCB=ZWJ} \p{ExtPict} )*
    | \p{InCB=Linker} \p{InCB=Extend}* \p{InCB=Consonant}
    | (?<=\p{InCB=Linker}) \p{InCB=Extend}+ \p{InCB=Consonant}
    | [^\p{GCB=Control}\r\n]
    ) (?:
      \p{InCB=Linker} \p{InCB=Extend}* \p{InCB=Consonant}
    | [\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]
    )* )"""


def translate_package_patterns() -> dict[str, str]:
    """Return the translation of each pattern that the browser's modules define, by its source."""
    modules = [
        import_module(module.name)
        for package in _PACKAGES_WITH_PATTERNS
        for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    ]
    patterns = _find_patterns(value for module in modules for value in vars(module).values())
    return {found.pattern: translate_pattern(found.pattern, found.flags) for found in patterns}


def translate_pattern(pattern: str, flags: int = 0) -> str:
    """Return an `re` pattern that needs no flags, and matches what `pattern` does with `flags`."""
    parts, is_in_comment = [], False
    for element in _PATTERN_ELEMENT.finditer(pattern):
        text = element[0]
        if flags & regex.VERBOSE and (is_in_comment or text == "#" or text.isspace()):
            is_in_comment = (is_in_comment or text == "#") and text != "\n"
        elif element.lastgroup == "syntax":
            parts.append(text)
        elif element.lastgroup == "grapheme":
            parts.append(translate_pattern(_GRAPHEME_CLUSTER, regex.VERBOSE))
        elif element.lastgroup == "atom":
            parts.append(_expand_atom(text, flags & regex.IGNORECASE))
        else:
            raise ValueError(f"Cannot translate {text} in the pattern {pattern!r}.")
    return "".join(parts)


def _find_patterns(values: Iterable[object]) -> Iterator[regex.Pattern[str]]:
    """Yield the patterns in `values`, and in the dictionaries and classes among them."""
    for value in values:
        members = vars(value) if isinstance(value, type) else value
        candidates = members.values() if isinstance(value, dict | type) else [value]  # type: ignore[attr-defined]
        yield from (found for found in candidates if isinstance(found, regex.Pattern))


@cache
def _expand_atom(atom: str, flags: int) -> str:
    """Return a class of the code points that `atom`, a one-character pattern, matches."""
    runs = (match[0] for match in regex.finditer(f"{atom}+", _join_all_characters(), flags))
    return f"[{''.join(f'{re.escape(run[0])}-{re.escape(run[-1])}' for run in runs)}]"


@cache
def _join_all_characters() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))
