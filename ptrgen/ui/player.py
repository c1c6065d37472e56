"""The player and the first screen as Streamlit components."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

from ptrgen.core.errors import InputError
from ptrgen.core.trace import ATTENTION
from ptrgen.data.examples import get_stage_models
from ptrgen.server import scheduler
from ptrgen.server.screen import Screen
from ptrgen.server.start_screen import apply_start_request, build_start_payload
from ptrgen.ui import escaped_text, run_status, session
from ptrgen.viz.player import read_bundle
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.schema import Json
from ptrgen.viz.player.trace_set import TraceSet


def render_player(screen: Screen) -> None:
    linked_step = screen.state.step if st.session_state.pop("step_is_linked", False) else None
    if linked_step and linked_step > screen.step:
        escaped_text.render_alert(
            f"The link is for step {linked_step + 1}, but this run ends at {screen.step + 1}."
        )
    if screen.runs.reference_error:
        escaped_text.render_alert(screen.runs.reference_error)
    with scheduler.run_job():
        payload = build_payload(screen.runs, screen.panels)
    for key in ("id", "subject"):
        payload[key] += f" {screen.reveal_mode}"
    data = {"player": payload, "reveal_mode": screen.reveal_mode}
    _mount_synced("mountPlayer", "player", screen, data)


def render_start_screen() -> None:
    with st.container(gap="xsmall"):  # a stable element index avoids remounting the component
        session.render_warnings()
        run_status.render_run_status()
    screen, errors = None, []
    try:
        screen = session.build_screen()
    except InputError as error:
        errors.append(str(error))
    with scheduler.run_job():
        data = build_start_payload(session.get_view(), screen, errors)
    _mount_synced("mountStart", "start", screen, data)


def render_detached_player(runs: TraceSet, panels: Sequence[str], key: str) -> None:
    """Render a player whose cursor is not synchronized with the view state."""
    cursor = {"step": 0, "run": "free", "map": ATTENTION}
    payload = build_payload(runs.as_recording(), panels)
    data = {"player": payload, "cursor": cursor, "is_detached": True}
    mount_entry_point("mountPlayer", key, data)


def send_player_bundle() -> None:
    """Mount the browser code and its styles. Call it on every page.

    The content never changes, so Streamlit sends it to each browser only once.
    """
    data = {"stylesheet": read_bundle("app.css")}
    _register_component("app")(key="unseen-code", data=data, width="content")


def mount_entry_point(entry_point: str, key: str, data: Json, **callbacks: Any) -> None:
    """Mount a component. `entry_point` names the function in `entries/app.ts` that draws `data`."""
    # Pass bytes, since Streamlit would serialize a dictionary to JSON twice.
    encoded = json.dumps(data | {"entry": entry_point}).encode()
    _register_component("mount")(key=key, data=encoded, **callbacks)


@cache
def _register_component(name: str) -> ComponentRenderer:
    return st.components.v2.component(f"ptrgen_{name}", js=read_bundle(f"{name}.js"))


@st.fragment
def _mount_synced(entry_point: str, key: str, screen: Screen | None, data: Json) -> None:
    """Mount a component as a fragment, so that a cursor change reruns nothing else."""

    def get_cursor() -> Json | None:
        return replace(screen, state=session.get_view()).cursor if screen else None

    def apply_cursor(cursor: Json | None) -> bool:
        # Ignore a stale event from a payload that has since been replaced.
        if not (screen and cursor and cursor.get("subject") == data["player"]["subject"]):
            return False
        session.set_view(replace(screen, state=session.get_view()).apply_cursor(cursor))
        return True

    def on_cursor_change() -> None:
        previous = get_cursor() or {}
        if apply_cursor(st.session_state[key].cursor):
            current = get_cursor() or {}
            # Charts depend on the run and the map. An open Share menu also depends on the step.
            if st.session_state.get("share") or any(
                previous[name] != current[name] for name in ("run", "map")
            ):
                st.rerun()

    def on_request() -> None:
        request = st.session_state[key].request or {}
        if "changes" not in request:
            session.set_view(apply_start_request(session.get_view(), request))
        elif apply_cursor(request):
            view = session.get_view()
            if request.get("model") in get_stage_models(view.model).values():
                view = view.with_model(request["model"])
            session.set_view(session.try_apply_options(view, request["changes"]))
        st.rerun()

    mount_entry_point(
        entry_point,
        key,
        data | {"cursor": get_cursor()},
        on_cursor_change=on_cursor_change,
        on_request_change=on_request,
    )
    session.sync_url("player")
