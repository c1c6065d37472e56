"""The Loss page: the loss of each target token under teacher forcing."""

from ptrgen.analysis.challenges import check_cheap_reference
from ptrgen.core.errors import InputError
from ptrgen.ui import challenge, input_bar, player, references, session, shell

with shell.page_context("loss"):
    unit = session.get_current_model().unit
    input_bar.render_input_bar(
        f"What does each target {unit} cost?",
        f"The less the model expects a {unit}, the more it pays.",
    )
    runs = (screen := session.build_screen()).runs
    if runs.live:
        references.render_reference_buttons(screen)
    if runs.fed is None:
        raise InputError(
            runs.reference_error
            or "This recording has no scored reference. The loss needs the model."
        )
    player.render_player(screen)
    if runs.live:
        challenge.render_challenge(check_cheap_reference(runs.free, runs.fed))
