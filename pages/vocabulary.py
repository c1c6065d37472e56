"""The Vocabulary page: out-of-vocabulary words and the extended vocabulary."""

from ptrgen.analysis.challenges import check_unk_output
from ptrgen.ui import challenge, input_bar, player, session, shell

with shell.page_context("vocabulary"):
    unit = session.get_current_model().unit
    if unit == "token":
        input_bar.render_input_bar(
            "How can it write a word it does not know?", "It spells the word in pieces."
        )
    else:
        subtitle = f"It points at the {unit} by a temporary id."
        input_bar.render_input_bar(f"How can it write a {unit} it does not know?", subtitle)
    player.render_player(screen := session.build_screen())

    from ptrgen.ui import vocabulary_lookup

    vocabulary_lookup.render_vocabulary_tools(screen.runs.live)
    if screen.runs.live and unit != "token":  # subwords can spell almost anything
        challenge.render_challenge(check_unk_output(screen.runs.free))
