"""Renderers of HTML-escaped text. Streamlit's own parse `*a*`, `$x$` and `:smile:` as markup."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import streamlit as st


def render_title(text: str, subtitle: str = "") -> None:
    st.html(f"<h1>{escape(text)} <small>{escape(subtitle)}</small></h1>")


def render_heading(text: str, subtitle: str = "") -> None:
    st.html(f"<h2>{escape(text)} <small>{escape(subtitle)}</small></h2>")


def render_paragraph(text: str) -> None:
    st.html(f'<p class="ptrgen-text">{escape(text)}</p>')


def render_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def format_cells(tag: str, values: Sequence[object]) -> str:
        return "".join(f"<{tag}><bdi>{escape(str(value))}</bdi></{tag}>" for value in values)

    body = "".join(f"<tr>{format_cells('td', row)}</tr>" for row in rows)
    table_html = f"<table><tr>{format_cells('th', headers)}</tr>{body}</table>"
    st.html(f'<div class="ptrgen-table" tabindex="0">{table_html}</div>')


def render_definition_list(entries: Mapping[str, str], is_numeric: bool = False) -> None:
    rows = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in entries.items()
    )
    st.html(f'<dl class="ptrgen-facts{" numbers" if is_numeric else ""}">{rows}</dl>')


def render_bars(counts: Mapping[str, int]) -> None:
    max_count = max(counts.values()) or 1
    rows = "".join(
        f"<dt>{escape(name)}</dt>"
        f'<dd><span style="width: {70 * count / max_count:.1f}%"></span>{count:,}</dd>'
        for name, count in counts.items()
    )
    st.html(f'<dl class="ptrgen-facts bars">{rows}</dl>')


def render_finding(title: str, evidence: str, cause: str) -> None:
    body = f"<b>{escape(title)}</b>{escape(evidence)}<br><i>Likely cause.</i> {escape(cause)}"
    st.html(f'<div class="ptrgen-finding">{body}</div>')


def render_marked_phrases(phrases: Iterable[tuple[str, str | None]]) -> None:
    """Render `(phrase, label)` pairs. A phrase with an error label is highlighted."""
    html = ""
    for phrase, label in phrases:
        text = f"<bdi>{escape(phrase.lstrip())}</bdi>"
        if label:
            text = f'<mark class="{label.split()[0]}">{text}<small>{escape(label)}</small></mark>'
        html += f" {text}" if phrase.startswith(" ") else text
    st.html(f'<div class="ptrgen-words" dir="auto">{html}</div>')


def render_article(text: str, truncation_offset: int | None) -> None:
    body = escape(text[:truncation_offset])
    if truncation_offset is not None:
        body += f" <b>The model stopped reading here</b><i>{escape(text[truncation_offset:])}</i>"
    st.html(f'<div class="ptrgen-article" dir="auto" tabindex="0">{body}</div>')


def escape_markdown(text: str) -> str:
    """Escape `text` for a widget label, which Streamlit parses as Markdown."""
    return re.sub(r"[^\w\s.-]|_", r"\\\g<0>", text)


def render_alert(text: str) -> None:
    st.html(f'<div class="ptrgen-message" role="alert">{escape(text)}</div>')


def render_note(text: str) -> None:
    st.html(f'<div class="ptrgen-note">{escape(text)}</div>')


def render_invitation(url: str, qr_code: str) -> None:
    image = f'<img src="{escape(qr_code)}" alt="A QR code of this address">'
    st.html(f'<div class="ptrgen-invitation">{image}<b>{escape(url)}</b></div>')


def render_tokens_with_ids(tokens: Iterable[tuple[str, int, bool]]) -> None:
    """Render `(token, token_id, is_temporary)` triples."""
    items = (
        f'<span class="{"unknown" if is_temporary else ""}">'
        f"<bdi>{escape(token)}</bdi><small>{token_id}</small></span>"
        for token, token_id, is_temporary in tokens
    )
    st.html(f'<div class="ptrgen-ids">{"".join(items)}</div>')
