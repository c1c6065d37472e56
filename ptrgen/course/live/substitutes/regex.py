"""`regex`, as a lookup of the equivalent `re` patterns that the site's build wrote."""

import json
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

IGNORECASE = I = re.IGNORECASE  # noqa: E741
VERBOSE = re.VERBOSE
TRANSLATIONS_FILE = "regex_translations.json"  # in the working directory


class Pattern[Text]:
    """Compiled on first use, since its long character classes take a while to compile."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(_load_translations()[self.pattern])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._compiled, name)


def compile(pattern: str, flags: int = 0) -> Pattern[str]:
    """`flags` is ignored, because the translation has already applied it."""
    return Pattern(pattern)


@cache
def _load_translations() -> dict[str, str]:
    return json.loads(Path(TRANSLATIONS_FILE).read_bytes())
