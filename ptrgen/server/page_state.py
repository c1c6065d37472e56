"""The part of the view state that belongs to single pages."""

from typing import Literal

from pydantic import BaseModel


class PageState(BaseModel, frozen=True, extra="forbid"):
    """Each field name is also a query parameter of existing links. None selects a default."""

    # Switch
    survey: Literal["free", "fed"] = "free"
    # Vocabulary
    second_text: str | None = None
    look_up: str | None = None
    in_pieces: str | None = None
    # Compare
    compare: tuple[str, ...] | None = None  # model ids
    compare_on: Literal["text", "data"] = "text"
    compare_section: Literal["scores", "gap", "examples", "curves"] = "scores"
    finding: int | None = None  # the 1-based number of the finding whose examples are listed
    example: int | None = None  # the index of the opened text
    findings: Literal["validation", "bundled"] = "validation"
    # Checkpoints and Train
    section: Literal["model", "data", "training"] = "model"
    checkpoint: str | None = None  # a key of the model's timeline
    data: str | None = None  # the id of a saved data file
    columns: tuple[str, str] = ("", "")  # source and target; empty if not selected
    sheet: str | None = None
    encoding: str | None = None
    target_list: Literal["sentences", "references"] | None = None
    runs: tuple[str, ...] | None = None  # the ids of the training runs whose curves are drawn
    versus: str | None = None  # a model id
    training: dict[str, str] = {}  # the settings that differ from their defaults
    # Lessons and Deck
    lesson: str | None = None
    card: int | None = None  # zero-based
    card_view: dict[str, str] = {}  # the reader's changes to the card
    # Calculator: the edited fields, each under its own `hand_*` query parameter
    calculator: dict[str, str] = {}
