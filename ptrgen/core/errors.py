"""`InputError`, which every interface reports without a traceback, and message helpers."""

import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError


class InputError(ValueError):
    """A text, file or setting cannot be used. The message names the cause."""


def format_validation_error(error: ValidationError) -> str:
    """Format the first pydantic validation error as one sentence."""
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"]))
    message = first_error["msg"].removeprefix("Value error, ")
    return f"{location}: {message}." if location else f"{message}."


def validate_model[T: BaseModel](
    model_class: type[T], values: Mapping[str, object], message_prefix: str = ""
) -> T:
    """Build `model_class` from `values`, or raise `InputError` with `message_prefix`."""
    from pydantic import ValidationError

    try:
        return model_class.model_validate(values)
    except ValidationError as error:
        raise InputError(message_prefix + format_validation_error(error)) from None


def format_user_exception(error: BaseException) -> str:
    """Format `error` with the innermost traceback frame that is in user code."""
    library_paths = (sysconfig.get_path(path_name) for path_name in ("stdlib", "purelib"))
    excluded_prefixes = (str(Path(__file__).parents[1]), "<frozen ", *library_paths)
    frames = traceback.extract_tb(error.__traceback__)
    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
    for frame in reversed(frames):
        if not frame.filename.startswith(excluded_prefixes):
            code = f" ({frame.line})" if frame.line else ""
            return f"{Path(frame.filename).name}, line {frame.lineno}{code}, raised {cause}"
    return f"calling it raised {cause}"
