import math
import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptrgen import InputError
from ptrgen.core.paths import APP_ROOT
from ptrgen.course import facts
from ptrgen.course.card_renderer import render_card
from ptrgen.course.lesson_registry import find_lesson_files, validate_lesson_directory
from ptrgen.course.parser import read_lesson
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.config import ServerConfig
from ptrgen.server.model_registry import get_model_registry
from ptrgen.viz.player.panels import PANELS
from tests.support import make_scripted_model, make_tiny_model

# The correct choice index of each card. Each card's explanation assumes that outcome.
CORRECT_INDICES = {
    "encoder-decoder": [0, 1, 2, 0, 1],
    "names": [2, 0, 1, 2],
    "mixture": [0, None, 2, 1],
    "ids": [0, 2, 0, 1],
    "by-hand": [2, 2, 1, 0],
    "switch": [0, 1, 0, 1],
    "loss": [0, 1, 2, 0],
    "repeating": [1, 2, 0],
    "today": [2, 1, 1],
    "tool-calls": [0, 2, 1, 1],
    "read-the-paper": [1, 0, 2, 2, 0],
    "how-transformers-copy": [2, 0, 1, 0, 2],
    "induction-heads": [1, 2, 0, 1],
    "retrieval": [1, 0, 1],
    "class-plan": [1, 0, 2, 1, 1, 0, 2, 0, 1, 0, 1, 2, 0],
}
FACT_HTML = '<b class="live"><bdi>{}</bdi></b>'
LESSON = """\
---
title: Worked
model: set
text: zorp met zorp
reference: zorp met
run: fed
---

## First
word: met
check: p_gen = 0.25 and kind(zorp) = "source only"

P is {{probability}}, and {{ word(zorp) }} has {{copy_share(zorp)}}.

? How much is copied?
- {{copy_share}} {{if copy_share > 50%}}
- Less {{if copy_share <= 0.5}}

Because <b>.
"""


def make_models(p_gen=0.25):
    model = make_scripted_model({None: {"met": 0.4, "<eos>": 0.6}}, [0.5, 0.2, 0.3], p_gen)
    return {"set": CachedModel("set", lambda: model)}


def render_lesson(tmp_path, text, models=None):
    (tmp_path / "own.md").write_bytes(text.encode())
    return [
        render_card(card, models or make_models())
        for card in read_lesson(tmp_path / "own.md").cards
    ]


@pytest.fixture(scope="module")
def bundled_cards():
    return {
        name: [
            render_card(card, get_model_registry(ServerConfig()))
            for card in read_lesson(path).cards
        ]
        for name, path in find_lesson_files(None).items()
    }


def test_bundled_cards_pass_checks_and_have_expected_answers(bundled_cards):
    assert {
        name: [card.correct_index for card in cards] for name, cards in bundled_cards.items()
    } == CORRECT_INDICES


def test_only_incorrect_choices_have_feedback(bundled_cards):
    for card in (card for cards in bundled_cards.values() for card in cards):
        assert [not feedback for feedback in card.feedback] == [
            i == card.correct_index for i in range(len(card.choices))
        ]


@pytest.mark.parametrize("heuristic", ["first", "second", "last", "longest", "shortest"])
def test_guessing_heuristics_score_near_chance(bundled_cards, heuristic):
    cards = [card for cards in bundled_cards.values() for card in cards if card.choices]
    hits = 0
    for card in cards:
        lengths = [len(unescape(re.sub("<.*?>", "", choice))) for choice in card.choices]
        select_length = {"longest": max, "shortest": min}.get(heuristic)
        fixed_index = {"first": 0, "second": 1, "last": len(lengths) - 1}.get(heuristic)
        guessed_indices = (
            [i for i, n in enumerate(lengths) if n == select_length(lengths)]
            if select_length
            else [fixed_index]
        )
        hits += (card.correct_index in guessed_indices) / len(guessed_indices)
    assert abs(hits - sum(1 / len(card.choices) for card in cards)) <= 0.1 * len(cards)


def test_card_renders_feedback_formulas_and_speaker_notes(tmp_path):
    lesson = LESSON.replace("<= 0.5}}", "<= 0.5}} It has {{copied}} of $`P(w)`$.").replace(
        "word: met", "word: met\nspeaker_notes: Say *{{word}}*."
    )
    (card,) = render_lesson(
        tmp_path, lesson + "It costs $4 or $`\\href{javascript:x}{y} \\text{<img>}`$."
    )
    assert re.sub("<.*?>", "", card.feedback[1]) == "It has 0.15 of P(w)."
    assert "<math>" in card.feedback[1] and "<bdi>met</bdi></b></em>" in card.speaker_notes
    assert "$4 or <math>" in card.explanation
    assert "javascript" not in card.explanation and "<img" not in card.explanation


