"""Messages between the live site's page and its worker. `make frontend` generates their types."""

from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from ptrgen.core.run_options import RunOptions
from ptrgen.course.payloads import CalculatorPayload, RunScene, SitePayload
from ptrgen.viz.player.schema import Cursor, StartPayload


class PageAction(TypedDict, total=False):
    """One thing that the reader did. It has the fields of the player's `RunRequest`, and more."""

    page: str
    task: str
    text: str
    reference: str
    example: int  # an index from `PageControls.examples`
    model: str
    changes: dict[str, Any] | None  # to the run options; None resets them
    cursor: Cursor
    calculator_fields: dict[str, str]


class PageRequest(BaseModel):
    """Asks for the page of the link `query`, after `actions`."""

    kind: Literal["page"] = "page"
    query: str
    actions: list[PageAction]


class LinkRequest(BaseModel):
    """Asks only for the link of the page `query` at `cursor`."""

    kind: Literal["link"] = "link"
    query: str
    cursor: Cursor


class CardRunRequest(BaseModel):
    """Asks for a card's run with `model`, and with `changes` applied to `options`."""

    kind: Literal["card_run"] = "card_run"
    card_key: str
    model: str
    options: RunOptions
    changes: dict[str, Any] | None


class CardCalculatorRequest(BaseModel):
    kind: Literal["card_calculator"] = "card_calculator"
    card_key: str
    fields: dict[str, str]


type WorkerRequest = PageRequest | LinkRequest | CardRunRequest | CardCalculatorRequest


class SearchField(BaseModel):
    name: str
    description: str
    minimum: int
    maximum: int
    default: int  # the model's own
    value: int | None


class PageControls(BaseModel):
    model: str
    models: dict[str, str]  # description by name
    examples: list[tuple[int, str]]  # the index among all bundled examples, and the title
    reference: str
    search_fields: list[SearchField]


class PageResponse(BaseModel):
    """The calculator's page has `calculator`. Every other page has `screen` and `controls`."""

    kind: Literal["page"] = "page"
    query: str
    page: str
    screen: StartPayload | None = None
    controls: PageControls | None = None
    calculator: CalculatorPayload | None = None


class LinkResponse(BaseModel):
    kind: Literal["link"] = "link"
    query: str


class SceneResponse(BaseModel):
    kind: Literal["scene"] = "scene"
    scene: RunScene | CalculatorPayload


class ErrorResponse(BaseModel):
    kind: Literal["error"] = "error"
    message: str


class MissingModelResponse(BaseModel):
    """The worker downloads `model`, and then repeats the request."""

    kind: Literal["missing_model"] = "missing_model"
    model: str


type WorkerResponse = (
    PageResponse | LinkResponse | SceneResponse | ErrorResponse | MissingModelResponse
)


class WorkerExchange(BaseModel):
    """The root from which the types of all requests and responses are generated."""

    request: WorkerRequest
    response: WorkerResponse


class RuntimeFile(BaseModel):
    """A gzipped file. Its name has a hash of its content, so a cached copy is never stale."""

    url: str
    byte_count: int  # compressed


class RuntimeManifest(BaseModel):
    worker_url: str
    notice_url: str
    lock_file: str  # the JSON of Pyodide's lock file, without its packages
    loader: RuntimeFile
    interpreter_script: RuntimeFile
    interpreter: RuntimeFile
    standard_library: RuntimeFile
    packages: RuntimeFile
    models: dict[str, RuntimeFile]
    initial_models: list[str]  # those of the first screen, which download with the runtime


class LiveSitePayload(SitePayload):
    runtime: RuntimeManifest
    pages: list[str]
    first_page: PageResponse


LIVE_PAYLOAD_MODELS = (LiveSitePayload, WorkerExchange)
