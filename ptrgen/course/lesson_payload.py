"""Build the payload of a rendered card, and of the runs that a reader requests on it."""

from collections.abc import Mapping

from ptrgen.course.calculator_inputs import CalculatorInputs
from ptrgen.course.card_renderer import ModelDisplay, RenderedCard
from ptrgen.course.payloads import ContentCard, ModelSetup, RunScene
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.screen import Screen
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player.payload import build_payload


def build_card_payload(card: RenderedCard, models: Mapping[str, CachedModel]) -> ContentCard:
    if isinstance(display := card.display, CalculatorInputs):
        from ptrgen.course.calculator_payload import build_calculator_payload  # imports torch

        return ContentCard(text=card, scene=build_calculator_payload(display, card.view_names))
    setup = ModelSetup(
        text=display.state.text,
        reference=display.state.reference,
        panels_before_answer=display.panels_before_answer,
        glossary_key=display.glossary_key,
    )
    scene = build_run_scene(card, build_card_screen(card, display.state, models))
    return ContentCard(text=card, scene=scene, setup=setup)


def build_card_screen(
    card: RenderedCard, state: ViewState, models: Mapping[str, CachedModel]
) -> Screen:
    """Build the card's panels for `state`, the reader's current view state."""
    assert isinstance(card.display, ModelDisplay)
    model = models[state.model].select(state.recording)
    runs = build_trace_set(model, state.text, state.reference, state.options)
    if state.options == card.display.state.options and not card.display.shows_control:
        runs = runs._replace(counterpart=None)  # a later card may ask about it
    panels = [*card.view_names, "changes", "versus"]
    return Screen(state, runs._replace(other=card.display.compared_trace), panels)


def build_run_scene(card: RenderedCard, screen: Screen) -> RunScene:
    assert isinstance(card.display, ModelDisplay)
    view = build_payload(screen.runs, screen.panels, extra_panels=card.display.panels_before_answer)
    return RunScene.model_validate(
        {"view": view, "cursor": screen.cursor, "options": screen.state.options}
    )