def test_card_facts_are_substituted_from_model(tmp_path):
    (card,) = render_lesson(tmp_path, LESSON)
    assert re.findall("<bdi>(.*?)</bdi>", card.body) == ["0.25", "zorp", "100%"]
    assert (card.choices, card.correct_index, card.display.state.step) == (
        [FACT_HTML.format("60%"), "Less"],
        0,
        1,
    )
    assert card.explanation == "<p>Because &lt;b&gt;.</p>\n"


def test_different_model_changes_answer_or_fails_check(tmp_path):
    assert (
        render_lesson(tmp_path, LESSON.replace("p_gen = 0.25 and ", ""), make_models(0.9))[
            0
        ].correct_index
        == 1
    )
    with pytest.raises(InputError, match=r"own\.md, line 11: The check condition is false"):
        render_lesson(tmp_path, LESSON, make_models(0.9))


def test_model_output_is_html_escaped(tmp_path):
    lesson = LESSON.replace("zorp", "<").replace("{{copy_share}}", "{{word(<)}}")
    (card,) = render_lesson(tmp_path, lesson)
    assert ("<bdi>&lt;</bdi>" in card.body, card.choices[0]) == (True, FACT_HTML.format("&lt;"))


@pytest.mark.parametrize(
    "lesson_text",
    [
        "\ufeff" + LESSON.replace("\n", "\r\n"),
        "\n\n" + LESSON.replace("\n", "  \n"),
        LESSON.replace("title:", "Title :").replace("word:", "\nWord:").replace("\n- ", "\n* "),
        LESSON.replace("copied?\n", "copied?\n\n").replace('"source only"', "“source only”"),
        LESSON.replace("\n- Less", "\n\n- Less").replace("run: fed", "run: Fed"),
    ],
)
def test_parser_accepts_formatting_variations(tmp_path, lesson_text):
    assert render_lesson(tmp_path, lesson_text) == render_lesson(tmp_path, LESSON)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("---\ntitle", "title", "line 1: A lesson starts with a header"),
        ("title: Worked\n", "", "line 1: The header needs a title"),
        ("title: Worked", "format: 2", "line 2: This ptrgen reads lessons of format 1"),
        ("model:", "modle:", "line 3: There is no setting 'modle'. Did you mean model?"),
        ("model: set", "model: ../x", "line 3: There is no model '../x'"),
        ("text: zorp met zorp", "text: " + "a " * 1001, "line 4: The text has 1,001 tokens"),
        ("## First", "# First", "line 9: Each card starts with a heading"),
        ("word: met", "word: cat", "line 10: No step has the word 'cat'"),
        ("word: met", "step: 9", "line 10: step must be from 1 to 3"),
        ("word: met", "show: sorce", "line 10: There is no view 'sorce'. Did you mean source?"),
        ("word: met", 'what_if: {"p_gen": 2}', "line 10: Invalid what_if: p_gen"),
        ("word: met", "word: met\nword: met", "line 11: word is already set on line 10"),
        ("{{probability}}", "{{probabilty}}", "line 13: There is no fact .* probability"),
        (
            "{{probability}}",
            "{{other.output}}",
            "line 13: Facts of the run 'other' require the setting compare",
        ),
        ("{{probability}}", "{{__import__('os').getcwd()}}", "line 13: .* not the name of a fact"),
        ("{{probability}}", "{{probability", "line 13: A {{ has no closing }}"),
        ("<= 0.5", "<= 0.9", "line 15: Exactly one choice must be correct, but 2 are"),
        ("Because <b>.", "Because.\n\n$`a`$\n$`x^2^3`$", "line 22: The formula .x.2.3."),
        ("word: met", "show: hand_ids\nvocabulary: a a", "line 11: vocabulary: .* 'a' 2 times"),
        ("word: met", "show: hand_ids\ntext: " + "a " * 61, "line 11: text: .* 61 tokens"),
        ("<= 0.5", "<= word", "line 17: Cannot compare"),
        ("<= 0.5", "is small", "line 17: Expected a comparison"),
        (" {{if copy_share <= 0.5}}", "", "line 17: End each choice with its condition"),
    ],
    ids=lambda value: value[:20],
)
def test_lesson_error_reports_file_and_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"^own\.md, {message}"):
        render_lesson(tmp_path, LESSON.replace(old, new))


