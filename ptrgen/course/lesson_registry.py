"""Discovery, cached loading and validation of bundled and custom lesson files."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ptrgen.core.errors import InputError
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.course.card_renderer import render_card
from ptrgen.course.parser import Lesson, read_lesson
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.model_registry import make_unique_name

CLASS_PLAN_ID, ENDING_ID = "class-plan", "course-end"


def find_lesson_files(custom_directory: Path | None) -> dict[str, Path]:
    """Map lesson ids to paths. An id is the file stem without its numeric prefix.

    Bundled lessons come first, then those in `custom_directory`, then the class plan.
    """
    paths = _list_lesson_paths(ASSETS_DIRECTORY / "lessons")
    paths += _list_lesson_paths(custom_directory) if custom_directory else []
    paths_by_id: dict[str, Path] = {}
    for path in paths:
        name = re.sub(r"^\d+[-_ ]+(?=.)", "", path.stem)
        paths_by_id[make_unique_name(name, {*paths_by_id, CLASS_PLAN_ID, ENDING_ID})] = path
    return paths_by_id | {CLASS_PLAN_ID: ASSETS_DIRECTORY / "course" / "class.md"}


def load_lesson(path: Path) -> Lesson:
    """Parse a lesson file. The result is cached until the file's modification time changes."""
    return _read_lesson_cached(path, path.stat().st_mtime_ns)


def validate_lesson_directory(directory: Path, models: Mapping[str, CachedModel]) -> list[str]:
    """Render every card in `directory` and return the warnings.

    Raises one InputError that lists the first error of each invalid file.
    """
    if not (files := _list_lesson_paths(directory)):
        raise InputError(f"{directory} is not a directory that contains lesson files (*.md).")
    errors, warnings = [], []
    for path in files:
        try:
            for card in read_lesson(path).cards:
                warnings += render_card(card, models).warnings
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return warnings


@lru_cache(256)
def _read_lesson_cached(path: Path, _mtime_ns: int) -> Lesson:
    return read_lesson(path)


def _list_lesson_paths(directory: Path) -> list[Path]:
    def is_lesson(path: Path) -> bool:
        name = path.name.lower()
        return (
            name.endswith(".md") and name[0] not in ".~" and name != "readme.md" and path.is_file()
        )

    def get_sort_key(path: Path) -> tuple[float, str]:
        number = re.match(r"[0-9]+", path.name)
        return int(number[0]) if number else math.inf, path.name

    return sorted(filter(is_lesson, directory.glob("*")), key=get_sort_key)
