"""A line that names the step of a model from a run directory, and reruns the page as it trains."""

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.server import history
from ptrgen.server.cached_model import CachedModel
from ptrgen.ui import escaped_text, models, session

_POLL_SECONDS = 2


def render_run_status() -> None:
    model = models.get_model(session.get_view().model)
    # The host's directories can gain runs at any time. A saved run changes only until it finishes.
    is_followed = bool(models.get_followed_models()) or history.is_unfinished(model)
    if not (is_followed or model.run_directory):
        return
    version = _get_version()

    @st.fragment(run_every=_POLL_SECONDS if is_followed else None)
    def render_status() -> None:
        if _get_version() != version:
            st.rerun()
        if model.run_directory and (status := _format_status(model)):
            escaped_text.render_note(status)

    render_status()


def _get_version() -> object:
    """Return a value that changes when the current page is out of date."""
    view, followed = session.get_view(), models.get_followed_models()
    current = models.get_available_models().get(view.model)
    if session.get_page_name() == "checkpoints" and view.page.section == "training":
        runs = filter(None, [current, *followed.values()])
        return [(run, history.is_unfinished(run), history.get_latest_step(run)) for run in runs]
    compared = [followed.get(model_id) for model_id in view.page.compare or ()]
    return current, compared, list(followed)


def _format_status(model: CachedModel) -> str:
    try:
        step = model.model.card.step
    except InputError:  # the page reports it
        return ""
    status = f"{model.id} is the checkpoint of step {step:,}." if step else ""
    if latest_step := history.get_latest_step(model):
        is_unfinished = history.is_unfinished(model)
        progress = "is unfinished, at" if is_unfinished else "ended at"
        best = "its best so far" if is_unfinished else "its best"
        status += f" The run {progress} step {latest_step:,}, and this is {best}."
    return status
