"""The train command."""

import inspect
import shlex
import sys
from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_origin

import typer

import ptrgen
from ptrgen.cli.common import (
    Device,
    PairsFile,
    TargetsFile,
    expand_options,
    print_notice,
    stderr_console,
)
from ptrgen.core.errors import InputError
from ptrgen.data.table_options import TableOptions
from ptrgen.training.options import AUTOMATIC_OPTIONS, DEFAULT_MINUTES, TrainingOptions

if TYPE_CHECKING:
    from ptrgen.training.trainer import ProgressEvent

_RESUME_HINT = "the same command with --resume continues it."
# The first field of `TrainingOptions` in each panel of the help.
_PANEL_STARTS = {
    "minutes": "Budget",
    "tokens": "Network",
    "beam": "Search settings that the model carries",
    "generator_weight": "Training",
}
_DEFAULT_LABELS = dict.fromkeys(AUTOMATIC_OPTIONS, "from the data and budget") | {
    "minutes": f"{DEFAULT_MINUTES:g}",
    "encoder_dim": "--hidden-dim",
    "beam": "1",
    "max_length": "from the targets",
}


def _add_training_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace `**options` with a flag for each training option, which is None unless given."""
    *parameters, _ = inspect.signature(command).parameters.values()
    panel = None
    for name, field in TrainingOptions.model_fields.items():
        panel = _PANEL_STARTS.get(name, panel)
        default = _DEFAULT_LABELS.get(name, field.default is not None and str(field.default))
        option = typer.Option(help=field.description, show_default=default, rich_help_panel=panel)
        flag_type: Any = str if get_origin(field.annotation) is Literal else field.annotation
        annotation = Annotated[flag_type | None, option]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


@expand_options
@_add_training_flags
def train(
    pairs: PairsFile,
    out: Annotated[Path, typer.Option(help="A new directory for the run; pass it to --model.")],
    table_options: TableOptions,
    targets: TargetsFile = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    valid: Annotated[
        Path | None, typer.Option(help="Validation pairs.", show_default="held out from PAIRS")
    ] = None,
    valid_targets: Annotated[
        Path | None, typer.Option(help="Their targets, if --valid holds only sources.")
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option("--from", help="Train this model further, in place of a new one."),
    ] = None,
    device: Device = "auto",
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write TensorBoard events.")
    ] = False,
    **options: Any,
) -> None:
    """Train a model on a file of pairs."""
    from rich import progress as bar

    if valid_targets and not valid:
        raise InputError("--valid-targets needs their sources in --valid.")
    explicit = {name: value for name, value in options.items() if value is not None}
    parts = bar.BarColumn(20), bar.TaskProgressColumn(), bar.TimeRemainingColumn()
    display = bar.Progress(
        *parts, "{task.description}", console=stderr_console, disable=not stderr_console.is_terminal
    )
    task = display.add_task("reading the pairs", total=None)
    logged_tenth = -1

    def show_progress(event: ProgressEvent) -> None:
        nonlocal logged_tenth
        text = (
            f"step {event.step:,}  epoch {event.epochs:.1f}  "
            f"loss {event.loss:.2f}  valid {event.valid_loss:.3f}"
        )
        display.update(task, total=1, completed=event.fraction, description=text)
        if display.disable and int(event.fraction * 10) > logged_tenth:  # a log file gets ten lines
            logged_tenth = int(event.fraction * 10)
            print_notice(f"{event.fraction:4.0%}  {event.seconds:.0f} s  {text}")

    try:
        with display:
            model = ptrgen.train(
                (pairs, targets) if targets else pairs,
                out,
                valid=(valid, valid_targets) if valid and valid_targets else valid,
                resume=resume,
                tensorboard=tensorboard,
                start_from=start_from,
                device=device,
                command=_format_command(),
                on_notice=print_notice,
                on_progress=show_progress,
                **dict(table_options),
                **explicit,
            )
    except KeyboardInterrupt:
        saved = any(out.glob("*.safetensors"))
        print_notice(
            f"Stopped. {out} holds the run so far; {_RESUME_HINT}" if saved else "Stopped."
        )
        raise typer.Exit(130) from None
    print_notice(f"Saved the model of step {model.card.step:,}. Open it with:")
    print_notice(f"  ptrgen app --model {shlex.quote(str(out.resolve()))}")


def _format_command() -> str:
    """Return this command for the model card. Directories are omitted, since cards are shared."""
    words = []
    for argument in sys.argv[1:]:
        flag, equals, value = (
            argument.partition("=") if argument[:2] == "--" else ("", "", argument)
        )
        words.append(flag + equals + Path(value).name)
    return shlex.join(["ptrgen", *words])
