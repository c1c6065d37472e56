"""Evaluate a lesson card on a model: run it, substitute the facts and find the correct choice."""

import re
from collections.abc import Collection, Mapping, Sequence
from html import escape, unescape
from typing import NamedTuple

from markdown_it import MarkdownIt
from pydantic import InstanceOf, ValidationError

from ptrgen.core.errors import InputError, format_validation_error
from ptrgen.core.paths import UNNAMED_MODEL
from ptrgen.core.run_options import RunOptions
from ptrgen.core.trace import ATTENTION, Trace
from ptrgen.course import facts
from ptrgen.course.calculator_inputs import FIELDS_BY_VIEW, CalculatorInputs, FieldError
from ptrgen.course.expressions import FactResolver, evaluate_condition, substitute_facts
from ptrgen.course.parser import (
    CALCULATOR_SETTINGS,
    COMMON_SETTINGS,
    MODEL_SETTINGS,
    LessonCard,
    Line,
    format_unknown_name_error,
)
from ptrgen.course.payloads import CardText
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player.mathml import convert_to_mathml
from ptrgen.viz.player.panels import PANELS, REQUIRES_RECURRENT, REQUIRES_REFERENCE
from ptrgen.viz.player.payload import is_teacher_forced
from ptrgen.viz.player.schema import RunName
from ptrgen.viz.player.trace_set import TraceSet

# Maps each value of the `part` setting to its glossary key.
_GLOSSARY_KEY_BY_PART = {
    name: name
    for name in ("encoder", "attention", "coverage", "context", "generator", "pointer", "mixture")
} | {"decoder": "state", "switch": "p_gen", "induction_score": "induction_score"}
_FORMULA_PATTERN = re.compile(r"\$<code>(.*?)</code>\$")  # $`...`$, as on GitHub
_MARKDOWN = MarkdownIt("js-default").disable("image")  # no raw HTML, no external requests


class ModelDisplay(NamedTuple):
    """The view state and panel configuration of a card that runs a model."""

    state: ViewState
    compared_trace: Trace | None
    panels_before_answer: list[str]
    glossary_key: str  # the network diagram part whose equation is shown
    shows_control: bool  # whether the card's head ablation is displayed with its counterpart


class RenderedCard(CardText):
    view_names: list[str]
    display: InstanceOf[ModelDisplay] | CalculatorInputs


def render_card(card: LessonCard, models: Mapping[str, CachedModel]) -> RenderedCard:
    """Render `card`. Raises InputError if its `check` condition is false for its model."""
    show_setting = card.get_setting("show", "source, flow, output")
    view_names = _parse_view_names(show_setting, (*PANELS, *FIELDS_BY_VIEW))
    display: ModelDisplay | CalculatorInputs
    if FIELDS_BY_VIEW.keys() & view_names:
        display, resolve_fact = _prepare_calculator(card, show_setting)
        card_type, applicable_settings = "the calculator", CALCULATOR_SETTINGS
    else:
        display, resolve_fact = _prepare_model_display(card, models, show_setting)
        card_type, applicable_settings = "a model", MODEL_SETTINGS
    warnings = card.warnings + [
        line.format_message(f"{name} has no effect on a card that shows {card_type}.")
        for name, line in card.settings.items()
        if name in card.explicit_settings - applicable_settings - COMMON_SETTINGS
    ]
    try:
        with card.title.annotate_errors():
            title = substitute_facts(card.title.text, resolve_fact, str)
    except InputError as error:
        title, warnings = card.title.text, [*warnings, str(error)]

    if (check := card.settings.get("check")) and not _evaluate_condition_line(check, resolve_fact):
        raise check.make_error(f"The check condition is false for this model: {check.text}")
    correct_indices = [
        i
        for i, choice in enumerate(card.choices)
        if _evaluate_condition_line(choice.condition, resolve_fact)
    ]
    if card.question and len(correct_indices) != 1:
        raise card.question.make_error(
            f"Exactly one choice must be correct, but {len(correct_indices)} are."
        )

    def render(*lines: Line | None, inline: bool = False) -> str:
        return _render_html([line for line in lines if line], resolve_fact, inline)

    return RenderedCard(
        title=title,
        body=render(*card.body),
        question=render(card.question),
        choices=[render(choice.label, inline=True) for choice in card.choices],
        feedback=[render(choice.feedback, inline=True) for choice in card.choices],
        correct_index=correct_indices[0] if correct_indices else None,
        explanation=render(*card.explanation),
        invitation=render(card.settings.get("invitation")),
        speaker_notes=render(card.settings.get("speaker_notes")),
        view_names=view_names,
        display=display,
        warnings=warnings,
    )


