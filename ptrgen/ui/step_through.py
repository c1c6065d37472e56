"""The Step through page, which is served at its own URL and at the root URL."""

from ptrgen.ui import beam_tree, input_bar, player, session


def render_step_through() -> None:
    input_bar.render_input_bar(
        f"Which {session.get_current_model().unit}s does it copy, and which does it generate?"
    )
    player.render_player(screen := session.build_screen())
    if screen.trace.beam_tree:
        beam_tree.render_beam_tree(screen.trace)
