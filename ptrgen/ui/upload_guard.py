"""Middleware that limits the memory used by Streamlit's upload route.

The route accepts files from any session, whether or not its page has an uploader, and keeps them
until the session ends.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from weakref import WeakValueDictionary

import streamlit as st
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ptrgen.core import limits
from ptrgen.core.errors import InputError

_UPLOAD_PATH = re.compile(r"/_stcore/upload_file/([^/]+)/([^/]+)/*$")
# Above `limits.MAX_UPLOAD_FILES`, because the page can explain that limit and the uploader cannot.
_MAX_PENDING_FILES = 100
_LIMIT_MESSAGE = (
    f"The upload exceeds the limit of {limits.MAX_UPLOAD_FILES} files or "
    f"{limits.MAX_UPLOAD_BYTES // 10**6} MB at once, so no file was opened."
)


@dataclass
class _PendingUploads:
    generation: int = 0  # part of the uploaders' widget keys, so that a new value clears them
    sizes: dict[str, int] = field(default_factory=dict)  # in bytes, by file id
    has_refused_file: bool = False


# By session id, for the sessions that have rendered an uploader. Session state owns the values.
_pending_uploads = WeakValueDictionary[str, _PendingUploads]()


@dataclass
class UploadGuard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = scope.get("method")
        if method not in ("PUT", "DELETE") or not (match := _UPLOAD_PATH.search(scope["path"])):
            return await self.app(scope, receive, send)
        session_id, file_id = match.groups()
        if (uploads := _pending_uploads.get(session_id)) is None:
            response = PlainTextResponse("Uploads are off on this server.", HTTPStatus.FORBIDDEN)
            return await response(scope, receive, send)
        if method == "PUT" and (refusal := _reserve(uploads, file_id, Headers(scope=scope))):
            return await refusal(scope, receive, send)
        succeeded = False

        async def send_and_record_status(message: Message) -> None:
            nonlocal succeeded
            succeeded |= message.get("status") == HTTPStatus.NO_CONTENT
            await send(message)

        try:
            await self.app(scope, receive, send_and_record_status)
        finally:
            if succeeded if method == "DELETE" else not succeeded:
                uploads.sizes.pop(file_id, None)


def _reserve(uploads: _PendingUploads, file_id: str, headers: Headers) -> PlainTextResponse | None:
    """Count the request's body against the limits, or return the response that refuses it."""
    if "transfer-encoding" in headers or not headers.get("content-length", "").isdecimal():
        return PlainTextResponse("Content-Length is required.", HTTPStatus.LENGTH_REQUIRED)
    if file_id in uploads.sizes:
        return PlainTextResponse("This file id is in use.", HTTPStatus.CONFLICT)
    sizes = [*uploads.sizes.values(), int(headers["content-length"])]
    if len(sizes) > _MAX_PENDING_FILES or sum(sizes) > limits.MAX_UPLOAD_BYTES:
        uploads.has_refused_file = True
        return PlainTextResponse(_LIMIT_MESSAGE, HTTPStatus.CONTENT_TOO_LARGE)
    uploads.sizes[file_id] = sizes[-1]
    return None


def register_uploader(name: str) -> str:
    """Allow this session to upload, and return the widget key for the uploader `name`."""
    uploads = st.session_state.setdefault("pending_uploads", _PendingUploads())
    if context := get_script_run_ctx():
        _pending_uploads[context.session_id] = uploads
    return f"{name}-{uploads.generation}"


@contextmanager
def consume_uploads() -> Iterator[None]:
    """Wrap the use of uploaded files. On exit, reset the uploaders and free the files.

    Raises `InputError` if a file was refused, since the others are then an incomplete selection.
    """
    uploads: _PendingUploads = st.session_state.pending_uploads
    try:
        if uploads.has_refused_file:
            raise InputError(_LIMIT_MESSAGE)
        yield
    finally:
        uploads.generation, uploads.sizes, uploads.has_refused_file = (
            uploads.generation + 1,
            {},
            False,
        )
        if context := get_script_run_ctx():
            context.uploaded_file_mgr.remove_session_files(context.session_id)
