"""What each panel needs from a run. `frontend/src/panels/registry.ts` has their renderers.

Each panel declares its requirements. If one is unmet, the player shows its message instead of the
panel.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptrgen.analysis.sentences import is_article
from ptrgen.core.trace import OCCLUSION
from ptrgen.viz.player import panel_data
from ptrgen.viz.player.trace_set import TraceSet


class Requirement(NamedTuple):
    is_met: Callable[[TraceSet], bool]
    unmet_message: str = ""  # shown instead of the panel; if empty, the panel is omitted


REQUIRES_LIVE_MODEL = Requirement(lambda runs: runs.live)
REQUIRES_PROBABILITIES = Requirement(lambda runs: not runs.free.attention_only)
REQUIRES_POINTER = Requirement(
    lambda runs: runs.free.has_pointer,
    "This model has no pointer, so it has no switch: every word is generated.",
)
REQUIRES_POINTER_SILENT = Requirement(REQUIRES_POINTER.is_met)
REQUIRES_REFERENCE = Requirement(
    lambda runs: runs.fed is not None,
    "Type what the model should have written into the reference box to see what each word costs.",
)
REQUIRES_WHAT_IF = Requirement(lambda runs: runs.original is not None)
REQUIRES_MULTIPLE_MAPS = Requirement(lambda runs: len(runs.free.map_names) > 1)
REQUIRES_HEADS = Requirement(lambda runs: bool(runs.free.heads))
REQUIRES_RECURRENT = Requirement(
    lambda runs: not runs.free.heads,
    "The picture of the whole network is for recurrent models, and this is a Transformer.",
)
REQUIRES_RECURRENT_OR_POINTER = Requirement(lambda runs: not runs.free.is_plain_transformer)
REQUIRES_OCCLUSION = Requirement(lambda runs: runs.live or OCCLUSION in runs.free.map_names)
REQUIRES_SOURCE_PARTS = Requirement(lambda runs: bool(runs.free.source_parts))
REQUIRES_OTHER_MODEL = Requirement(lambda runs: runs.other is not None)
# A Transformer's mean attention says little about where a word came from.
REQUIRES_ARTICLE = Requirement(
    lambda runs: is_article(runs.free) and not runs.free.is_plain_transformer
)


class Panel(NamedTuple):
    description: str  # a noun phrase for the notice that lists unavailable panels
    requirements: tuple[Requirement, ...] = ()
    build_data: Callable[[TraceSet], object] | None = None  # builds its panel-specific payload data
    supports_reveal: bool = False  # can hide the next word until a prediction is made
    draws_map: bool = False  # displays the selected attention map
    teacher_forced: bool = False  # makes the whole player show the teacher-forced run

    def find_unmet_requirement(self, runs: TraceSet) -> Requirement | None:
        return next(
            (requirement for requirement in self.requirements if not requirement.is_met(runs)), None
        )


_FORMULAS_PANEL = Panel("the formulas", (REQUIRES_PROBABILITIES,))
_FORMULA_KEYS = ("attention", "generator", "p_gen", "mixture", "copy_share", "loss", "coverage")
_LOSS_REQUIREMENTS = (REQUIRES_PROBABILITIES, REQUIRES_REFERENCE)

PANELS = {
    "maps": Panel("the maps", (REQUIRES_MULTIPLE_MAPS,)),
    "source": Panel("the source", supports_reveal=True, draws_map=True),
    "source_to_hide": Panel("the source", draws_map=True),
    "source_to_forget": Panel("the source", draws_map=True),
    "flow": Panel("the two distributions", (REQUIRES_PROBABILITIES,), supports_reveal=True),
    "ribbons": Panel(
        "the two distributions",
        (REQUIRES_PROBABILITIES,),
        panel_data.build_captions,
        supports_reveal=True,
    ),
    "output": Panel("the output", supports_reveal=True),
    "gates": Panel("the switch at each step"),
    "origins": Panel(
        "where each sentence came from",
        (REQUIRES_ARTICLE,),
        panel_data.build_origins_data,
    ),
    "heatmap": Panel("the heatmap", (), panel_data.build_sentence_heatmap_data, draws_map=True),
    "focus": Panel("attention by word", draws_map=True),
    "heads": Panel("the heads", (REQUIRES_HEADS,), panel_data.build_heads_data),
    "dependence": Panel(
        "the lines that the output depends on",
        (REQUIRES_SOURCE_PARTS,),
        panel_data.build_dependence_data,
    ),
    "occlusion": Panel("occlusion", (REQUIRES_OCCLUSION,)),
    "network": Panel(
        "the network",
        (REQUIRES_PROBABILITIES, REQUIRES_RECURRENT),
        panel_data.build_network_data,
        supports_reveal=True,
    ),
    "versus": Panel("another model", (REQUIRES_OTHER_MODEL,), panel_data.build_versus_data),
    "coverage": Panel("coverage", (REQUIRES_RECURRENT_OR_POINTER,), panel_data.build_coverage_data),
    "vocabulary": Panel(
        "the ids",
        (REQUIRES_PROBABILITIES, REQUIRES_RECURRENT_OR_POINTER),
        panel_data.build_oov_data,
    ),
    "journey": Panel(
        "the ids",
        (REQUIRES_PROBABILITIES, REQUIRES_RECURRENT_OR_POINTER),
        panel_data.build_journey_data,
    ),
    "circuit": Panel(
        "the switch's terms",
        (REQUIRES_PROBABILITIES, REQUIRES_POINTER),
        panel_data.build_circuit_data,
    ),
    "drag": Panel("the mixture", (REQUIRES_PROBABILITIES, REQUIRES_POINTER_SILENT)),
    "loss": Panel("the loss", _LOSS_REQUIREMENTS),
    "costs": Panel(
        "each word's cost",
        _LOSS_REQUIREMENTS,
        panel_data.build_costs_data,
        teacher_forced=True,
    ),
    "totals": Panel("the loss by kind", _LOSS_REQUIREMENTS, panel_data.build_totals_data),
    "departure": Panel(
        "the free run",
        (REQUIRES_LIVE_MODEL, REQUIRES_REFERENCE),
        panel_data.build_departure_data,
    ),
    "changes": Panel("the what-ifs", (REQUIRES_WHAT_IF,), panel_data.build_changes_data),
    "why_not": Panel(
        "why another word lost",
        (REQUIRES_LIVE_MODEL,),
        panel_data.build_why_not_data,
    ),
    "beam": Panel("beam search", (REQUIRES_LIVE_MODEL,)),
    "shrink": Panel(
        "a smaller vocabulary",
        (REQUIRES_LIVE_MODEL,),
        panel_data.list_vocabulary_sizes,
    ),
    "formulas": _FORMULAS_PANEL,
    **{f"{key}_formula": _FORMULAS_PANEL for key in _FORMULA_KEYS},
}


class PanelLayout(NamedTuple):
    panels: list[str]  # in order, including those that show only their entry in `reasons`
    reasons: dict[str, str]
    unavailable: list[str]  # descriptions of the panels that a recording cannot show


def compute_layout(runs: TraceSet, requested: Sequence[str]) -> PanelLayout:
    layout = PanelLayout([], {}, [])
    if any(PANELS[name].draws_map for name in requested):
        requested = ["maps", *requested]
    for name in dict.fromkeys(requested):
        requirement = PANELS[name].find_unmet_requirement(runs)
        if requirement is None:
            layout.panels.append(name)
        elif not runs.live and requirement in (
            REQUIRES_LIVE_MODEL,
            REQUIRES_PROBABILITIES,
            REQUIRES_REFERENCE,
        ):
            if PANELS[name].description not in layout.unavailable:
                layout.unavailable.append(PANELS[name].description)
        elif requirement.unmet_message and requirement.unmet_message not in layout.reasons.values():
            layout.panels.append(name)
            layout.reasons[name] = requirement.unmet_message
    return layout
