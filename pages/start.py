"""The Start page: the first screen."""

from ptrgen.ui import player, shell, step_through

if shell.is_step_through_link():
    with shell.page_context("step_through"):
        step_through.render_step_through()
else:
    with shell.page_context("start"):
        player.render_start_screen()
