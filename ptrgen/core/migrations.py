"""Format versions, and migrations of everything that earlier releases stored.

Each function takes plain data of any released version, and returns it in the current one.
Lessons are still in their first version.
"""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from ptrgen.core.errors import InputError

CHECKPOINT_VERSION = 2  # of stopped runs too, which are checkpoints
TRACE_VERSION = 2
READ_ERRORS = (AttributeError, KeyError, TypeError, ValueError)  # raised on a corrupt file

Json = dict[str, Any]


def parse_versioned_json(description: str, content: str | bytes, max_version: int) -> Json:
    """Parse a stored JSON object, and refuse a format version above `max_version`."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{description} is not one whole JSON object: {error}.") from None
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{description} has no format version.")
    if version > max_version:
        raise InputError(
            f"{description} has format version {version}; this ptrgen reads up to "
            f"version {max_version}. Upgrade ptrgen."
        )
    return stored


def migrate_checkpoint_header(header: Json) -> Json:
    """Version 1 had bilinear attention, one size for all states, and only a maximum length."""
    if header["format_version"] == CHECKPOINT_VERSION:
        return header
    defaults = {"embed_dim": 128, "hidden_dim": 256, "encoder_layers": 2, "max_steps": 40}
    settings = defaults | header["settings"]
    width, longest = settings["hidden_dim"], settings.pop("max_steps")
    card = dict(header["card"])
    if card.get("training"):
        card["training"] = card["training"] | {"attention": "bilinear"}
    return header | {
        "format_version": CHECKPOINT_VERSION,
        "settings": settings
        | {"attention": "bilinear", "encoder_dim": width, "attention_dim": width},
        "search": {"max_length": longest},
        "card": card,
    }


def migrate_checkpoint_tensors[T](tensors: Mapping[str, T], version: int) -> dict[str, T]:
    """Weights, or the optimiser's moments. In version 1 the generator was not a module."""
    if version == CHECKPOINT_VERSION:
        return dict(tensors)
    return {
        name.replace("readout.", "generator.readout.").replace("word_bias", "generator.bias"): t
        for name, t in tensors.items()
    }


def migrate_training_progress(progress: Json, version: int) -> Json:
    """A version 1 run keeps its tokenization: each run of an unspaced script is one token."""
    return progress if version == CHECKPOINT_VERSION else progress | {"whole_runs": True}


def migrate_trace(stored: Json) -> Json:
    """Version 1 kept the tokens but not their text, and gave a recording invented ids."""
    if stored["format_version"] == TRACE_VERSION:
        return stored
    from ptrgen.text.words import WORD_TOKENIZER

    def predict_spacing(typed: list[str]) -> list[bool]:
        if stored.get("tokenizer", "ptrgen") == "ptrgen":
            return WORD_TOKENIZER.predict_spacing(typed)
        return [i > 0 for i in range(len(typed))]

    text, spans = "", []
    for typed, space in zip(
        stored["source_text"], predict_spacing(stored["source_text"]), strict=True
    ):
        text += f" {typed}" if space else typed
        spans.append((len(text) - len(typed), len(text)))
    spaces = predict_spacing([step["text"] for step in stored["steps"]])
    steps = [s | {"space_before": space} for s, space in zip(stored["steps"], spaces, strict=True)]
    changes: Json = {"format_version": TRACE_VERSION, "typed_text": text, "source_spans": spans}
    if stored.get("architecture", "ptrgen") == "ptrgen":
        changes["variant"] = ["bilinear-coverage" if stored["has_coverage"] else "bilinear", "tied"]
    if stored.get("attention_only"):
        steps = [step | {"id": None, "rank": None} for step in steps]
        changes |= dict.fromkeys(["vocab_size", "unk_id", "eos_id", "source_ids", "encoder_ids"])
    return stored | changes | {"steps": steps}


def migrate_lesson_link(link: Mapping[str, str]) -> dict[str, str]:
    """In version 1, a lesson's link held the card's view where it now holds the visitor's own."""
    if (link.get("lesson"), link.get("card")) == ("today", "4"):  # that card is a lesson now
        return {"lesson": "how-transformers-copy"}
    card_params = {
        key: value
        for key, value in link.items()
        if key in ("model", "text", "step", "run", "what_if") or key.startswith("hand_")
    }
    if "own" in link or not card_params:
        return dict(link)
    if "text" in card_params:  # it was written whole, so what it leaves out had its default
        card_params = {"run": "free", "what_if": "{}"} | card_params
    kept = {key: link[key] for key in ("lesson", "card") if key in link}
    return kept | {"card_view": urlencode(card_params)}
