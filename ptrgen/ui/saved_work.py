"""The list of a visitor's training runs and uploads. It is the only UI that deletes them."""

import time

import streamlit as st

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.server.storage import Item
from ptrgen.server.training_job import TrainingJob
from ptrgen.server.training_runs import resume_run, stop_and_delete
from ptrgen.ui import access, escaped_text, models, run_selector, session

_KIND_LABELS = {
    "run": "training run",
    "model": "uploaded model",
    "data": "data set",
    "damaged": "damaged item",
}


def render_saved_work() -> None:
    """Render the list. Its height is unbounded, so it goes at the end of a page."""
    if not access.is_trusted() or not (items := (store := access.get_store()).list_items()):
        return
    sizes = {item: item.size for item in items}
    usage_summary = _format_size(sum(sizes.values()))
    if store.quota:
        usage_summary += (
            f" of your {_format_size(store.quota)}. Only this browser can see it, and it is kept "
            f"for {limits.STORAGE_RETENTION_DAYS} days after your last visit."
        )
    else:
        usage_summary += f", kept in {store.directory} until you delete it."
    escaped_text.render_heading("Your saved work", usage_summary)
    model_ids = models.get_saved_model_ids()
    for item in reversed(items):
        with st.container(
            horizontal=True, vertical_alignment="center", gap="xsmall", key=f"saved-{item.id}"
        ):
            _render_item(item, sizes[item], model_ids.get(item))


def render_model_download_button(item: Item, key: str, disabled: bool = False) -> None:
    """Render a button that downloads the run's best checkpoint, which the pages also use."""
    file = TrainingJob(item.directory).model_file
    st.download_button(
        "Download",
        file.read_bytes if file else b"",
        f"{item.id}.safetensors",
        key=key,
        disabled=disabled or not file,
        on_click="ignore",
    )


def resume_training(item: Item) -> None:
    try:
        resume_run(access.get_store(), item)
    except InputError as error:
        session.queue_warning(str(error))
    else:
        run_selector.add_to_selection(item.id)


def _render_item(item: Item, size: int, model_id: str | None) -> None:
    job, name = TrainingJob(item.directory), model_id or item.id
    label, details = _KIND_LABELS[item.metadata.kind], item.metadata.title
    status = job.status if item.metadata.kind == "run" else None
    if status and status.state == "damaged":
        label, details = f"damaged {label}", status.notices[0]
    creation_date = time.strftime("%Y-%m-%d", time.localtime(item.metadata.created))
    escaped_text.render_definition_list(
        {name: f"{label} ({details}), {_format_size(size)}, {creation_date}"}
    )
    if status and status.is_resumable:
        st.button("Resume", key=f"saved-resume-{item.id}", on_click=resume_training, args=(item,))
    if status or job.model_file:
        render_model_download_button(item, f"saved-download-{item.id}")
    if model_id and st.button("Explore", key=f"explore-{item.id}"):
        session.open_in_step_through(session.get_view().with_model_and_example(model_id))
    if st.button("Delete", key=f"delete-{item.id}"):
        st.session_state.item_to_delete = item.id
    # Kept in session state, since a run that ends reruns the page, which would close the dialog.
    if st.session_state.get("item_to_delete") == item.id:
        _confirm_deletion(item, f"{name} ({label})")


def _cancel_deletion() -> None:
    st.session_state.item_to_delete = None


@st.dialog("Delete this for good?", on_dismiss=_cancel_deletion)
def _confirm_deletion(item: Item, description: str) -> None:
    escaped_text.render_paragraph(f"{description} cannot be brought back.")
    with st.container(horizontal=True):
        if st.button("Keep it"):
            _cancel_deletion()
            st.rerun()
        if st.button("Delete it", type="primary"):
            stop_and_delete(access.get_store(), item)
            st.rerun()


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB" if byte_count >= 50_000 else f"{byte_count / 1e3:.1f} kB"
