"""The app's entry point: `streamlit run app.py`, or `ptrgen`."""

import streamlit as st
from starlette.middleware import Middleware

from ptrgen.ui import lifespan, origin_guard, shell, upload_guard


def run_script() -> None:
    lifespan.register_session()
    shell.run_app()


app = st.App(
    run_script,
    lifespan=lifespan.manage_server,
    middleware=[Middleware(origin_guard.OriginGuard), Middleware(upload_guard.UploadGuard)],
)
