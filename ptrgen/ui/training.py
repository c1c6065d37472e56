"""The Train page: training settings and the live progress of runs."""

from collections.abc import Sequence
from functools import cache
from typing import Any, get_args

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.data import synthetic_task
from ptrgen.server.config import get_server_config
from ptrgen.server.storage import Item
from ptrgen.server.training_job import JobConfig, JobStatus, TrainingJob
from ptrgen.server.training_runs import start_run
from ptrgen.text.tokenizer_factory import TokenKind, make_tokenizer
from ptrgen.training.options import TrainingOptions
from ptrgen.ui import (
    access,
    data_files,
    escaped_text,
    figures,
    models,
    player,
    run_selector,
    saved_work,
    session,
)
from ptrgen.viz.player.trace_set import TraceSet

_SYNTHETIC_DATA, _USER_DATA = "Made-up task", "My own pairs"
_DURATION_LABELS = {30: "30 seconds", 10: "10 seconds", 120: "2 minutes", 600: "10 minutes"}
# The allowed values of each setting. The first is the default.
_SETTING_VALUES: dict[str, Sequence[Any]] = {
    "data": (_SYNTHETIC_DATA, _USER_DATA),
    "pointer": (True, False),
    "coverage": (True, False),
    "words": (6_000, 1_000, 100, 30, 10),
    "time": tuple(_DURATION_LABELS),
    "tokens": get_args(TokenKind),
    "keep_case": (False, True),
}
_REFRESH_SECONDS = 0.7
_EMPTY_COLUMN_HINTS = (
    (
        "Press Start",
        "and watch p_gen draw apart for words that it copies and words that it generates.",
    ),
    ("Next,", "turn the pointer off and start again. This run stays on the charts."),
)
# The learning rate is deliberately low, so that convergence is slow enough to watch.
_SYNTHETIC_DATA_OPTIONS = {
    "embed_dim": 32,
    "hidden_dim": 64,
    "encoder_layers": 1,
    "batch_size": 32,
    "sort_pool": 0,
    "learning_rate": 9e-4,
    "dropout": 0.15,
    "coverage_weight": 0.5,
    "hide_words": 0,
}

_Runs = dict[str, tuple[Item, JobStatus]]  # by item id

_get_synthetic_pairs = cache(synthetic_task.generate_json_lines)
_make_tokenizer = cache(make_tokenizer)


def render_train_page() -> None:
    if not access.is_trusted():
        raise InputError("Training is off on this server. Run ptrgen on your own computer for it.")
    states = _get_run_states(runs := _list_runs())
    is_live = any(status.is_live for _, status in runs.values())
    _render_settings(is_live)
    drawn_ids = run_selector.render_run_selector(list(runs), _select_default_runs(runs))

    @st.fragment(run_every=_REFRESH_SECONDS if is_live else None)
    def render_progress() -> None:
        runs = _list_runs()
        figures.render_training_curves(
            {run_id: status.curves for run_id, (_, status) in runs.items() if run_id in drawn_ids}
        )
        _render_run_panels(runs, drawn_ids)
        # The rest of the page depends on the run states. Rerun last, or a button click is lost.
        if states != _get_run_states(runs):
            st.rerun()

    render_progress()
    saved_work.render_saved_work()


def _list_runs() -> _Runs:
    """Return the undamaged runs. The most recently active one is last."""
    jobs = [(item, TrainingJob(item.directory)) for item in access.get_store().list_items("run")]
    statuses = (
        (item, job.status) for item, job in sorted(jobs, key=lambda run: run[1].update_time)
    )
    return {item.id: (item, status) for item, status in statuses if status.state != "damaged"}


def _select_default_runs(runs: _Runs) -> list[str]:
    """Return the last two runs that have a curve or will have one."""
    return [item.id for item, status in runs.values() if status.is_live or status.curves][-2:]


def _get_run_states(runs: _Runs) -> dict[str, str]:
    return {run_id: status.state for run_id, (_, status) in runs.items()}


def _get_settings() -> dict[str, Any]:
    link_values = session.get_page_state().training
    return {
        name: next((value for value in values if str(value) == link_values.get(name)), values[0])
        for name, values in _SETTING_VALUES.items()
    }


