"""Answer keys and card links that an earlier release stored must stay valid."""

import json
import shutil

import pytest

from ptrgen.course import progress
from ptrgen.course.card_renderer import render_card
from ptrgen.course.lesson_registry import CLASS_PLAN_ID, find_lesson_files, load_lesson
from ptrgen.course.outline import build_outline, load_chapters
from ptrgen.server import links
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import get_model_registry
from tests.support import CHECKPOINT_FIXTURES

STORED = json.loads((CHECKPOINT_FIXTURES.parent / "course" / "progress.json").read_text("utf-8"))


def test_stored_answer_keys_identify_same_cards():
    outline = build_outline(load_chapters(find_lesson_files(None)))
    keys = {chapter.id: chapter.question_keys for chapter in outline}
    expected = {id_: keys for id_, keys in STORED["question_keys"].items() if id_ != CLASS_PLAN_ID}
    assert {lesson_id: keys[lesson_id] for lesson_id in expected} == expected


def test_identical_custom_cards_get_distinct_keys(tmp_path):
    for name in ("a.md", "b.md"):
        shutil.copy(find_lesson_files(None)["loss"], tmp_path / name)
    outline = build_outline(load_chapters(find_lesson_files(tmp_path)))
    keys = [key for chapter in outline for key in chapter.question_keys if key]
    assert len(set(keys)) == len(keys)
    assert (
        next(c for c in outline if c.id == "loss").question_keys == STORED["question_keys"]["loss"]
    )


@pytest.mark.parametrize("link", STORED["links"], ids=lambda link: link["query"][:40])
def test_stored_card_link_restores_step_model_and_what_ifs(link):
    models, params = get_model_registry(ServerConfig()), links.parse_query(link["query"])
    cards = load_lesson(find_lesson_files(None)[params["lesson"]]).cards
    initial_state = render_card(cards[int(params["card"]) - 1], models).display.state
    state = progress.restore_card_view(links.decode_state(params, models)[0], initial_state)
    assert (state.model, state.step) == (link["model"], link["step"])
    assert state.options.model_dump(mode="json", exclude_defaults=True) == link["options"]
