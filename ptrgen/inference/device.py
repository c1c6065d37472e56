"""Device selection, locking and thread counts."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch

from ptrgen.core.errors import InputError

_MPS_LOCK = threading.RLock()
_PRECISION_LOCK = threading.Lock()
_precision_user_count = 0
_saved_precisions: list[tuple[Any, str]] = []


def select_device(name: str = "auto", auto_selects_mps: bool = True) -> torch.device:
    """`auto` is CUDA or MPS where present, else the CPU."""
    available = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    if available:
        available.append("cuda")
    if torch.backends.mps.is_available():
        available.append("mps")
    available.append("cpu")
    candidates = [device for device in available if auto_selects_mps or device != "mps"]
    selected = candidates[0] if name == "auto" else name.lower()
    if selected not in available:
        raise InputError(f"There is no device {name!r} here. Choose auto, {', '.join(available)}.")
    return torch.device(selected)


@contextmanager
def use_full_precision(device: torch.device) -> Iterator[None]:
    """Compute float32 products in float32, and afterwards restore the process's own settings.

    By default cuDNN rounds an LSTM's inputs to TF32's 10 bits. The settings are global, so they
    are restored when the last of the concurrent callers exits.
    """
    global _precision_user_count
    backends: Any = torch.backends
    if device.type == "cuda":
        settings = backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn.conv
    else:
        settings = backends.mkldnn.matmul, backends.mkldnn.rnn, backends.mkldnn.conv
    with _PRECISION_LOCK:
        _precision_user_count += 1
        for setting in settings:
            if (precision := setting.fp32_precision) not in ("none", "ieee"):
                _saved_precisions.append((setting, precision))
                setting.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _PRECISION_LOCK:
            _precision_user_count -= 1
            while _saved_precisions and not _precision_user_count:
                setting, setting_precision = _saved_precisions.pop()
                setting.fp32_precision = setting_precision


def get_device_lock(device: torch.device) -> AbstractContextManager[object]:
    """Return the lock for all work on `device`. PyTorch's MPS backend is not thread-safe."""
    return _MPS_LOCK if device.type == "mps" else nullcontext()


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Disable intra-op threads, for a run so small that waking them would double its time."""
    thread_count = _get_default_thread_count()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@cache
def _get_default_thread_count() -> int:
    """Cached, because a thread that starts inside `use_single_thread` would report 1."""
    return torch.get_num_threads()
