"""The Network page: the full network diagram at each decoding step."""

from ptrgen.ui import input_bar, player, session, shell

with shell.page_context("network"):
    subtitle = "In a recurrent model, click any part for its equation, its numbers and its code."
    input_bar.render_input_bar("The whole network, one step at a time", subtitle)
    player.render_player(session.build_screen())
