"""The course's chapters, and the keys under which the browser stores answers."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ptrgen.core.errors import InputError
from ptrgen.course.lesson_registry import CLASS_PLAN_ID, ENDING_ID, load_lesson
from ptrgen.course.parser import LessonCard
from ptrgen.course.payloads import ChapterOutline, ChapterRole


class Chapter(NamedTuple):
    id: str
    title: str
    role: ChapterRole
    cards: Sequence[LessonCard] = ()
    error_message: str = ""  # set if the lesson file cannot be parsed

    @property
    def card_count(self) -> int:
        """The ending and an unparsable lesson each display one card."""
        return len(self.cards) or 1


def load_chapters(files: Mapping[str, Path]) -> list[Chapter]:
    """Load the result of `find_lesson_files`, with the ending before the class plan."""
    chapters = []
    for number, (lesson_id, path) in enumerate(files.items(), 1):
        role: ChapterRole = "class" if lesson_id == CLASS_PLAN_ID else "lesson"
        title_prefix = f"{number}. " if role == "lesson" else ""
        if role == "class":
            chapters.append(Chapter(ENDING_ID, "The end of the course", "ending"))
        try:
            lesson = load_lesson(path)
            chapters.append(Chapter(lesson_id, title_prefix + lesson.title, role, lesson.cards))
        except InputError as error:
            chapters.append(Chapter(lesson_id, title_prefix + path.stem, role, (), str(error)))
    return chapters


def build_outline(chapters: Sequence[Chapter]) -> list[ChapterOutline]:
    used_keys: set[str] = set()

    def assign_key(card: LessonCard) -> str | None:
        """Return the card's unique key. Editing the title, question or choices changes it."""
        if card.question is None:
            return None
        texts = [card.title.text, card.question.text, *(c.label.text for c in card.choices)]
        while (key := hashlib.sha256(repr(texts).encode()).hexdigest()[:12]) in used_keys:
            texts.append("")  # of several identical cards, the first keeps the plain key
        used_keys.add(key)
        return key

    return [
        ChapterOutline(
            id=chapter.id,
            title=chapter.title,
            role=chapter.role,
            question_keys=[*map(assign_key, chapter.cards)] or [None],
        )
        for chapter in chapters
    ]
