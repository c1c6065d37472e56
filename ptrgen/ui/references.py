"""The Loss page's buttons that set a reference in one click."""

import re

import streamlit as st

from ptrgen.server.screen import Screen, get_own_reference
from ptrgen.ui import escaped_text, session

# The last one is for a model of characters, which can spell the others.
_RARE_WORDS = ("quokka", "zugzwang", "☃")


def render_reference_buttons(screen: Screen) -> None:
    own_reference, unit = get_own_reference(screen.runs), screen.runs.free.unit

    def set_reference(reference: str) -> None:
        session.set_view(session.get_view().with_derived_reference(reference))

    def set_unwritable_reference() -> None:
        model, view = session.get_current_model(), session.get_view()
        references = [_replace_last_word(own_reference, word) for word in _RARE_WORDS]
        unwritable = (r for r in references if model.trace(view.text, r, view.options).misses)
        set_reference(references[0] if unit == "token" else next(unwritable, references[0]))

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="references"):
        has_reference = bool(screen.state.reference.strip())
        escaped_text.render_note(
            "Or score:" if has_reference else "There is no reference, so it scores its own output."
        )
        st.button("Its own output", size="small", on_click=set_reference, args=(own_reference,))
        # A subword model can spell almost anything.
        change = "a rare word" if unit == "token" else f"a {unit} that it cannot write"
        st.button(f"Its output with {change}", size="small", on_click=set_unwritable_reference)


def _replace_last_word(text: str, word: str) -> str:
    replaced, count = re.subn(r"<unk>(?=\W*$)|\b\w+(?=\W*$)", word, text, count=1)
    return replaced if count else f"{text} {word}"