@given(st.integers(0, len(LESSON)), st.integers(0, 30), st.text('{}():"?-#.=<\n 0a', max_size=4))
def test_corrupted_lesson_renders_or_reports_line(tmp_path_factory, index, deleted_count, inserted):
    corrupted, models = (
        LESSON[:index] + inserted + LESSON[index + deleted_count :],
        {"set": CachedModel("set", make_tiny_model)},
    )
    try:
        cards = render_lesson(
            tmp_path_factory.getbasetemp(), re.sub("check:.*", "", corrupted), models
        )
    except InputError as error:
        assert re.match(r"own\.md, line \d+: ", str(error))
    else:
        assert not any("{{" in card.body + card.explanation for card in cards)


def test_custom_lesson_directory_is_validated_filtered_and_sorted(tmp_path):
    with pytest.raises(InputError, match="not a directory that contains lesson files"):
        validate_lesson_directory(tmp_path, make_models())
    for name in ("10-loss.md", "2 mine.MD", "README.md", ".hidden.md"):
        (tmp_path / name).write_text(LESSON if name[0].isdigit() else "no lesson")
    validate_lesson_directory(tmp_path, make_models())
    assert list(find_lesson_files(tmp_path))[len(CORRECT_INDICES) - 1 :] == [
        "mine",
        "loss-2",
        "class-plan",
    ]


def test_docs_list_every_fact_and_view_and_example_renders(tmp_path):
    manual = (APP_ROOT / "docs" / "lessons.md").read_text(encoding="utf-8")
    tables = [table for name, table in vars(facts).items() if name.endswith("_FACTS")]
    names = {
        *PANELS,
        "hand_ids",
        "hand_mixture",
        "hand_loss",
        *(name for table in tables for name in table),
    }
    assert names - set(re.findall(r"`(?:survey\.|score\.)?(\w+)`", manual)) == set()
    example = re.search(r"```markdown\n(.*?)```", manual, re.DOTALL)[1]
    assert (
        render_lesson(tmp_path, example, get_model_registry(ServerConfig()))[0].correct_index == 0
    )


def test_unused_setting_warns_without_failing(tmp_path):
    (card,) = render_lesson(tmp_path, LESSON.replace("word: met", "word: met\np_gen: 1"))
    assert card.warnings == ["own.md, line 11: p_gen has no effect on a card that shows a model."]
    assert validate_lesson_directory(tmp_path, make_models()) == card.warnings


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("{{probability}}", "{probability}}", "line 13: A brace"),
        ("Because <b>.", "$`P_\\text{vocab(w)`$", "line 19: A brace"),
        ("Because <b>.", "Because.\nspeaker_notes: Ask.", "line 20: The setting speaker_notes"),
        ("word: met\n", "word: met\n\nshow: loss\n", "line 12: The setting show"),
        ("Because <b>.", "`{` and $`\\{a`$\nText: b\n```\nshow: {\n```", None),
    ],
)
def test_unmatched_brace_and_misplaced_setting_warn(tmp_path, old, new, warning):
    lesson = re.sub("check:.*", "", LESSON).replace(old, new)
    (card,) = render_lesson(tmp_path, lesson)
    assert [text.startswith(f"own.md, {warning}") for text in card.warnings] == [True] * bool(
        warning
    )


def test_indented_line_continues_setting(tmp_path):
    (tmp_path / "own.md").write_text(LESSON.replace("met zorp\nref", "met\n  Note: zorp\n  ref"))
    (card,) = read_lesson(tmp_path / "own.md").cards
    assert card.settings["text"].text == "zorp met\nNote: zorp"
    assert card.settings["reference"].text == "zorp met"


def test_title_mean_loss_uses_trace_of_loss_panel(tmp_path):
    lesson = "---\ntitle: A\nmodel: set\ntext: zorp met zorp\nreference: met\n---\n"
    (card,) = render_lesson(tmp_path, lesson + "## It is {{mean_loss}}\nshow: loss\n")
    assert card.title == f"It is {-math.log(0.25 * 0.15) / 2:.2f}"


def test_loss_only_calculator_card_needs_no_source(tmp_path):
    lesson = "---\ntitle: A\n---\n## B\nshow: hand_loss\nprobabilities: 1e-15\n\n{{mean_loss}}\n"
    assert "34.54" in render_lesson(tmp_path, lesson)[0].body
