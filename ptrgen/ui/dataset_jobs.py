"""Selects the data set of an evaluation or a comparison, and runs it with a progress bar."""

from collections.abc import Callable, Sequence

import streamlit as st

from ptrgen.analysis.example_results import EvaluationCase, parse_cases
from ptrgen.analysis.inspection import select_bundled_pairs
from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.trace_source import ProgressCallback
from ptrgen.inference.engine import Engine
from ptrgen.server import scheduler
from ptrgen.ui import access, data_files
from ptrgen.ui.data_files import SelectedDataset


def render_dataset_selector(engines: Sequence[Engine]) -> SelectedDataset | None:
    """Return the selected file, within the limits of `engines`; None for the bundled examples."""
    if not access.is_trusted():
        return None
    truncations = [engine.search.truncate for engine in engines]
    truncate = max(truncations) if all(truncations) else 0
    return data_files.render_dataset_selector(
        engines[0].tokenizer, truncate, False, "Bundled examples"
    )


def describe_dataset(dataset: SelectedDataset | None) -> str:
    if dataset:
        return f"texts of {dataset.item.metadata.title}"
    return "bundled examples, which a language model wrote"


def select_cases(
    dataset: SelectedDataset | None, engine: Engine, command: str
) -> Sequence[EvaluationCase]:
    """Return the cases of `dataset`, or else the bundled ones that suit `engine`."""
    if dataset is None:
        if not (pairs := select_bundled_pairs(engine)):
            advice = " Upload some of its own above." if access.is_trusted() else ""
            raise InputError(f"The bundled examples do not suit this model.{advice}")
        return parse_cases(pairs)
    if (row_count := len(dataset.file.pairs)) > limits.MAX_PAGE_EXAMPLES:
        raise InputError(
            f"The file has {row_count:,} rows; the limit here is {limits.MAX_PAGE_EXAMPLES:,}. "
            f"Upload a part of it. The command ptrgen {command} has no such limit."
        )
    return dataset.file.group_references()


def get_or_compute[T](
    state_key: str, cache_key: object, compute: Callable[[ProgressCallback], T]
) -> T:
    """Return the session's value under `state_key`, recomputed if `cache_key` has changed."""
    progress_bar = st.empty()
    if st.session_state.get(state_key, (None,))[0] != cache_key:
        with scheduler.run_job(is_large=True):
            value = compute(lambda fraction: progress_bar.progress(fraction, "Running"))
        st.session_state[state_key] = cache_key, value
        progress_bar.empty()
    return st.session_state[state_key][1]
