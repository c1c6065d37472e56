"""The Python half of the live site's Web Worker. Install the substitutes before importing it."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, TypeAdapter

import ptrgen
from ptrgen.core.errors import InputError
from ptrgen.core.paths import list_bundled_models
from ptrgen.course.live import pages
from ptrgen.course.live.payloads import (
    CardCalculatorRequest,
    CardRunRequest,
    ErrorResponse,
    LinkRequest,
    MissingModelResponse,
    PageRequest,
    WorkerRequest,
    WorkerResponse,
)
from ptrgen.data.examples import load_model_families
from ptrgen.server.cached_model import CachedModel, progress_callback

if TYPE_CHECKING:
    from ptrgen.course.live.cards import StoredCard

CARDS_DIRECTORY = Path("cards")  # in the working directory
_REQUEST_ADAPTER = TypeAdapter[WorkerRequest](Annotated[WorkerRequest, Field(discriminator="kind")])


class _MissingModelError(Exception):
    """The model that the argument names has not been downloaded."""


def handle_request(request_json: str, on_progress: Callable[[float], object]) -> str:
    """Return the JSON of the `WorkerResponse` to a `WorkerRequest`."""
    try:
        with progress_callback.set(on_progress):
            response = _build_response(_REQUEST_ADAPTER.validate_json(request_json))
    except InputError as error:
        response = ErrorResponse(message=str(error))
    except _MissingModelError as error:
        response = MissingModelResponse(model=error.args[0])
    return response.model_dump_json()


@cache
def get_models() -> dict[str, CachedModel]:
    """Return the bundled models by name. The first is the default."""
    return {
        name: CachedModel(name, partial(_load_model, name), bundled=True, is_live=True)
        for family in load_model_families()
        for name in family.models
    }


def _build_response(request: WorkerRequest) -> WorkerResponse:
    match request:
        case PageRequest():
            return pages.build_page(request, get_models())
        case LinkRequest():
            return pages.build_link(request, get_models())
        case CardRunRequest():
            return _load_card(request.card_key).run_model(request, get_models())
        case CardCalculatorRequest():
            return _load_card(request.card_key).run_calculator(request)


def _load_model(name: str) -> ptrgen.Model:
    if name not in list_bundled_models():
        raise _MissingModelError(name)
    return ptrgen.load(name, "cpu")


def _load_card(card_key: str) -> StoredCard:
    from ptrgen.course.live.cards import (
        StoredCard,
    )  # the first screen does not wait for its imports

    return StoredCard.model_validate_json((CARDS_DIRECTORY / f"{card_key}.json").read_bytes())