def _validate_name(line: Line, category: str, valid_names: Collection[str]) -> str:
    """Return the text of `line`, which must be one of `valid_names`."""
    if line.text not in valid_names:
        raise line.make_error(format_unknown_name_error(category, line.text, valid_names))
    return line.text


def _get_keyword(card: LessonCard, setting_name: str, keywords: Collection[str]) -> str:
    """Return the setting's lowercase value, which must be in `keywords`, or "" if it is unset."""
    line = card.settings.get(setting_name)
    return _validate_name(line.with_text(line.text.lower()), setting_name, keywords) if line else ""


def _parse_view_names(line: Line, valid_names: Collection[str]) -> list[str]:
    names = re.findall(r"[^\s,;]+", line.text.lower())
    return [_validate_name(line.with_text(name), "view", valid_names) for name in names]


def _prepare_calculator(
    card: LessonCard, show_setting: Line
) -> tuple[CalculatorInputs, FactResolver]:
    from ptrgen.course.calculator import evaluate_calculator  # imports torch

    needs_source = _parse_view_names(show_setting, FIELDS_BY_VIEW) != ["hand_loss"]
    field_values = {"vocabulary": "", "text": "" if needs_source else "unused"} | {
        name: line.text for name, line in card.settings.items() if name in CALCULATOR_SETTINGS
    }
    inputs = CalculatorInputs(**field_values)
    try:
        return inputs, facts.make_calculator_resolver(evaluate_calculator(inputs))
    except FieldError as error:
        raise card.get_setting(error.field_name).make_error(str(error)) from None


def _prepare_model_display(
    card: LessonCard, models: Mapping[str, CachedModel], show_setting: Line
) -> tuple[ModelDisplay, FactResolver]:
    text, reference = card.get_setting("text"), card.get_setting("reference")
    model_id = _validate_name(card.get_setting("model", UNNAMED_MODEL), "model", models)
    model, recording = models[model_id], 0
    if any(model.select(i).variants for i in range(len(model.recordings))):
        recorded_texts = [trace.typed_text for trace in model.recordings]
        recording = recorded_texts.index(_validate_name(text, "recorded text", recorded_texts))
        model = model.select(recording)
    with text.annotate_errors():
        model.trace(text.text)
    what_if_setting = card.get_setting("what_if", "{}")
    with what_if_setting.annotate_errors():
        try:
            options = RunOptions.model_validate_json(what_if_setting.text)
        except ValidationError as error:
            raise InputError(f"Invalid what_if: {format_validation_error(error)}") from None
        runs = build_trace_set(model, text.text, reference.text, options)
    if runs.reference_error:
        raise reference.make_error(runs.reference_error)
    if compare_setting := card.settings.get("compare"):
        compared_model = models[_validate_name(compare_setting, "model", models)]
        runs = runs._replace(other=compared_model.trace(text.text))

    view_names = _parse_view_names(show_setting, PANELS)
    reference_views = [v for v in view_names if REQUIRES_REFERENCE in PANELS[v].requirements]
    if not runs.fed and (unavailable_views := [name for name in reference_views if name != "loss"]):
        raise show_setting.make_error(f"The view {unavailable_views[0]} needs a reference.")
    run_setting = card.get_setting("run", "fed" if is_teacher_forced(runs, view_names) else "free")
    if run_setting.text.lower() not in runs.to_dict():
        raise run_setting.make_error("run must be free, or fed if the card has a reference.")
    run: RunName = "fed" if run_setting.text.lower() == "fed" else "free"
    trace = runs.to_dict()[run]
    step, map_name = _resolve_step_index(card, trace), _resolve_map_name(card, runs, trace)
    part = _get_keyword(card, "part", _GLOSSARY_KEY_BY_PART)
    display = ModelDisplay(
        state=ViewState(
            model.id, text.text, reference.text, True, run, step, map_name, options, recording
        ),
        compared_trace=runs.other,
        panels_before_answer=_select_panels_before_answer(card, view_names, runs),
        glossary_key=_GLOSSARY_KEY_BY_PART.get(part, ""),
        shows_control=_get_keyword(card, "control", ("yes", "no")) == "yes",
    )
    loss_trace = runs.fed if reference_views and runs.fed else trace
    return display, facts.make_run_resolver(runs, trace, loss_trace, step, model, models)


