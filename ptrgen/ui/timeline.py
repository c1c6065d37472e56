"""The "Through training" section: training curves, and each checkpoint's output on one text."""

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from ptrgen.checkpoints.card import CurvePoint
from ptrgen.core.errors import InputError
from ptrgen.server import history
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import escaped_text, figures, models, player, run_selector, session

_DEFAULT_DRAWN_RUN_COUNT = 6


def render_timeline() -> None:
    cached_model, view = session.get_current_model(), session.get_view()
    _render_curves(cached_model)
    if len(timeline := history.build_timeline(cached_model)) < 2:
        escaped_text.render_paragraph(
            "This needs several checkpoints of one run. Upload them together, train a model on the "
            "Train page, or choose headlines, which comes with some."
        )
        return
    selected = history.select_checkpoint(cached_model, view.page.checkpoint)
    key = f"timeline-{view.model}"
    st.session_state[key] = next(
        name for name, checkpoint in timeline.items() if checkpoint is selected
    )
    st.select_slider(
        "Slide through training",
        list(timeline),
        format_func=_format_checkpoint_name,
        key=key,
        on_change=lambda: session.set_page_state(checkpoint=st.session_state[key]),
    )
    player.render_player(session.build_screen())
    escaped_text.render_heading("What each checkpoint writes")
    outputs = {
        name: checkpoint.trace(view.text, None, view.options).text
        for name, checkpoint in timeline.items()
    }
    escaped_text.render_definition_list(
        {_format_checkpoint_name(name): text or "(nothing)" for name, text in outputs.items()}
    )


def _render_curves(cached_model: CachedModel) -> None:
    """Render the model's curves. Those of the host's other run directories are overlaid."""
    if not (points := history.read_curves(cached_model)):
        return
    curves = {}
    if cached_model.id in (runs := models.get_followed_models()):
        for run_id, run in runs.items():
            with suppress(InputError):  # a damaged run reports its error when it is selected
                curves[run_id] = history.read_curves(run)
    curves = {name: run for name, run in curves.items() if run and name != cached_model.id}
    curves[cached_model.id] = points  # last, so that its lines are solid
    escaped_text.render_heading(
        "Its last run" if len(curves) == 1 else f"{len(curves)} runs",
        f"on the validation pairs; {cached_model.id} is from step {cached_model.model.card.step:,}",
    )
    if len(curves) > 1:
        rows = [_summarize_run(runs[name], curves[name]) for name in sorted(curves)]
        headers = "run", "state", "latest step", "lowest validation loss", "at step"
        figures.render_table(headers, rows, "runs")
    names = list(curves)
    drawn_names = run_selector.render_run_selector(names, names[-_DEFAULT_DRAWN_RUN_COUNT:])
    figures.render_training_curves({name: curves[name] for name in drawn_names}, with_total=True)


def _summarize_run(model: CachedModel, points: Sequence[CurvePoint]) -> list[object]:
    best = min(points, key=lambda point: point.valid_loss)
    state = "unfinished" if history.is_unfinished(model) else "finished"
    return [model.id, state, points[-1].step, round(best.valid_loss, 3), best.step]


def _format_checkpoint_name(name: str) -> str:
    return f"step {int(name):,}" if name.isdecimal() else f"checkpoint {name[1:]}"
