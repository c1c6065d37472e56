"""Access control: only the host may upload and train, unless the host allows every visitor."""

import os
import re
from secrets import compare_digest, token_urlsafe
from urllib.parse import urlsplit

import streamlit as st

from ptrgen.core import limits
from ptrgen.server.config import get_server_config
from ptrgen.server.storage import Store
from ptrgen.ui import components

_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_TEACHER_COOKIE, _OWNER_COOKIE = "ptrgen_teacher", "ptrgen_owner"


def authenticate_session() -> None:
    """Check the teacher key and set this session's cookies.

    The key arrives once as the `key` query parameter. The URL is then rewritten, so a cookie
    persists the key.
    """
    teacher_key = get_server_config().teacher_key
    if teacher_key and "is_teacher" not in st.session_state:
        candidates = st.query_params.get("key", ""), st.context.cookies.get(_TEACHER_COOKIE, "")
        st.session_state.is_teacher = any(
            compare_digest(teacher_key.encode(), candidate.encode()) for candidate in candidates
        )
        st.session_state.just_arrived = "key" in st.query_params and st.session_state.is_teacher
    if teacher_key and is_teacher():
        components.set_cookie(_TEACHER_COOKIE, teacher_key)
    if is_trusted() and not _is_host():
        components.set_cookie(_OWNER_COOKIE, _get_owner_token(), limits.STORAGE_RETENTION_DAYS)
        get_store().record_visit()


def is_teacher() -> bool:
    return st.session_state.get("is_teacher", False)


def is_trusted() -> bool:
    """Return whether this session may upload files and train."""
    return (
        get_server_config().allow_uploads
        or os.environ.get("PTRGEN_ALLOW_UPLOADS") == "1"
        or _is_host()
    )


def get_store() -> Store:
    """Return the storage of this session, which must be trusted."""
    return Store.from_host() if _is_host() else Store.from_visitor_token(_get_owner_token())


def _get_owner_token() -> str:
    """Return the token that identifies a visitor's storage.

    It is a cookie and never part of the URL, so a shared link exposes no saved work.
    """
    if "owner_token" not in st.session_state:
        cookie = st.context.cookies.get(_OWNER_COOKIE, "")
        st.session_state.owner_token = (
            cookie if re.fullmatch(r"[\w-]{43}", cookie) else token_urlsafe(32)
        )
    return st.session_state.owner_token


def _is_host() -> bool:
    if get_server_config().class_url:
        return is_teacher()
    # A local reverse proxy forwards remote clients to a loopback server, so check the headers too.
    headers = st.context.headers
    return (
        st.get_option("server.address") in _LOOPBACK_HOSTS
        and urlsplit(headers.get("Origin", "//localhost")).hostname in _LOOPBACK_HOSTS
        and not any(name in headers for name in _PROXY_HEADERS)
    )
