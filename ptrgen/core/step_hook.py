"""A callback between decoder steps, through which a caller can pause or cancel a computation."""

from collections.abc import Callable
from contextvars import ContextVar

# Called before each decoder step of search, teacher forcing and occlusion. It may block, or raise
# to cancel: no model state is mutated. Set it with `with step_callback.set(callback):`.
# On MPS, and for a wrapped network, the calling thread holds a lock that other runs also need.
step_callback = ContextVar[Callable[[], object]]("step_callback", default=lambda: None)
