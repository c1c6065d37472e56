"""The Switch page: p_gen at each step, its statistics, and reliance beside it."""

from ptrgen.analysis.challenges import check_invented_word
from ptrgen.server.screen import Screen
from ptrgen.ui import challenge, escaped_text, input_bar, player, session, shell


def render_measurements(screen: Screen) -> None:
    # These import torch and Altair, which would delay the player.
    from ptrgen.analysis.switch_survey import trace_survey_texts
    from ptrgen.ui import p_gen_statistics, reliance_comparison

    model = session.get_current_model()
    has_survey = p_gen_statistics.can_run_survey(model)
    if has_survey:
        p_gen_statistics.render_p_gen_statistics(model)
    elif model.unit != "character":  # the textbook's claim is about words
        escaped_text.render_note(
            "This model knows too few words of the bundled texts to measure its switch on them. "
            "To see its p_gen on texts of its own, open Checkpoints, and then On a data set."
        )
    survey_traces = model.get_or_compute(trace_survey_texts) if has_survey else []
    reliance_comparison.render_reliance_comparison(screen.trace, survey_traces)


with shell.page_context("switch"):
    input_bar.render_input_bar(
        "Generate or copy?", "With a pointer, one number, p_gen, divides each step between the two."
    )
    player.render_player(screen := session.build_screen())
    runs = screen.runs
    if runs.free.has_pointer and runs.live:
        render_measurements(screen)
        challenge.render_challenge(
            check_invented_word(runs.free, runs.original and runs.original.free)
        )
    elif runs.free.has_pointer:
        escaped_text.render_note("Measuring the switch on many sentences needs the model.")
    elif runs.free.has_reliance:
        escaped_text.render_note(
            "Reliance is measured by hiding the source positions that hold each output word. "
            "To see how well it agrees with a real switch, pick a model with a pointer."
        )
