"""The configuration of each page: its player panels and its query parameters."""

from typing import Literal, NamedTuple

# "stepped": each word is hidden, then revealed. "held": it stays hidden. None: always visible.
RevealMode = Literal["stepped", "held"] | None

CALCULATOR_FIELDS = ("vocabulary", "text", "attention", "p_gen", "p_vocab", "probabilities")


class PageConfig(NamedTuple):
    panels: tuple[str, ...] = ()
    state_fields: tuple[str, ...] = ()  # the fields of `PageState` that it displays
    shows_text: bool = True  # whether it displays the view's text and model
    reveal_mode: RevealMode = None
    transformer_panels: tuple[str, ...] = ()  # if set, replaces `panels` for a Transformer


_DATA_FIELDS = ("data", "columns", "sheet", "encoding", "target_list")
PAGES = {
    "start": PageConfig(
        ("versus", "changes", "ribbons"),
        transformer_panels=("source", "output", "changes", "dependence", "heads"),
    ),
    "network": PageConfig(
        ("network", "output", "changes"),
        transformer_panels=("network", "source", "flow", "output", "changes", "heads"),
    ),
    "step_through": PageConfig(
        ("source", "flow", "output", "changes", "dependence", "heads", "heatmap", "vocabulary",
         "loss", "why_not", "formulas", "beam"),
    ),
    "attention": PageConfig(
        ("source_to_hide", "output", "changes", "heads", "origins", "focus", "coverage",
         "occlusion"),
        transformer_panels=("heads", "source_to_hide", "output", "changes", "dependence", "focus",
                            "occlusion"),
    ),
    "switch": PageConfig(
        ("gates", "circuit", "drag", "changes"), ("survey",),
        transformer_panels=("gates", "circuit", "drag", "changes", "source", "dependence"),
    ),
    "vocabulary": PageConfig(
        ("journey", "source_to_forget", "output", "shrink", "changes"),
        ("second_text", "look_up", "in_pieces")
    ),
    "loss": PageConfig(("costs", "output", "changes", "totals", "departure")),
    "compare": PageConfig(
        state_fields=("compare", "findings", "compare_on", "compare_section", "finding", "example",
                      *_DATA_FIELDS)
    ),
    "checkpoints": PageConfig(
        ("output", "heatmap", "changes"), ("section", "checkpoint", *_DATA_FIELDS, "versus", "runs")
    ),
    "train": PageConfig(state_fields=("training", *_DATA_FIELDS, "runs"), shows_text=False),
    "lessons": PageConfig(state_fields=("lesson", "card", "card_view"), shows_text=False),
    "deck": PageConfig(state_fields=("lesson", "card", "card_view"), shows_text=False),
    "calculator": PageConfig(state_fields=("calculator",), shows_text=False),
    "projector": PageConfig(("source", "flow", "output", "changes"), reveal_mode="stepped"),
}  # fmt: skip
MENU = {
    "": ("start",),
    "Learn": ("lessons", "calculator"),
    "Explore": ("network", "step_through", "attention", "switch", "vocabulary", "loss", "compare"),
    "Teach": ("deck", "projector"),
    "Inspect a model": ("checkpoints", "train"),
}
