"""The dialog that shows the classroom URL and its QR code, sized for a projector."""

import streamlit as st

from ptrgen.server.config import get_server_config
from ptrgen.ui import access, escaped_text


def render_invite_button() -> None:
    """Render the teacher's Invite button. The dialog also opens on their first page load."""
    if access.is_teacher() and (
        st.button("Invite", key="invite", size="small")
        | st.session_state.pop("just_arrived", False)
    ):
        _show_invitation_dialog(str(get_server_config().class_url))


@st.dialog("Join the class", width="medium")
def _show_invitation_dialog(url: str) -> None:
    import segno  # deferred: only teacher sessions need it

    qr_code = segno.make_qr(url).svg_data_uri(light="white", omitsize=True)
    escaped_text.render_invitation(url, qr_code)
