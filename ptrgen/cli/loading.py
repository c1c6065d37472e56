"""Loads the model and the data file of a command."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import ptrgen
from ptrgen.cli.common import print_notice, show_progress
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.table_options import TableOptions

if TYPE_CHECKING:
    from ptrgen.data.pairs import PairFile


def load_model(
    name: str, device: str, vocab: Path | None, search: SearchOptions, program_search: bool = False
) -> ptrgen.Model:
    """Load a model whose default search settings are overridden by `search`."""
    # Importing torch allocates about a million long-lived objects. Disabling garbage collection
    # during the import, then freezing them, avoids scanning them repeatedly. Frozen objects are
    # never finalized, which nanobind extensions report as leaks, so nothing else may be frozen.
    if not gc.get_freeze_count():
        gc.disable()
        import torch  # noqa: F401

        gc.freeze()
        gc.enable()
    model = ptrgen.load(name, device, vocab)
    model = model.with_program_search() if program_search else model
    return model.with_search(search)


def read_dataset(
    pairs: Path,
    targets: Path | None,
    table_options: TableOptions,
    models: Sequence[ptrgen.Model],
    needs_target: bool = True,
) -> PairFile:
    """Read the rows that are within the limits of `models`, and print what was read."""
    from ptrgen.data.pairs import read_pairs

    truncations = [model.search.truncate for model in models]
    with show_progress("Reading") as on_progress:
        dataset = read_pairs(
            (pairs, targets) if targets else pairs,
            table_options,
            tokenizer=models[0].engine.tokenizer,
            truncate=max(truncations) if all(truncations) else 0,
            needs_target=needs_target,
            on_progress=on_progress,
        )
    for notice in dataset.format_notices():
        print_notice(notice)
    text_count = len({pair.source for pair in dataset.pairs})
    if dataset.pairs[0].target and text_count < len(dataset.pairs):
        print_notice(
            f"Targets that share a source are its references, so there are {text_count:,} texts."
        )
    return dataset
