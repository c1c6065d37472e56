"""The UI state as one immutable value. Every user action produces a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ptrgen.core.errors import validate_model
from ptrgen.core.run_options import DEFAULT_RUN_OPTIONS, SEARCH_SETTING_RANGES, RunOptions
from ptrgen.core.trace import ATTENTION
from ptrgen.data.examples import Example, get_default_example, is_example_of_other_family
from ptrgen.server.page_state import PageState
from ptrgen.viz.player.schema import RunName


@dataclass(frozen=True)
class ViewState:
    model: str
    text: str
    reference: str = ""
    reference_is_borrowed: bool = False  # it belongs to this text, so a new text clears it
    run: RunName = "free"
    step: int | None = None  # None until the user selects a step; `Screen.step` has the default
    map: str = ATTENTION
    options: RunOptions = DEFAULT_RUN_OPTIONS
    recording: int = 0  # the index, if the model's file holds several recordings
    page: PageState = field(default_factory=PageState)

    @classmethod
    def from_example(cls, example: Example, model: str) -> Self:
        return cls(model, example.text, example.reference, reference_is_borrowed=True)

    def with_text(self, text: str) -> Self:
        """Replace the text. Reset the step, run and what-ifs, and keep the search settings."""
        return replace(
            self,
            text=text,
            reference="" if self.reference_is_borrowed else self.reference,
            reference_is_borrowed=False,
            run="free",
            step=None,
            options=RunOptions(**self.options.model_dump(include=set(SEARCH_SETTING_RANGES))),
        )

    def with_pair(self, text: str, reference: str) -> Self:
        """Replace the text and reference with those of an example or a data set row."""
        updated = self.with_text(text)
        return replace(updated, reference=reference, reference_is_borrowed=bool(reference))

    def with_example(self, example: Example, model: str) -> Self:
        """Show `example` on `model`, and keep the search settings."""
        updated = replace(self.with_model(model), options=self.options)
        return updated.with_pair(example.text, example.reference)

    def with_reference(self, reference: str) -> Self:
        return replace(self, reference=reference, reference_is_borrowed=False)

    def with_derived_reference(self, reference: str) -> Self:
        """Set a reference that was made from this text's output, so a new text clears it."""
        return replace(self, reference=reference, reference_is_borrowed=True, step=None)

    def with_model(self, model: str) -> Self:
        if model == self.model:
            return self
        updated = replace(
            self,
            model=model,
            run="free",
            step=None,
            map=ATTENTION,
            options=DEFAULT_RUN_OPTIONS,
            recording=0,
        )
        return updated.with_page_state(checkpoint=None)

    def with_model_and_example(self, model: str) -> Self:
        """Switch to `model`. Replace a bundled example with one of its family; keep user text."""
        state = self.with_model(model).with_page_state(compare=None)
        if self.reference_is_borrowed and is_example_of_other_family(self.text, model):
            return state.with_example(get_default_example(model), model)
        return state

    def with_recording(self, index: int) -> Self:
        return replace(self, recording=index, step=None, options=DEFAULT_RUN_OPTIONS)

    def with_options(self, changes: Mapping[str, object] | None) -> Self:
        """Apply `changes` to the what-ifs and search settings. None resets all of them."""
        if changes is None:
            return replace(self, options=DEFAULT_RUN_OPTIONS)
        return replace(self, options=validate_model(RunOptions, {**dict(self.options), **changes}))

    def with_page_state(self, **changes: Any) -> Self:
        """Update fields of `page`. A value of None resets that field to its default."""
        fields = dict(self.page) | changes
        return replace(self, page=PageState(**{k: v for k, v in fields.items() if v is not None}))
