"""The `ptrgen` command. Subcommands import torch only after their arguments are parsed."""

import errno
import io
import os
import sys

import typer

from ptrgen.cli import compare, course, inference, serve, train
from ptrgen.cli.common import escape_controls
from ptrgen.core.errors import InputError

# The option of each command that most affects its memory use.
_MEMORY_FLAGS = dict.fromkeys(["trace", "decode", "evaluate", "compare"], "--beam")
_MEMORY_FLAGS["train"] = "--batch-size"

app = typer.Typer(
    help="Watch a pointer-generator network write, step by step. With no command, open the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("app")(serve.launch_app)
app.command("trace")(inference.trace_text)
app.command("decode")(inference.decode_file)
app.command("evaluate")(inference.evaluate_model)
app.command("compare")(compare.compare_models)
app.command("inspect")(inference.inspect_model)
app.command("train")(train.train)
app.command("site")(course.export_site)
app.command("homework")(course.export_homework)


@app.callback(invoke_without_command=True)
def _run_default_command(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        serve.launch_app()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # match the input files, in any locale
    try:
        try:
            app(prog_name="ptrgen")
        finally:
            sys.stdout.flush()
    except InputError as error:
        sys.exit(f"Error: {escape_controls(str(error))}")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        # Discard the buffered output, which would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"Error: Cannot write the output: {error.strerror}.")
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError.
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        flag = _MEMORY_FLAGS.get(next(iter(sys.argv[1:]), ""))
        sys.exit(f"Error: Out of memory. Use a smaller model{f' or {flag}' if flag else ''}.")
