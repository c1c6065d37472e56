"""The Lessons and Deck pages, which host the browser-side course runner."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import streamlit as st

from ptrgen.core.errors import InputError
from ptrgen.course import lesson_payload, progress
from ptrgen.course.calculator_inputs import CalculatorInputs
from ptrgen.course.card_renderer import ModelDisplay, RenderedCard, render_card
from ptrgen.course.lesson_registry import CLASS_PLAN_ID, find_lesson_files
from ptrgen.course.outline import Chapter, build_outline, load_chapters
from ptrgen.course.payloads import (
    AppCoursePayload,
    CalculatorPayload,
    CardPayload,
    CardPosition,
    CourseRequest,
    EndingCard,
    ErrorCard,
    ReaderReport,
    RunScene,
)
from ptrgen.data.examples import get_stage_models
from ptrgen.server.config import get_server_config
from ptrgen.server.screen import Screen
from ptrgen.server.view_state import ViewState
from ptrgen.ui import models, player, session, sharing
lazy from ptrgen.course.calculator_payload import build_calculator_payload  # imports torch


def render_course(is_deck: bool) -> None:
    chapters = load_chapters(find_lesson_files(get_server_config().lessons))
    _normalize_card_location(chapters, CLASS_PLAN_ID if is_deck else chapters[0].id)
    if not is_deck:
        with st.container(key="share-card", width="content"):
            sharing.render_share_menu(session.get_view, lambda: _build_shared_screen(chapters))
    with st.container(gap="xsmall"):  # outside the fragment, so its reruns keep the warnings
        session.render_warnings()
    _render_runner(chapters, is_deck)


def _normalize_card_location(chapters: Sequence[Chapter], default_lesson: str) -> None:
    """Reset the page state's `lesson` and `card`, with a warning, if they do not exist."""
    card_counts = {chapter.id: chapter.card_count for chapter in chapters}
    page_state = session.get_page_state()
    lesson, card = page_state.lesson or default_lesson, page_state.card or 0
    if lesson not in card_counts:
        session.queue_warning(f"There is no lesson {lesson[:60]!r} here.")
        lesson, card = default_lesson, 0
    if card >= card_counts[lesson]:
        session.queue_warning(f"This lesson has {card_counts[lesson]} cards, so here is its first.")
        card = 0
    session.set_page_state(lesson=lesson, card=card)


def _get_card_location(chapters: Sequence[Chapter]) -> tuple[int, int]:
    """Return the zero-based chapter index and card index of the view."""
    page_state = session.get_page_state()
    return [chapter.id for chapter in chapters].index(page_state.lesson or ""), page_state.card or 0


def _get_reader_report() -> ReaderReport | None:
    report = st.session_state.get("course", {}).get("reader")
    return ReaderReport.model_validate(report) if report else None


def _render_current_card(chapters: Sequence[Chapter]) -> RenderedCard | None:
    """Return None for the ending, and for an invalid card, whose payload reports the error."""
    chapter_index, card_index = _get_card_location(chapters)
    if cards := chapters[chapter_index].cards:
        with suppress(InputError):
            return render_card(cards[card_index], models.get_shared_models())
    return None


def _build_screen(card: RenderedCard) -> Screen:
    assert isinstance(card.display, ModelDisplay)
    initial_state = card.display.state
    stored_state = progress.restore_card_view(session.get_view(), initial_state)
    state = session.try_apply_options(
        replace(stored_state, options=initial_state.options), dict(stored_state.options)
    )
    return lesson_payload.build_card_screen(card, state, models.get_shared_models())


def _build_shared_screen(chapters: Sequence[Chapter]) -> Screen | None:
    card, reader = _render_current_card(chapters), _get_reader_report()
    if card and isinstance(card.display, ModelDisplay) and reader and reader.is_revealed:
        return _build_screen(card)
    return None


