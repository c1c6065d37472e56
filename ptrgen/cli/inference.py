"""The commands that run one model: `trace`, `decode`, `evaluate` and `inspect`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

import ptrgen
from ptrgen.cli.common import (
    AsJson,
    Device,
    ModelName,
    PairsFile,
    ProgramSearch,
    TargetsFile,
    Vocab,
    expand_options,
    print_notice,
    print_renderable,
    show_progress,
)
from ptrgen.cli.loading import load_model, read_dataset
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import DEFAULT_MODEL
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.table_options import TableOptions


@expand_options
def trace_text(
    text: Annotated[str, typer.Argument(help="The source text.", show_default=False)],
    search: SearchOptions,
    reference: Annotated[str | None, typer.Option(help="Score this under teacher forcing.")] = None,
    model: ModelName = DEFAULT_MODEL,
    program_search: ProgramSearch = False,
    vocab: Vocab = None,
    device: Device = "auto",
    as_json: AsJson = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the player to this file.")
    ] = None,
) -> None:
    """Show every step of one run."""
    from ptrgen.cli.tables import build_trace_table

    loaded_model = load_model(model, device, vocab, SearchOptions(), program_search)
    trace = loaded_model.trace(text, reference, **dict(search))
    if html:
        write_file_atomically(html, trace.to_html().encode())
    if as_json:
        print(trace.to_json())
    else:
        print_renderable(build_trace_table(trace))


@expand_options
def decode_file(
    file: Annotated[Path, typer.Argument(help="One text a line, or a table.", show_default=False)],
    table_options: TableOptions,
    search: SearchOptions,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write to this file.", show_default="standard output"),
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    program_search: ProgramSearch = False,
    vocab: Vocab = None,
    device: Device = "auto",
) -> None:
    """Write one output line for each line or row."""
    from ptrgen.data.pairs import format_count
    from ptrgen.data.records import open_records

    with open_records(file, table_options, "ignored") as records:
        with show_progress("Reading"):
            row_count = sum(1 for _ in records.iter_records())
        print_notice(f"Read {format_count(row_count, 'row')} from {file} ({records.description}).")
        engine = load_model(model, device, vocab, search, program_search).engine
        from ptrgen.inference.streaming import iter_output_chunks

        texts = ((record.line_number, record.source) for record in records.iter_records())
        written_count = 0
        try:
            with show_progress("Decoding") as on_progress, _open_output(output, file) as stream:
                for outputs in iter_output_chunks(engine, texts, print_notice):
                    stream.write("".join(" ".join(text.splitlines()) + "\n" for text in outputs))
                    stream.flush()
                    written_count += len(outputs)
                    on_progress(written_count / max(row_count, 1))
        finally:
            if 0 < written_count < row_count:
                print_notice(f"Stopped after writing {written_count:,} of {row_count:,} outputs.")


@contextmanager
def _open_output(path: Path | None, input_path: Path) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    if path.is_file() and path.samefile(input_path):
        raise InputError(f"--output {path} would overwrite the input file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


@expand_options
def evaluate_model(
    pairs: PairsFile,
    table_options: TableOptions,
    search: SearchOptions,
    targets: TargetsFile = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME_OR_PATH", help="A second model to compare with.")
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    program_search: ProgramSearch = False,
    vocab: Vocab = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Measure ROUGE, chrF, BLEU, the loss, and copy and repeat rates."""
    from ptrgen.cli.tables import build_evaluation_table

    loaded_model = load_model(model, device, vocab, search, program_search)
    other_model = load_model(against, device, None, search) if against else None
    dataset = read_dataset(pairs, targets, table_options, [loaded_model])
    with show_progress("Evaluating") as on_progress:
        evaluation = loaded_model.evaluate(
            dataset.group_references(), against=other_model, on_progress=on_progress
        )
    evaluation = evaluation.model_copy(update={"left_out": dataset.skipped_row_count})
    if as_json:
        print(evaluation.model_dump_json(indent=2))
    else:
        print_renderable(build_evaluation_table(evaluation))


@expand_options
def inspect_model(
    path: Annotated[str, typer.Argument(help="A model or a recording.", show_default=False)],
    table_options: TableOptions,
    data: Annotated[
        Path | None, typer.Option(help="Pairs, or one text a line.", show_default="bundled texts")
    ] = None,
    vocab: Vocab = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Describe a checkpoint and run health checks on it."""
    from ptrgen.cli.tables import build_inspection_table

    model = ptrgen.load(path, device, vocab)
    dataset = read_dataset(data, None, table_options, [model], needs_target=False) if data else None
    inspection = model.inspect(dataset.group_references() if dataset else None)
    if as_json:
        print(json.dumps(inspection.model_dump() | {"card": model.card.model_dump()}, indent=2))
    else:
        print_renderable(build_inspection_table(model.name, inspection, model.card))
