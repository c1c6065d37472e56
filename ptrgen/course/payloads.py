"""Messages between Python and the browser's course runner and calculator.

`make frontend` generates their TypeScript types. The app and the static site send the same cards.
"""

from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt

from ptrgen.core.run_options import RunOptions
from ptrgen.viz.player.schema import Cursor, PlayerPayload

# Only the answers of a "lesson" are stored and scored.
ChapterRole = Literal["front", "lesson", "ending", "class", "gallery"]


class CalculatorField(BaseModel):
    name: str
    label: str
    value: str


class IdRow(BaseModel):
    title: str
    subtitle: str
    words: list[tuple[str, int, bool]]  # text, id, and whether the id is temporary


class CalculatorTable(BaseModel):
    title: str
    subtitle: str
    columns: list[str]
    rows: list[list[str]]
    bars: list[tuple[float, float]] = []  # generated and copied probability of each word
    note: str = ""
    file_name: str
    csv_base64: str


class CalculatorSection(BaseModel):
    view: str
    fields: list[CalculatorField]
    id_rows: list[IdRow] = []
    table: CalculatorTable | None = None


class CalculatorPayload(BaseModel):
    """If a field is invalid, `error_message` is set and the sections have no results."""

    kind: Literal["calculator"] = "calculator"
    sections: list[CalculatorSection]
    error_message: str


class RunScene(BaseModel):
    """One run of a card's model."""

    kind: Literal["run"] = "run"
    view: PlayerPayload
    cursor: Cursor
    options: RunOptions
    label: str = ""  # of the button that selects a stored what-if, if it has one


class CardText(BaseModel):
    """`title` and `warnings` are plain text. The other strings are HTML."""

    title: str
    body: str
    question: str
    choices: list[str]
    feedback: list[str]  # per choice; shown if that choice is selected and incorrect
    correct_index: int | None  # None if the card has no question
    explanation: str
    invitation: str  # an action for the reader that needs a running model
    speaker_notes: str
    warnings: list[str]  # for the lesson's author


class ModelSetup(BaseModel):
    """The settings of a card that runs a model."""

    text: str
    reference: str
    panels_before_answer: list[str]
    glossary_key: str  # the network diagram part whose equation is shown


class ContentCard(BaseModel):
    kind: Literal["content"] = "content"
    text: CardText
    scene: RunScene | CalculatorPayload
    setup: ModelSetup | None = None
    stored_runs: list[RunScene] = []  # precomputed what-ifs, on the static site


class ErrorCard(BaseModel):
    kind: Literal["error"] = "error"
    message: str


class EndingCard(BaseModel):
    """The browser draws the ending from the reader's stored answers."""

    kind: Literal["ending"] = "ending"


type CardPayload = ContentCard | ErrorCard | EndingCard


class ChapterOutline(BaseModel):
    """What the browser needs for navigation and scoring, without loading any card."""

    id: str
    title: str
    role: ChapterRole
    question_keys: list[str | None]  # one per card; None if the card has no question


class CardPosition(BaseModel):
    chapter: NonNegativeInt
    card: NonNegativeInt
    is_revealed: bool
    cursor: Cursor | None


class AppCoursePayload(BaseModel):
    outline: list[ChapterOutline]
    is_deck: bool
    position: CardPosition
    cards: dict[str, CardPayload]  # those that the browser lacks, keyed "chapter-card"
    changed_scene: RunScene | CalculatorPayload | None  # with the reader's changes, at `position`


class SitePayload(BaseModel):
    outline: list[ChapterOutline]
    source_url: str | None
    version: str  # a hash of the card files, which keeps cached ones from mixing with newer ones


class ReaderReport(CardPosition):
    """Sent by the browser whenever the reader moves."""

    loaded_cards: list[str]


class CourseRequest(BaseModel):
    """Sent by the browser to open a page, or to change the current card's scene."""

    reader: ReaderReport
    page: Literal["lessons", "deck", "start", "step_through"] | None = None
    changes: dict[str, Any] | None = {}  # to the run options; None resets them
    model: str | None = None
    calculator_fields: dict[str, str] = {}


PAYLOAD_MODELS = (AppCoursePayload, SitePayload, CourseRequest)
