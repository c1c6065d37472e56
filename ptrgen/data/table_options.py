"""The options that resolve ambiguities in a data file, shared by every command and page."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from ptrgen.core.errors import InputError

# Each is a name or a 1-based number, or several joined by "+".
ColumnSelection = tuple[str | int, str | int]
TargetList = Literal["sentences", "references"]


class TableOptions(BaseModel, frozen=True, extra="forbid"):
    """An option that is None is detected, or requested with `OptionRequiredError`."""

    columns: ColumnSelection | None = Field(
        default=None, description="The columns to read, by name or by number from 1. 3+1 joins two."
    )
    sheet: str | None = Field(default=None, description="The sheet to read from an Excel workbook.")
    encoding: str | None = Field(default=None, description="The text encoding, such as cp1254.")
    target_list: TargetList | None = Field(
        default=None,
        description="Whether a list of targets holds sentences or alternative references.",
    )


DEFAULT_TABLE_OPTIONS = TableOptions()


class OptionRequiredError(InputError):
    """A file cannot be read until the `TableOptions` field `option` is set to one of `choices`."""

    def __init__(self, problem: str, hint: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(f"{problem} {hint}")
        self.problem = problem  # without `hint`, which names command-line flags
        self.option = option
        self.choices = list(choices)