def _resolve_map_name(card: LessonCard, runs: TraceSet, trace: Trace) -> str:
    setting = card.get_setting("map", ATTENTION)
    if setting.text == "top head" and trace.heads:
        return facts.find_top_head((runs.original or runs).free)
    with setting.annotate_errors():
        trace.map(setting.text)
    return setting.text


def _select_panels_before_answer(
    card: LessonCard, view_names: list[str], runs: TraceSet
) -> list[str]:
    default_panels = "source, flow, output" if "flow" in view_names else "source, output"
    if "ribbons" in view_names:
        default_panels = "ribbons"
    if "network" in view_names and REQUIRES_RECURRENT.is_met(runs):
        default_panels = "network, output"
    line = card.get_setting("before", default_panels)
    concealable_panels = [name for name, panel in PANELS.items() if panel.supports_reveal]
    names = [
        name for name in _parse_view_names(line, (*concealable_panels, "none")) if name != "none"
    ]
    if "network" in names and PANELS["network"].find_unmet_requirement(runs):
        raise line.make_error("This model has no view network.")
    return names


def _resolve_step_index(card: LessonCard, trace: Trace) -> int:
    if word := card.settings.get("word"):
        with word.annotate_errors():
            return facts.find_step(trace, word.text)
    step = card.get_setting("step", "1")
    if step.text not in map(str, range(1, len(trace.steps) + 1)):
        raise step.make_error(f"step must be from 1 to {len(trace.steps)} for this run.")
    return int(step.text) - 1


def _evaluate_condition_line(condition: Line, resolve_fact: FactResolver) -> bool:
    with condition.annotate_errors():
        return evaluate_condition(condition.text, resolve_fact)


def _render_html(lines: Sequence[Line], resolve_fact: FactResolver, inline: bool) -> str:
    """Render Markdown, then substitute the facts, so model output is never parsed as markup."""
    values: list[str] = []

    def make_placeholder(value: str) -> str:
        values.append(f'<b class="live"><bdi>{escape(value)}</bdi></b>')
        return "\ue000"

    def convert_formula(match: re.Match[str]) -> str:
        latex = unescape(match[1])
        # A formula that spans several lines is in none of `texts`, and is reported at the first.
        line_index = next((i for i, text in enumerate(texts) if latex in text), 0)
        with lines[line_index].annotate_errors():
            return convert_to_mathml(latex)

    texts: list[str] = []
    for line in lines:
        with line.annotate_errors():
            texts.append(
                substitute_facts(line.text.replace("\ue000", ""), resolve_fact, make_placeholder)
            )
    pending_values = iter(values)
    html = (_MARKDOWN.renderInline if inline else _MARKDOWN.render)("\n".join(texts))
    html = _FORMULA_PATTERN.sub(convert_formula, html)
    return re.sub("\ue000|%EE%80%80", lambda _: next(pending_values, ""), html)
