"""The `site` and `homework` commands, which export teaching material."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ptrgen.cli.common import Vocab, print_notice, show_progress
from ptrgen.core.errors import InputError


def export_site(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory.")],
    lessons: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Include the lessons in this directory too.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME_OR_PATH", help="A model that your lessons use."),
    ] = None,
    vocab: Vocab = None,
    source_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where a reader can get the live app.")
    ] = None,
    live: Annotated[
        bool,
        typer.Option("--live", help="Run the bundled models in the browser. Needs Node.js."),
    ] = False,
    runtime_directory: Annotated[
        Path | None,
        typer.Option(
            "--runtime",
            metavar="DIR",
            help="With --live: take the runtime's files from DIR, and download any missing ones.",
        ),
    ] = None,
) -> None:
    """Write the whole course as static files, starting at DIR/index.html."""
    from ptrgen.course.lesson_registry import validate_lesson_directory
    from ptrgen.course.site import write_site
    from ptrgen.server.config import ServerConfig
    from ptrgen.server.model_registry import get_model_registry

    if runtime_directory and not live:
        raise InputError("--runtime applies only to a live site. Add --live.")
    available_models = get_model_registry(ServerConfig(models=tuple(models or []), vocab=vocab))
    if lessons:
        for warning in validate_lesson_directory(lessons, available_models):
            print_notice(warning)
    build_extension = None
    if live:
        from ptrgen.course.live.builder import build_live_extension
        from ptrgen.course.live.downloads import fetch_runtime_files

        with show_progress("Fetching the browser's runtime"):
            build_extension = partial(build_live_extension, fetch_runtime_files(runtime_directory))
    with show_progress("Writing the site") as on_progress:
        write_site(
            output_directory, lessons, available_models, source_url, on_progress, build_extension
        )
    if live:
        preview = ["python", "-m", "http.server", "-b", "127.0.0.1", "-d", str(output_directory)]
        print_notice(f"Copy the directory to any web server. To preview it: {shlex.join(preview)}")
    else:
        print_notice(
            f"Open {output_directory / 'index.html'}, or copy the directory to any web server."
        )


def export_homework(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory.")],
    solutions: Annotated[
        bool, typer.Option("--solutions", help="Include the solutions, for the teacher.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Random seed for the pen-and-paper exercises.")] = 0,
) -> None:
    """Write a Jupyter notebook in which a student implements the mechanism."""
    from ptrgen.homework.notebook import write_notebook

    print_notice(
        f"Wrote {write_notebook(output_directory, solutions, seed)}. Open it with JupyterLab."
    )
