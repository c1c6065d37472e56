"""Widgets for a user's file of pairs: upload, reading options and preview."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, get_args

import streamlit as st

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import ENCODINGS
from ptrgen.data.pairs import PairFile, read_pairs
from ptrgen.data.table_options import (
    DEFAULT_TABLE_OPTIONS,
    OptionRequiredError,
    TableOptions,
    TargetList,
)
from ptrgen.data.tables import list_sheet_names
from ptrgen.server import scheduler
from ptrgen.server.storage import Item, sanitize_file_name
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.ui import access, escaped_text, session, upload_guard

_PREVIEW_ROW_COUNT = 3
_BINARY_SUFFIXES = {".xlsx", ".parquet"}  # formats without a text encoding
_OPTION_HINTS = {
    "columns": "Pick its two columns above.",
    "sheet": "Pick a sheet above.",
    "encoding": "Pick its encoding above.",
    "target_list": "Pick its meaning above.",
}
_TARGET_LIST_LABELS = {
    "sentences": "the sentences of one target",
    "references": "alternative references",
}

_ReadFile = Callable[[Item, TableOptions], PairFile]


class SelectedDataset(NamedTuple):
    item: Item
    table_options: TableOptions
    file: PairFile


def render_dataset_selector(
    tokenizer: Tokenizer, truncate: int, needs_target: bool, empty_label: str
) -> SelectedDataset | None:
    """Render the uploader and a preview, and return the selected data set, if any.

    Raises `InputError` if the selected file cannot be read.
    """
    read_file = partial(
        _read_pair_file, tokenizer=tokenizer, truncate=truncate, needs_target=needs_target
    )
    if (item := _render_file_selector(read_file, needs_target, empty_label)) is None:
        return None
    page = session.get_page_state()
    options = TableOptions(
        columns=page.columns if all(page.columns) else None,
        sheet=page.sheet,
        encoding=page.encoding,
        target_list=page.target_list,
    )
    try:
        file = read_file(item, options)
    except InputError as error:
        message, required_option, column_names = str(error), None, []
        if isinstance(error, OptionRequiredError):
            message, required_option = error.problem, error.option
            if required_option == "columns" and not options.columns:
                column_names = error.choices
            if required_option != "columns" or len(column_names) > 1:
                message += f" {_OPTION_HINTS[required_option]}"
        _render_option_selectors(item, column_names, page.columns, required_option)
        if options.columns:
            st.button(
                "Find the columns again", on_click=lambda: session.set_page_state(columns=None)
            )
        raise InputError(item.paths.strip_paths(message)) from None
    _render_option_selectors(
        item, file.columns, page.columns if options.columns else file.selected_columns
    )
    escaped_text.render_note(" ".join(map(item.paths.strip_paths, file.format_notices())))
    with st.container(key="first-rows"):
        escaped_text.render_table(
            ["source", "target"], [pair[:2] for pair in file.pairs[:_PREVIEW_ROW_COUNT]]
        )
    return SelectedDataset(item, options, file)


def _render_file_selector(
    read_file: _ReadFile, needs_target: bool, empty_label: str
) -> Item | None:
    items = {item.id: item for item in access.get_store().list_items("data")}
    item = items.get(session.get_page_state().data or "")
    with st.container(horizontal=True, vertical_alignment="bottom", key="data-row"):
        label = "Your own pairs, as CSV, TSV, JSON, Excel or Parquet."
        if not needs_target:
            label += " A file with one text a line will do too."
        key = upload_guard.register_uploader("data")
        st.file_uploader(
            label,
            key=key,
            on_change=_save_upload,
            args=(key, read_file),
            max_upload_size=limits.MAX_PAGE_DATA_BYTES // 10**6,
        )
        if items:
            st.session_state.data_pick = item.id if item else ""
            st.selectbox(
                "Data set",
                ["", *items],
                format_func=lambda item_id: item_id or empty_label,
                key="data_pick",
                on_change=lambda: _select_file(st.session_state.data_pick or None),
            )
    return item


def _select_file(item_id: str | None) -> None:
    session.set_page_state(data=item_id, **dict.fromkeys(TableOptions.model_fields))


@lru_cache(2)
def _read_pair_file(
    item: Item, options: TableOptions, tokenizer: Tokenizer, truncate: int, needs_target: bool
) -> PairFile:
    with scheduler.run_job(is_large=True):
        return read_pairs(
            item.files[0],
            options,
            limits.MAX_PAGE_DATA_BYTES,
            tokenizer,
            truncate,
            needs_target,
            on_progress=lambda _: scheduler.yield_to_other_jobs(),
        )


@lru_cache(8)
def _list_sheet_names(item: Item) -> list[str]:
    return list_sheet_names(item.files[0])


def _render_option_selectors(
    item: Item,
    column_names: Sequence[str],
    selected_columns: tuple[str, str],
    required_option: str | None = None,
) -> None:
    """Render a selector for each of the `TableOptions` that applies to `item`."""

    def render_selector(
        label: str, name: str, values: Sequence[str], format_value: Callable[[str], str] = str
    ) -> None:
        def on_change() -> None:
            changes = {name: st.session_state[name]}
            session.set_page_state(**changes | ({"columns": None} if name == "sheet" else {}))

        value = getattr(session.get_page_state(), name)
        st.session_state[name] = value if value in values else None
        placeholder = "Choose one" if name == required_option else "Detected"
        st.selectbox(
            label, values, None, format_value, name, on_change=on_change, placeholder=placeholder
        )

    with st.container(horizontal=True, key="columns"):
        if len(sheet_names := _list_sheet_names(item)) > 1 or required_option == "sheet":
            render_selector("Sheet", "sheet", sheet_names)
        if len(column_names) > 1:
            _render_column_selectors(column_names, selected_columns)
        if required_option == "target_list" or session.get_page_state().target_list:
            render_selector(
                "A list of targets is",
                "target_list",
                get_args(TargetList),
                _TARGET_LIST_LABELS.__getitem__,
            )
        if item.files[0].suffix.lower() not in _BINARY_SUFFIXES:
            render_selector("Encoding", "encoding", ENCODINGS)


def _render_column_selectors(names: Sequence[str], selected: tuple[str, str]) -> None:
    """Render the source and target column selectors.

    Selecting a column by name treats the first row as a header. Selecting it by number treats the
    first row as a pair, unless it is detected as a header.
    """
    number_labels = {str(n): f"column {n}, with no header" for n in range(1, len(names) + 1)}
    labels = {name: name[:60] for name in names if name and not name.isdecimal()} | number_labels
    keys = "source_column", "target_column"

    def on_change() -> None:
        session.set_page_state(columns=tuple(st.session_state[key] or "" for key in keys))

    for key, value in zip(keys, selected, strict=True):
        st.session_state[key] = value if value in labels else None
        label = key.replace("_", " ").capitalize()
        st.selectbox(label, list(labels), None, labels.__getitem__, key, on_change=on_change)


def _save_upload(key: str, read_file: _ReadFile) -> None:
    """Save and select the uploaded file. A file that no option can make readable is discarded."""
    if (upload := st.session_state[key]) is None:
        return
    name, store = sanitize_file_name(upload.name), access.get_store()
    try:
        with upload_guard.consume_uploads():
            item = store.add_item("data", name, upload.name, {name: upload.getvalue()})
    except InputError as error:
        session.queue_warning(str(error))
        return
    try:
        read_file(item, DEFAULT_TABLE_OPTIONS)
    except InputError as error:
        can_be_resolved = isinstance(error, OptionRequiredError) and len(error.choices) > 1
        if not can_be_resolved:
            store.delete_item(item, reuse_id=True)
            problem = error.problem if isinstance(error, OptionRequiredError) else str(error)
            session.queue_warning(f"{item.paths.strip_paths(problem)} It was not saved.")
            return
    _select_file(item.id)
