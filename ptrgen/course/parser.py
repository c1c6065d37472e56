"""Parser of lesson Markdown files. A file can only name facts; nothing in it is executed."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import read_lines
from ptrgen.course.calculator_inputs import CalculatorInputs

FORMAT_VERSION = 1
MODEL_SETTINGS = frozenset({
    "model", "text", "reference", "run", "word", "step", "what_if", "compare", "before", "part",
    "map", "control",
})  # fmt: skip
CALCULATOR_SETTINGS = frozenset(CalculatorInputs.model_fields)
COMMON_SETTINGS = frozenset({"show", "check", "speaker_notes", "invitation"})
_SETTING_NAMES = COMMON_SETTINGS | MODEL_SETTINGS | CALCULATOR_SETTINGS
_SETTING_PATTERN = re.compile(r"(\w+)\s*:\s*(.*)")
_CODE_SPAN_PATTERN = re.compile(r"\$`(?P<formula>[^`]*)`\$|`[^`]*`")
_CHOICE_PATTERN = re.compile(r"[-*+]\s(.*)\{\{ ?if ([^{}]*)\}\}(.*)")


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def format_message(self, message: str) -> str:
        return f"{self.file}, line {self.number}: {message}"

    def make_error(self, message: str) -> InputError:
        return InputError(self.format_message(message))

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Prefix any InputError raised in the block with this line's file name and number."""
        try:
            yield
        except InputError as error:
            raise self.make_error(str(error)) from None

    def with_text(self, text: str) -> Line:
        return self._replace(text=text)


class Choice(NamedTuple):
    label: Line
    condition: Line
    feedback: Line  # shown if this choice is selected and incorrect


class LessonCard(NamedTuple):
    title: Line
    settings: dict[str, Line]  # header settings, overridden by the card's
    body: list[Line]
    question: Line | None
    choices: list[Choice]
    explanation: list[Line]  # shown once the question is answered
    explicit_settings: frozenset[str]  # names set on the card rather than in the header
    warnings: list[str]  # likely mistakes that do not prevent rendering

    def get_setting(self, name: str, default: str = "") -> Line:
        """Return the setting `name`, or `default` located at the title line for error messages."""
        return self.settings.get(name, self.title.with_text(default))


class Lesson(NamedTuple):
    title: str
    cards: list[LessonCard]


def read_lesson(path: Path) -> Lesson:
    """Parse a lesson file. Errors omit the directory, because visitors may see them."""
    try:
        texts = read_lines(path, limits.MAX_LESSON_BYTES)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    lines = _skip_leading_blank_lines(
        [Line(path.name, n, text.rstrip()) for n, text in enumerate(texts, 1)]
    )
    delimiter_indices = [i for i, line in enumerate(lines) if line.text.strip() == "---"]
    if len(delimiter_indices) < 2 or delimiter_indices[0]:
        first_line = lines[0] if lines else Line(path.name, 1, "")
        raise first_line.make_error("A lesson starts with a header between two lines of ---.")
    header = _parse_settings(lines[1 : delimiter_indices[1]], _SETTING_NAMES | {"title", "format"})
    if (version := header.pop("format", None)) and version.text != str(FORMAT_VERSION):
        raise version.make_error(
            f"This ptrgen reads lessons of format {FORMAT_VERSION}. Upgrade it."
        )
    if not (title := header.pop("title", None)) or not title.text:
        raise lines[0].make_error("The header needs a title.")

    cards: list[list[Line]] = []
    for line, in_code in _mark_code_blocks(
        _skip_leading_blank_lines(lines[delimiter_indices[1] + 1 :])
    ):
        if not in_code and (heading := re.match(r"##\s+(.*)", line.text)):
            cards.append([line.with_text(heading[1])])
        elif not cards:
            raise line.make_error("Each card starts with a heading such as: ## A title")
        else:
            cards[-1].append(line)
    if not cards:
        raise lines[delimiter_indices[1]].make_error(
            "After the header, a lesson needs a card: ## A title"
        )
    return Lesson(
        title.text,
        [_parse_card(card[0], _skip_leading_blank_lines(card[1:]), header) for card in cards],
    )


def format_unknown_name_error(category: str, name: str, valid_names: Collection[str]) -> str:
    close_matches = get_close_matches(name, valid_names, n=1)
    suggestion = (
        f"Did you mean {close_matches[0]}?"
        if close_matches
        else f"Valid names: {', '.join(sorted(valid_names))}."
    )
    return f"There is no {category} {name[:40]!r}. {suggestion}"


