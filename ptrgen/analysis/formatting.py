"""Formatting of numbers, and of tables as HTML and CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import chain, count

MISS_NOTE = "A word that the model cannot write is a miss; its loss is that of <unk>."
_MIN_FIXED_POINT_VALUE = 1e-4
_FORMULA = re.compile(
    r"\s*(?![+-]\d[\d.]*(e[+-]?\d+)?\Z)[=+@-]"
)  # a signed number is not a formula


def format_number(value: float, digits: int = 2) -> str:
    """Format `value` with at least `digits` significant digits and `digits` decimals.

    Only an exact zero gives "0". The player's JavaScript function `chance` uses the same format.
    """
    if value == 0:
        return "0"
    if abs(value) < _MIN_FIXED_POINT_VALUE:
        return f"{value:.{digits - 1}e}".replace("e-0", "e-")
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:.{max(digits, digits - 1 - exponent)}f}"


def format_optional(value: float | None, format_spec: str = ".2f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, format_spec)


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Append " (2)", " (3)" and so on to repeated names."""
    unique_names: list[str] = []
    for name in names:
        candidates = chain([name], (f"{name} ({number})" for number in count(2)))
        unique_names.append(next(c for c in candidates if c not in unique_names))
    return unique_names


def encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Serialize `rows` for a spreadsheet, escaping text that it would execute as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode("utf-8-sig")


def render_html_table(
    rows: Iterable[Sequence[object]], header: bool = True, caption: str = ""
) -> str:
    """Render `rows` without JavaScript, so that untrusted notebooks display the table too."""

    def render_row(cells: Sequence[object], tag: str) -> str:
        start_tag = f'<{tag} style="text-align: left; white-space: pre-line">'
        cells_html = "".join(f"{start_tag}{escape(str(cell))}</{tag}>" for cell in cells)
        return f"<tr>{cells_html}</tr>"

    rows = list(rows)
    head = f"<thead>{render_row(rows.pop(0), 'th')}</thead>" if header else ""
    body = "".join(render_row(row, "td") for row in rows)
    title = f"<p><b>{escape(caption)}</b></p>" if caption else ""
    style = 'style="margin-left: 0; table-layout: auto"'
    return f"{title}<table {style}>{head}<tbody>{body}</tbody></table>"
