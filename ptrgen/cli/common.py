"""Options, consoles and the progress bar shared by several commands."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments

from ptrgen.core.errors import validate_model
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.table_options import TableOptions

# These consoles print user input, so Rich's markup, emoji codes and highlighting are disabled.
stdout_console = Console(markup=False, emoji=False, highlight=False)
stderr_console = Console(markup=False, emoji=False, highlight=False, stderr=True)

ModelName = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="NAME_OR_PATH",
        help="A bundled model, a file, a directory, hf:NAME or adapter.py:build.",
    ),
]


ProgramSearch = Annotated[
    bool,
    typer.Option(
        "--program-search",
        help="Start from the defaults of the program that wrote the checkpoint.",
        rich_help_panel="Search",
    ),
]
Vocab = Annotated[Path | None, typer.Option(help="A checkpoint's word or subword vocabulary.")]
Device = Annotated[str, typer.Option(help="Where to compute: auto, cpu, cuda or mps.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
PairsFile = Annotated[
    Path,
    typer.Argument(help="A file of pairs: CSV, TSV, JSON, Excel or Parquet.", show_default=False),
]
TargetsFile = Annotated[
    Path | None,
    typer.Argument(
        help="One target a line, if the first file has only sources.", show_default=False
    ),
]
Columns = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="SOURCE TARGET",
        help="The columns to read, by name or by number from 1. 3+1 joins two.",
    ),
]


_OPTION_GROUPS: dict[object, dict[str, Any]] = {
    SearchOptions: {"rich_help_panel": "Search", "show_default": "the model's own"},
    TableOptions: {"rich_help_panel": "Input file"},
}


def expand_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each `SearchOptions` or `TableOptions` parameter with one flag per field."""
    parameters = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in parameters if p.annotation in _OPTION_GROUPS}
    flags = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.name not in groups]
    for group in groups.values():
        for name, field in group.model_fields.items():
            flag_type, metavar = field.annotation, None
            if name == "columns":  # Typer supports no union inside a tuple
                flag_type, metavar = tuple[str, str] | None, "SOURCE TARGET"
            option = typer.Option(help=field.description, metavar=metavar, **_OPTION_GROUPS[group])
            flags.append(
                Parameter(
                    name,
                    Parameter.KEYWORD_ONLY,
                    default=None,
                    annotation=Annotated[flag_type, option],
                )
            )

    def run_command(**arguments: Any) -> None:
        for parameter_name, group in groups.items():
            values = {name: arguments.pop(name) for name in group.model_fields}
            arguments[parameter_name] = validate_model(group, values)
        command(**arguments)

    run_command.__doc__ = command.__doc__
    run_command.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    return run_command


def print_notice(message: str) -> None:
    stderr_console.print(escape_controls(message), soft_wrap=True)


def print_renderable(renderable: RenderableType) -> None:
    segments = stdout_console.render(renderable)
    stdout_console.print(Segments(Segment(escape_controls(s.text), s.style) for s in segments))


def escape_controls(text: str) -> str:
    """Replace the control characters that a terminal would execute, except newline and tab."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if stderr is a terminal. Yield a callback for the completed fraction."""
    from rich.progress import Progress

    with Progress(
        console=stderr_console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not stderr_console.is_terminal,
    ) as progress:
        task = progress.add_task(description, total=None)
        yield lambda fraction: progress.update(task, total=1, completed=fraction)