def _render_settings(is_live: bool) -> None:
    settings = _get_settings()

    def bind_widget(name: str) -> dict[str, Any]:
        """Return the widget arguments that bind it to the setting `name` in the view."""

        def on_change() -> None:
            updated = _get_settings() | {name: st.session_state[f"train_{name}"]}
            non_default = {
                key: str(value)
                for key, value in updated.items()
                if value != _SETTING_VALUES[key][0]
            }
            session.set_page_state(training=non_default)

        st.session_state[f"train_{name}"] = settings[name]
        return {"key": f"train_{name}", "on_change": on_change}

    def render_selectbox(label: str, name: str, format_value: Any) -> None:
        values = sorted(_SETTING_VALUES[name]) if name != "tokens" else _SETTING_VALUES[name]
        st.selectbox(
            label,
            values,
            format_func=format_value,
            label_visibility="collapsed",
            **bind_widget(name),
        )

    row = st.container(horizontal=True, vertical_alignment="center", key="train-settings")
    with row:
        st.segmented_control(
            "Data",
            _SETTING_VALUES["data"],
            required=True,
            label_visibility="collapsed",
            **bind_widget("data"),
        )
        st.toggle("Pointer", **bind_widget("pointer"))
        st.toggle("Coverage", **bind_widget("coverage"))
        render_selectbox("Vocabulary size", "words", "At most {:,} entries".format)
        render_selectbox("Time", "time", _DURATION_LABELS.__getitem__)
        if settings["data"] == _USER_DATA:
            render_selectbox("Tokens", "tokens", "Tokens: {}".format)
            st.toggle("Keep case", **bind_widget("keep_case"))
    dataset = None
    if settings["data"] == _USER_DATA:
        try:
            tokenizer = _make_tokenizer(settings["tokens"], settings["keep_case"])
            dataset = data_files.render_dataset_selector(
                tokenizer, truncate=0, needs_target=True, empty_label="None"
            )
        except InputError as error:
            escaped_text.render_alert(str(error))
    else:
        source, target = next(synthetic_task.generate_pairs())
        escaped_text.render_note(
            f"{synthetic_task.PAIR_COUNT:,} made-up pairs such as “{source}” → “{target}”. "
            "No name comes twice, so only a pointer can write one."
        )
    is_disabled = is_live or (settings["data"] == _USER_DATA and dataset is None)
    row.button(
        "Start",
        key="go",
        type="primary",
        on_click=_start_training,
        args=(dataset,),
        disabled=is_disabled,
    )


def _start_training(dataset: data_files.SelectedDataset | None) -> None:
    if any(status.is_live for _, status in _list_runs().values()):
        return  # the second click of a double click
    settings = _get_settings()
    options = {
        "pointer": settings["pointer"],
        "coverage": settings["coverage"],
        "minutes": settings["time"] / 60,
        "validations": min(60, 2 * settings["time"]),
    }
    if settings["words"] != _SETTING_VALUES["words"][0]:  # otherwise training may choose fewer
        options["vocab_size"] = settings["words"]
    if dataset:
        options |= {"tokens": settings["tokens"], "keep_case": settings["keep_case"]}
        (file,) = dataset.item.files
        title, pairs = dataset.item.metadata.title, file.read_bytes()
        data = {"data": file.name, **dataset.table_options.model_dump(exclude_none=True)}
    else:
        options |= _SYNTHETIC_DATA_OPTIONS
        title, pairs = "made-up task", _get_synthetic_pairs()
        data = {"data": "made-up-task.jsonl"}
    job_config = JobConfig(
        options=TrainingOptions(**options), device=get_server_config().device, **data
    )
    try:
        item = start_run(access.get_store(), title, job_config, pairs)
    except InputError as error:
        session.queue_warning(str(error))
    else:
        run_selector.add_to_selection(item.id)


def _render_run_panels(runs: _Runs, drawn_ids: Sequence[str]) -> None:
    """The last run has a panel even if it is not drawn, so that it can be paused or diagnosed."""
    panels = [run for run_id, run in runs.items() if run_id in (*drawn_ids, *list(runs)[-1:])]
    row_count = max(1, (len(panels) + 1) // 2)
    columns = [column for _ in range(row_count) for column in st.columns(2, gap="medium")]
    for column, (item, status) in zip(columns, panels, strict=False):
        with column:
            _render_run(item, status)
    if len(panels) < len(_EMPTY_COLUMN_HINTS):
        with columns[len(panels)]:
            escaped_text.render_heading(*_EMPTY_COLUMN_HINTS[len(panels)])


def _render_run(item: Item, status: JobStatus) -> None:
    job = TrainingJob(item.directory)
    example, options = status.example, job.config.options
    with st.container(horizontal=True, vertical_alignment="center", key=f"run-{item.id}"):
        st.progress(status.fraction, f"**{item.id}** · {status.state} · step {status.step:,}")
        if status.is_live:
            st.button("Pause", key=f"pause-{item.id}", on_click=job.pause)
        elif status.is_resumable and st.button("Resume", key=f"resume-{item.id}"):
            saved_work.resume_training(item)
            st.rerun()
        is_ready = bool(example and job.model_file) and not status.is_live
        if st.button("Explore it", key=f"open-{item.id}", disabled=not is_ready) and example:
            state = session.get_view().with_model(models.get_saved_model_ids()[item])
            session.open_in_step_through(state.with_pair(example.typed_text, status.reference))
        saved_work.render_model_download_button(item, f"download-{item.id}", disabled=not is_ready)
    for number, notice in enumerate(status.notices, 1):
        is_cause = status.state == "failed" and number == len(status.notices)
        (escaped_text.render_alert if is_cause else escaped_text.render_note)(notice)
    if example:
        features = [
            name if getattr(options, name) else f"no {name}" for name in ("pointer", "coverage")
        ]
        escaped_text.render_definition_list(
            {
                "Trained with": ", ".join(
                    [item.metadata.title, *features, f"{example.vocab_size:,} entries"]
                ),
                "Saved model": f"step {status.saved_step:,}, the best so far on held-out pairs",
                "Held-out target": status.reference,
                "It writes": example.text or "(nothing)",
            }
        )
        player.render_detached_player(TraceSet(example), ["heatmap"], f"example-{item.id}")
