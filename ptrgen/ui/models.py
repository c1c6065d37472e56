"""The models available to a session: those shared by all sessions, and the visitor's own."""

import gc
import threading
from contextlib import suppress
from functools import cache

from ptrgen.core.errors import InputError
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.config import get_server_config
from ptrgen.server.model_registry import get_model_registry, list_saved_models
from ptrgen.server.storage import Item
from ptrgen.ui import access


def get_available_models() -> dict[str, CachedModel]:
    return get_shared_models() | {
        model_id: model for model_id, (_, model) in get_saved_models().items()
    }


def get_model(model_id: str) -> CachedModel:
    """Return the model `model_id`. Storage is scanned only if it is not a shared model."""
    return get_shared_models().get(model_id) or get_available_models()[model_id]


def get_shared_models() -> dict[str, CachedModel]:
    return get_model_registry(get_server_config())


def get_followed_models() -> dict[str, CachedModel]:
    """Return the shared models that come from the host's run directories."""
    return {name: model for name, model in get_shared_models().items() if model.run_directory}


def get_saved_models() -> dict[str, tuple[Item, CachedModel]]:
    """Return the models that this visitor has uploaded or trained, by id."""
    return list_saved_models(access.get_store(), get_server_config()) if access.is_trusted() else {}


def get_saved_model_ids() -> dict[Item, str]:
    """An id differs from the item's if a shared model has that name."""
    return {item: model_id for model_id, (item, _) in get_saved_models().items()}


@cache
def preload_default_model() -> None:
    """Load the default model in a background thread, shortly after the first render."""
    default_model = next(iter(get_shared_models().values()))

    def preload() -> None:
        with suppress(InputError):  # the page that requests the model reports the error
            default_model.trace("Ready.")
        gc.freeze()  # torch's many objects would slow every full collection

    timer = threading.Timer(1.0, preload)
    timer.daemon = True
    timer.start()