@st.fragment
def _render_runner(chapters: Sequence[Chapter], is_deck: bool) -> None:
    if page := st.session_state.pop("next_page", None):
        session.switch_page(page)
    locations = [(i, n) for i, chapter in enumerate(chapters) for n in range(chapter.card_count)]
    chapter_index, card_index = location = _get_card_location(chapters)
    reader = _get_reader_report()
    # Prefetch the next card once this one is rendered, so that Page Down does not wait for it.
    required_locations = locations[locations.index(location) :][: 2 if reader else 1]
    position = CardPosition(chapter=chapter_index, card=card_index, is_revealed=False, cursor=None)
    changed_scene = None
    if session.get_page_state().card_view and (card := _render_current_card(chapters)):
        position, changed_scene = _apply_reader_changes(card, position)
    payload = AppCoursePayload(
        outline=build_outline(chapters),
        is_deck=is_deck,
        position=position,
        cards={
            f"{i}-{n}": _build_card_payload(chapters[i], n)
            for i, n in required_locations
            if not reader or f"{i}-{n}" not in reader.loaded_cards
        },
        changed_scene=changed_scene,
    )
    with st.container(gap="xsmall"):  # keeps the runner's element index stable
        session.render_warnings()
    player.mount_entry_point(
        "mountCourse",
        "course",
        payload.model_dump(mode="json"),
        on_reader_change=lambda: _sync_reader_state(chapters, _get_reader_report()),
        on_request_change=lambda: _handle_request(chapters),
    )
    session.sync_url("course")


def _build_card_payload(chapter: Chapter, card_index: int) -> CardPayload:
    if chapter.role == "ending":
        return EndingCard()
    if chapter.error_message:
        return ErrorCard(message=chapter.error_message)
    try:
        card = render_card(chapter.cards[card_index], models.get_shared_models())
        return lesson_payload.build_card_payload(card, models.get_shared_models())
    except InputError as error:
        return ErrorCard(message=str(error))


def _apply_reader_changes(
    card: RenderedCard, position: CardPosition
) -> tuple[CardPosition, RunScene | CalculatorPayload | None]:
    """Return `position` with the stored changes to `card`, and its scene if they change that."""
    if isinstance(card.display, CalculatorInputs):
        inputs = card.display.apply_link_params(session.get_page_state().card_view)
        scene = build_calculator_payload(inputs, card.view_names)
        return position.model_copy(update={"is_revealed": inputs != card.display}), scene
    screen, initial_state = _build_screen(card), card.display.state
    if screen.state != initial_state:
        position = position.model_copy(update={"is_revealed": True, "cursor": screen.cursor})
    if (screen.state.model, screen.state.options) == (initial_state.model, initial_state.options):
        return position, None
    return position, lesson_payload.build_run_scene(card, screen)


def _sync_reader_state(chapters: Sequence[Chapter], reader: ReaderReport | None) -> None:
    """Update the view to the chapter, card and cursor that the browser reports."""
    if not reader or reader.chapter >= len(chapters):
        return
    chapter = chapters[reader.chapter]
    if (reader.chapter, reader.card) != _get_card_location(chapters) or not reader.is_revealed:
        card_index = min(reader.card, chapter.card_count - 1)
        session.set_view(progress.navigate_to_card(session.get_view(), chapter.id, card_index))
    if reader.is_revealed and reader.cursor and (card := _render_current_card(chapters)):
        _store_card_view(card, _build_screen(card).apply_cursor(dict(reader.cursor)))


def _handle_request(chapters: Sequence[Chapter]) -> None:
    if not st.session_state.course.request:
        return
    request = CourseRequest.model_validate(st.session_state.course.request)
    _sync_reader_state(chapters, request.reader)
    st.session_state.next_page = request.page
    if request.page not in (None, "step_through") or not (card := _render_current_card(chapters)):
        return
    if isinstance(card.display, CalculatorInputs):
        session.set_page_state(card_view=card.display.encode_edits(request.calculator_fields))
        return
    state = _build_screen(card).state
    if request.page:
        session.set_view(replace(state, page=session.get_page_state()))
        return
    if request.model and request.model in get_stage_models(state.model).values():
        state = replace(state, model=request.model)
    _store_card_view(card, session.try_apply_options(state, request.changes))


def _store_card_view(card: RenderedCard, state: ViewState) -> None:
    assert isinstance(card.display, ModelDisplay)
    session.set_view(progress.with_card_view(session.get_view(), card.display.state, state))
