"""Lesson cards on the live site. The build stores each card's settings for the worker."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from pydantic import BaseModel

from ptrgen.course.calculator_inputs import CalculatorInputs
from ptrgen.course.calculator_payload import build_calculator_payload
from ptrgen.course.card_renderer import ModelDisplay, RenderedCard
from ptrgen.course.lesson_payload import build_card_screen, build_run_scene
from ptrgen.course.live.payloads import CardCalculatorRequest, CardRunRequest, SceneResponse
from ptrgen.server.cached_model import CachedModel


class StoredCard(BaseModel):
    """What `RenderedCard` has besides its text."""

    view_names: list[str]
    display: ModelDisplay | CalculatorInputs

    @classmethod
    def from_rendered(cls, card: RenderedCard) -> Self:
        return cls(view_names=card.view_names, display=card.display)

    def run_model(
        self, request: CardRunRequest, models: Mapping[str, CachedModel]
    ) -> SceneResponse:
        assert isinstance(self.display, ModelDisplay)
        card = RenderedCard.model_construct(**dict(self))
        state = replace(self.display.state, model=request.model, options=request.options)
        screen = build_card_screen(card, state.with_options(request.changes), models)
        return SceneResponse(scene=build_run_scene(card, screen))

    def run_calculator(self, request: CardCalculatorRequest) -> SceneResponse:
        assert isinstance(self.display, CalculatorInputs)
        inputs = self.display.apply_link_params(self.display.encode_edits(request.fields))
        return SceneResponse(scene=build_calculator_payload(inputs, self.view_names))
