import pytest

from ptrgen.analysis import challenges

TEXT = "Zyxtron will open a factory in Ljubljana, the company said."


@pytest.mark.parametrize(("hidden", "name"), [("zyxtron", "Zyxtron"), ("ljubljana", "Ljubljana")])
def test_lost_name_is_found_at_any_position(headlines, hidden, name):
    original = headlines.trace(TEXT)
    changed = headlines.trace(TEXT, hide=[original.source.index(hidden)])
    result = challenges.check_lost_name(changed, original)
    assert result.is_solved
    assert f"“{name}”" in result.message


def test_losing_a_common_word_does_not_count_as_a_name(headlines):
    original = headlines.trace(TEXT)
    changed = headlines.trace(TEXT, hide=[original.source.index("factory")])
    assert "factory" not in changed.text
    assert not challenges.check_lost_name(changed, original).is_solved


def test_lost_name_asks_for_a_text_with_a_name(headlines):
    result = challenges.check_lost_name(headlines.trace("The company will open a factory."), None)
    assert (result.is_solved, "has no name" in result.message) == (False, True)


def test_unk_and_words_of_original_output_are_not_invented(headlines):
    text = "Dr. Chen announced the results."
    changed = headlines.trace(text, p_gen=1)
    assert changed.text == "Dr. <unk> announces results"
    assert not challenges.check_invented_word(changed, headlines.trace(text)).is_solved


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("Zyxtron to open factory in Ljubljana", "own output"),
        ("Zyxtron to open quokka in Ljubljana", "cannot write"),
        ("Ljubljana said in to", "costs the most"),
    ],
)
def test_cheap_reference_says_why_it_is_rejected(headlines, reference, expected):
    traces = headlines.trace(TEXT), headlines.trace(TEXT, reference)
    result = challenges.check_cheap_reference(*traces)
    assert (result.is_solved, expected in result.message) == (False, True)
