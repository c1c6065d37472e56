"""The Step through page: the player, one decoding step at a time."""

from ptrgen.ui import shell, step_through

with shell.page_context("step_through"):
    step_through.render_step_through()