def _skip_leading_blank_lines(lines: list[Line]) -> list[Line]:
    return lines[next((i for i, line in enumerate(lines) if line.text), len(lines)) :]


def _mark_code_blocks(lines: list[Line]) -> Iterator[tuple[Line, bool]]:
    in_code = False
    for line in lines:
        in_code ^= line.text.startswith("```")
        yield line, in_code


def _parse_settings(lines: list[Line], valid_names: Collection[str]) -> dict[str, Line]:
    settings: dict[str, Line] = {}
    for line in (line for line in lines if line.text):
        match = _SETTING_PATTERN.match(line.text.strip())
        if settings and line.text[0].isspace() and not (match and match[1].lower() in valid_names):
            name, previous = settings.popitem()  # an indented line continues the last setting
            settings[name] = previous.with_text(f"{previous.text}\n{line.text.strip()}".strip())
            continue
        if not match:
            raise line.make_error(
                "Expected a setting, such as word: Chen. Put a blank line after the last setting."
            )
        if (name := match[1].lower()) not in valid_names:
            raise line.make_error(format_unknown_name_error("setting", name, valid_names))
        if name in settings:
            raise line.make_error(f"{name} is already set on line {settings[name].number}.")
        settings[name] = line.with_text(match[2])
    return settings


def _is_setting_line(text: str) -> bool:
    """Distinguish settings, even misspelled ("modle: x"), from prose ("Note: x", "Part: x")."""
    if not (match := _SETTING_PATTERN.match(text)):
        return False
    return match[1].islower() or match[1].lower() in _SETTING_NAMES - {
        "part",
        "map",
        "control",
        "invitation",
    }


def _iter_warnings(lines: list[Line]) -> Iterator[str]:
    """Yield a warning for each misplaced setting and unmatched brace in the prose `lines`."""
    for line in (line for line, in_code in _mark_code_blocks(lines) if not in_code):
        if (match := _SETTING_PATTERN.match(line.text.strip())) and match[1] in _SETTING_NAMES:
            yield line.format_message(
                f"The setting {match[1]} has no effect here, and is shown as text. "
                "Put a card's settings together, right under its heading."
            )
        text = _CODE_SPAN_PATTERN.sub(lambda match: match["formula"] or "", line.text)
        text = re.sub(r"\\[{}]", "", text)
        if text.count("{") != text.count("}"):
            yield line.format_message("A brace, { or }, has no matching brace on this line.")


def _parse_card(title: Line, lines: list[Line], header: dict[str, Line]) -> LessonCard:
    card_settings: dict[str, Line] = {}
    if lines and _is_setting_line(lines[0].text):
        end = next((i for i, line in enumerate(lines) if not line.text), len(lines))
        card_settings, lines = _parse_settings(lines[:end], _SETTING_NAMES), lines[end:]
    if card_settings.keys() & {"word", "step"}:  # both select the step, so either overrides both
        header = {name: line for name, line in header.items() if name not in ("word", "step")}
    settings = {name: line for name, line in (header | card_settings).items() if line.text}

    warnings = [*_iter_warnings([title.with_text(f"## {title.text}"), *lines])]
    card = LessonCard(title, settings, lines, None, [], [], frozenset(card_settings), warnings)

    questions = [
        line for line, in_code in _mark_code_blocks(lines) if line.text[:2] == "? " and not in_code
    ]
    if not questions:
        return card
    if len(questions) > 1:
        raise questions[1].make_error("A card can have only one question. Start another card.")
    question_index = lines.index(question := questions[0])
    choices, explanation = _parse_choices(_skip_leading_blank_lines(lines[question_index + 1 :]))
    if len(choices) < 2:
        raise question.make_error("A question needs at least two choices, on the lines below it.")
    return card._replace(
        body=lines[:question_index],
        question=question.with_text(question.text[2:]),
        choices=choices,
        explanation=explanation,
    )


def _parse_choices(lines: list[Line]) -> tuple[list[Choice], list[Line]]:
    """Return the choices at the start of `lines`, and the lines that follow them."""
    choices = []
    while lines and re.match(r"[-*+]\s", lines[0].text):
        line, *lines = lines
        if not (choice := _CHOICE_PATTERN.fullmatch(line.text)):
            raise line.make_error(
                "End each choice with its condition, as in: - Yes {{if p_gen < 0.5}}"
            )
        choices.append(Choice(*(line.with_text(part.strip()) for part in choice.groups())))
        following = _skip_leading_blank_lines(lines)
        if following and _CHOICE_PATTERN.fullmatch(following[0].text):
            lines = following
    return choices, lines
