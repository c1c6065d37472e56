"""The uploader for a visitor's checkpoints and recordings."""

import streamlit as st

from ptrgen.core import limits
from ptrgen.core.errors import InputError
from ptrgen.server import scheduler
from ptrgen.ui import access, escaped_text, models, session, upload_guard


def render_model_uploader() -> None:
    if not access.is_trusted():
        escaped_text.render_note(
            "Uploads are off on this server. Run ptrgen on your own computer to open a file."
        )
        return
    key = upload_guard.register_uploader("upload")
    with (
        st.form("upload", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.file_uploader(
            "Open your own: checkpoints (with their vocabulary file, if any), a zip or a "
            f"recording. Up to {limits.MAX_UPLOAD_FILES} files and "
            f"{limits.MAX_UPLOAD_BYTES // 10**6} MB at once.",
            key=key,
            accept_multiple_files=True,
        )
        st.form_submit_button("Open", on_click=_import_uploads, args=(key,))


def _import_uploads(key: str) -> None:
    from ptrgen.server.model_uploads import add_models  # imports torch

    try:
        with upload_guard.consume_uploads(), scheduler.run_job(is_large=True):
            if not (files := st.session_state[key]):
                raise InputError("Choose a file first, then press Open.")
            items = add_models(access.get_store(), [(file.name, file.getvalue()) for file in files])
    except InputError as error:
        session.queue_warning(str(error))
        return
    model_ids = [models.get_saved_model_ids()[item] for item in items]
    if len(model_ids) > 1:
        session.queue_warning(
            f"These files are not of one run, so they are separate models: {', '.join(model_ids)}."
        )
    session.set_view(session.get_view().with_model(model_ids[0]))
