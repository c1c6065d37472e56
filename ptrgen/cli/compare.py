"""The compare command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import ptrgen
from ptrgen.cli.common import AsJson, Device, expand_options, print_renderable, show_progress
from ptrgen.cli.loading import load_model, read_dataset
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.table_options import TableOptions


def _make_file_option(help_text: str) -> Any:
    return typer.Option(metavar="FILE", help=help_text)


@expand_options
def compare_models(
    models: Annotated[
        list[str],
        typer.Argument(help="Two or more models. The first is compared with each other one."),
    ],
    table_options: TableOptions,
    search: SearchOptions,
    data: Annotated[Path | None, _make_file_option("Pairs, or one text a line.")] = None,
    targets: Annotated[
        Path | None, _make_file_option("One target a line, if --data holds only sources.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="One text, in place of --data.")] = None,
    reference: Annotated[str | None, typer.Option(help="The reference for --text.")] = None,
    vocab: Annotated[
        Path | None, _make_file_option("The vocabulary of the checkpoints that need one.")
    ] = None,
    device: Device = "auto",
    as_json: AsJson = False,
    table: Annotated[
        Path | None, _make_file_option("Also save the scores as .csv, .tex or .md.")
    ] = None,
    examples: Annotated[
        Path | None, _make_file_option("Also save each text's outputs and scores as CSV.")
    ] = None,
    html: Annotated[
        Path | None, _make_file_option("Also save a report with each finding's examples.")
    ] = None,
) -> None:
    """Show where and why models differ."""
    if len(models) < 2:
        raise InputError("compare takes at least two models.")
    if (data is None) == (text is None) or (data and reference) or (targets and not data):
        raise InputError("Give either --data, with any --targets, or --text, with any --reference.")
    loaded_models = [load_model(name, device, vocab, search) for name in models]
    from ptrgen.analysis.comparison.exports import get_table_encoder
    from ptrgen.analysis.tables import to_csv
    from ptrgen.cli.tables import build_comparison_table

    if table:
        get_table_encoder(table)  # fail before the long computation
    if len({model.name for model in loaded_models}) < len(set(models)):  # such as a/best, b/best
        loaded_models = [m.with_name(name) for m, name in zip(loaded_models, models, strict=True)]
    pairs = [(text or "", [reference] if reference else [])]
    if data:
        dataset = read_dataset(data, targets, table_options, loaded_models, needs_target=False)
        pairs = dataset.group_references()
    with show_progress("Comparing") as on_progress:
        comparison = ptrgen.compare_models(loaded_models, pairs, on_progress=on_progress)
    if as_json:
        print(comparison.to_json())
    else:
        print_renderable(build_comparison_table(comparison))
    if table:
        comparison.save_table(table)
    if examples:
        write_file_atomically(examples, to_csv(comparison.examples.reset_index()))
    if html:
        write_file_atomically(html, comparison.to_html().encode())
