"""A newly trained model spaces and cases its output as its training targets do."""

import pytest

from ptrgen.api import Model
from ptrgen.training.model_factory import create_model
from ptrgen.training.options import TrainingOptions
from tests.support import make_pair, split

NAMES = ["Ana", "Bo", "Cy", "Di", "Ed", "Flo"]
CALLS = [
    (f"{verb} {name} {text}", f'send(contact="{name}", text="{text}")')
    for name in NAMES
    for verb, text in [("Text", "hi there"), ("please Text", "ok, Bob (dad)"), ("tell", "go")]
]


def force_output(pairs, source, output):
    options = TrainingOptions(embed_dim=4, hidden_dim=4, min_examples=1)
    model = Model(create_model([make_pair(*pair) for pair in pairs], options).build_engine("new"))
    return model.trace(source, start=[*split(output), "<eos>"], max_length=40).text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Now Text Zoë hello", 'send(contact="Zoë", text="hello")'),
        ("tell Zoë yes, Al (mum)", 'send(contact="Zoë", text="yes, Al (mum)")'),
    ],
)
def test_function_call_has_the_targets_spacing_and_argument_case(source, expected):
    assert force_output(CALLS, source, expected.lower()) == expected


@pytest.mark.parametrize(
    ("format_target", "expected"),
    [
        (lambda name: f"now {name} wins , at last !", "now Zoë wins , at last !"),
        (lambda name: f"now {name} wins, at last!".lower(), "now zoë wins, at last!"),
        (lambda name: f"now {name} wins, at last!".upper(), "NOW ZOË WINS, AT LAST!"),
        (lambda name: f"Now {name} Wins, At Last!", "Now Zoë Wins, At Last!"),
    ],
)
def test_output_follows_the_targets_style(format_target, expected):
    pairs = [(f"so {name} won, at last!", format_target(name)) for name in NAMES]
    assert force_output(pairs, "so Zoë won, at last!", "now zoë wins , at last !") == expected


def test_generated_word_keeps_its_spelling_when_copies_of_it_are_capitalised():
    titles = [(f"play Word of {name}", f'play(title="Word of {name}")') for name in NAMES]
    pairs = [*titles, ("define Zen", 'define(word="Zen")')]
    assert force_output(pairs, "define Tao", 'define(word="tao")') == 'define(word="Tao")'
