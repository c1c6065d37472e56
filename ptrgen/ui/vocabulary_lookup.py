"""The Vocabulary page's tools: subword comparison, temporary ids of two texts, and id lookup."""

from itertools import zip_longest

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.core.paths import DEFAULT_MODEL
from ptrgen.inference.engine import Engine
from ptrgen.inference.what_if import restrict_vocabulary
from ptrgen.server.recordings import load_first_recording
from ptrgen.text.codec import EncodedSource
from ptrgen.text.tokenizer import CharacterTokenizer
from ptrgen.ui import escaped_text, figures, models, session

_DEFAULT_SECOND_TEXT = "Okonkwo beat Szymanski at the Reykjavik chess festival."
_DEFAULT_RARE_WORD = "Szymanski"
_MAX_LOOKUP_TOKENS = 20


def render_vocabulary_tools(is_live: bool) -> None:
    view, cached_model = session.get_view(), session.get_current_model()
    if not is_live:
        _render_subword_comparison(None)
        escaped_text.render_note("A second text and looking up words need the model.")
        return
    engine = restrict_vocabulary(
        cached_model.model.engine.with_search_settings(truncate=view.options.truncate), view.options
    )
    source = engine.encode_source(view.text)
    if engine.tokenizer.unit != CharacterTokenizer.unit:
        _render_subword_comparison(engine if engine.tokenizer.is_subword else None)
    is_subword_only = engine.tokenizer.is_subword and not engine.has_pointer
    renderers = (
        [_render_word_lookup] if is_subword_only else [_render_temporary_ids, _render_word_lookup]
    )
    for column, render in zip(st.columns(2, gap="large"), renderers, strict=False):
        with column:
            try:
                render(engine, source)
            except InputError as error:
                escaped_text.render_alert(str(error))


def _render_text_input(label: str, field_name: str, default: str) -> str:
    binding = session.bind_page_state(field_name, default)
    return st.text_input(label, placeholder=label, label_visibility="collapsed", **binding)


def _render_subword_comparison(subword_engine: Engine | None) -> None:
    """Render one rare word as a pointer-generator tokenizes it, and as a subword model does."""
    escaped_text.render_heading(
        "One temporary id, or several pieces", "two ways to write a rare word"
    )
    try:
        if subword_engine:
            word, name = (
                _render_text_input("A rare word", "in_pieces", _DEFAULT_RARE_WORD),
                subword_engine.name,
            )
            source = subword_engine.encode_source(word)
            pieces = zip(
                source.tokenized.tokens, source.encoder_ids, source.tokenized.spans, strict=True
            )
            text_end = max(end for _, end in source.tokenized.spans)
            subwords = [
                (token, token_id) for token, token_id, (start, _) in pieces if start < text_end
            ]
        else:
            word, name, trace = (
                _DEFAULT_RARE_WORD,
                "flan-t5-small (recorded)",
                load_first_recording().full,
            )
            start = trace.typed_text.index(word)
            pieces = zip(trace.source, trace.encoder_ids, trace.source_spans, strict=True)
            subwords = [
                (token, token_id)
                for token, token_id, (offset, _) in pieces
                if start <= offset < start + len(word)
            ]
        word_engine = models.get_shared_models()[DEFAULT_MODEL].model.engine
        word_source = word_engine.encode_source(word)
    except InputError as error:
        escaped_text.render_alert(str(error))
        return
    left, right = st.columns(2, gap="large")
    with left:
        words_and_ids = zip(word_source.tokenized.typed, word_source.ids, strict=True)
        escaped_text.render_tokens_with_ids(
            (surface_form, token_id, token_id >= len(word_engine.vocabulary))
            for surface_form, token_id in words_and_ids
        )
        escaped_text.render_note(
            f"{DEFAULT_MODEL} gives an unknown word one temporary id, and points at it."
        )
    with right:
        escaped_text.render_tokens_with_ids(
            (token, token_id, False) for token, token_id in subwords
        )
        escaped_text.render_note(
            f"{name} cuts it into pieces that it knows, and writes each of them."
        )


def _render_temporary_ids(engine: Engine, source: EncodedSource) -> None:
    escaped_text.render_heading(
        "The same id, another word", "temporary ids start again with each text"
    )
    second_source = engine.encode_source(
        _render_text_input("A second text", "second_text", _DEFAULT_SECOND_TEXT)
    )

    def get_oov_surface_forms(encoded: EncodedSource) -> list[str]:
        return [
            encoded.tokenized.typed[encoded.tokenized.tokens.index(word)]
            for word in encoded.oov_words
        ]

    pairs = zip_longest(
        get_oov_surface_forms(source), get_oov_surface_forms(second_source), fillvalue="–"
    )
    if rows := [(i, *words) for i, words in enumerate(pairs, len(engine.vocabulary))]:
        figures.render_table(["temporary id", "in your text", "in the second text"], rows, "ids")
    else:
        escaped_text.render_paragraph(
            "The model knows every word of both texts, so it gives no temporary ids."
        )
    if not engine.has_pointer:
        escaped_text.render_note("This model has no pointer, so it can write none of these ids.")


def _render_word_lookup(engine: Engine, source: EncodedSource) -> None:
    escaped_text.render_heading("Look up any word", "can the model write it for your text?")
    words = engine.encode_source(
        _render_text_input("Words to look up", "look_up", "opens London aardvark")
    ).tokenized
    vocabulary, rows = engine.vocabulary, []
    counts = dict(enumerate(vocabulary.counts))
    origin_labels = {
        "both": "generated or copied",
        "vocab_only": "generated",
        "source_only": "copied",
    }
    if not engine.has_pointer:
        origin_labels = {"both": "generated", "vocab_only": "generated"}
    ids = engine.codec.oov_handler.process_target(
        words.tokens[:_MAX_LOOKUP_TOKENS], source.oov_words
    )
    special_labels = {
        vocabulary.specials.eos: "generated, to end the output",
        vocabulary.specials.unk: "generated, in place of an unknown word",
    }
    for word, word_id in zip(words.typed, ids, strict=False):
        if word in vocabulary.special_ids:
            label = special_labels.get(word, "never written")
            rows.append((word, str(vocabulary.special_ids[word]), "–", label))
            continue
        kind = engine.codec.oov_handler.classify_target(word_id, source.ids)
        id_label = f"<unk> {word_id}" if word_id == vocabulary.unk else str(word_id)
        count = f"{counts[word_id]:,}" if counts.get(word_id) else "–"
        rows.append((word, id_label, count, origin_labels.get(kind, "never written")))
    figures.render_table(["word", "id", "training examples", "can be"], rows, "words")
    if len(words.tokens) > _MAX_LOOKUP_TOKENS:
        escaped_text.render_note(
            f"These are the first {_MAX_LOOKUP_TOKENS} of {len(words.tokens):,} tokens."
        )
