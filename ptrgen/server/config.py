"""Server configuration, passed from the CLI to the server process in an environment variable."""

import os
from functools import cache
from pathlib import Path

from pydantic import BaseModel

CONFIG_ENV_VAR = "PTRGEN_HOSTING"


class ServerConfig(BaseModel, frozen=True):
    models: tuple[str, ...] = ()
    vocab: Path | None = None
    device: str = "auto"
    lessons: Path | None = None
    class_url: str | None = None  # the URL that students open, in classroom mode
    teacher_key: str | None = None
    allow_uploads: bool = False


@cache
def get_server_config() -> ServerConfig:
    return ServerConfig.model_validate_json(os.environ.get(CONFIG_ENV_VAR, "{}"))
