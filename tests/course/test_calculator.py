import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from ptrgen import InputError
from ptrgen.course.calculator import evaluate_calculator
from ptrgen.course.calculator_inputs import DEFAULT_INPUTS, CalculatorInputs, parse_inputs
from ptrgen.course.calculator_payload import build_calculator_payload
from ptrgen.server.pages import CALCULATOR_FIELDS


def test_calculator_matches_hand_computed_values():
    text = "Dr. Chen said the discovery at Stanford university"
    ids = evaluate_calculator(CalculatorInputs(vocabulary="the said at university", text=text))
    assert (ids.vocab_size, ids.source_ids) == (8, [8, 9, 5, 4, 10, 6, 11, 7])
    result = evaluate_calculator(DEFAULT_INPUTS)
    met, zorp = result.words[6], result.words[8]
    assert (zorp.probability, zorp.copy_share, zorp.loss) == approx((0.6, 1, 0.5108), abs=1e-4)
    assert (met.probability, met.copy_share, result.mean_loss) == approx(
        (0.25, 0.6, 0.3635), abs=1e-4
    )


def test_calculator_accepts_commas_and_equals_signs_in_numbers():
    overrides = {"attention": "5, 2, 3", "p_gen": "0,25", "p_vocab": "met = .4"}
    assert evaluate_calculator(DEFAULT_INPUTS.model_copy(update=overrides)) == evaluate_calculator(
        DEFAULT_INPUTS
    )


@pytest.mark.parametrize(
    ("field_name", "text", "expected"),
    [
        ("probabilities", "0.1,0.3", [0.1, 0.3]),
        ("probabilities", "0,1 0,3", [0.1, 0.3]),
        ("probabilities", "0,1, 0,3;1", [0.1, 0.3, 1]),
        ("probabilities", "1,.5,", [1, 0.5]),
        ("attention", "1,3", [0.25, 0.75]),
        ("attention", "0,1 0,3", [0.25, 0.75]),
        ("attention", "0.1,0.3", [0.25, 0.75]),
        ("p_vocab", "a,0.25,b=0,75", [0, 0, 0, 0, 0.25, 0.75]),
    ],
)
def test_comma_is_separator_or_decimal_comma(field_name, text, expected):
    inputs = CalculatorInputs(vocabulary="a b", text="a b", **{field_name: text})
    assert getattr(parse_inputs(inputs), field_name) == approx(expected)


def test_switch_push_is_negative_gradient_of_loss():
    words = [word for word in evaluate_calculator(DEFAULT_INPUTS).words if word.probability]
    assert {word.kind for word in words} == {"both", "source only", "vocabulary only"}
    for word in words:
        logit = torch.tensor(0.25).logit().requires_grad_()
        probability = logit.sigmoid() * word.p_vocab + (-logit).sigmoid() * word.p_pointer
        (-probability.log()).backward()
        assert word.switch_push == approx(-logit.grad.item(), abs=1e-6)


def test_link_keys_cover_every_field():
    assert set(CALCULATOR_FIELDS) == set(CalculatorInputs.model_fields)


def test_oov_word_has_no_loss_when_p_gen_is_one():
    result = evaluate_calculator(
        DEFAULT_INPUTS.model_copy(update={"p_gen": "1", "probabilities": "0 1"})
    )
    assert (result.words[8].loss, result.mean_loss) == (None, float("inf"))


@given(st.floats(0, 1), st.floats(0, 1), st.lists(st.integers(1, 9), min_size=3, max_size=3))
def test_final_distribution_sums_to_one(p_gen, met_probability, weights):
    overrides = {
        "p_gen": f"{p_gen}",
        "p_vocab": f"met {met_probability}",
        "attention": " ".join(map(str, weights)),
    }
    assert sum(
        w.probability
        for w in evaluate_calculator(DEFAULT_INPUTS.model_copy(update=overrides)).words
    ) == approx(1)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("attention", "1 2", "2 weights for 3 source words"),
        ("attention", "0 0 0", "above 0"),
        ("attention", "1 nan 2", "'nan' is not a number"),
        ("p_gen", "1.5", "one number from 0 to 1"),
        ("p_vocab", "zorp 0.4", "cannot output 'zorp'"),
        ("p_vocab", "met 0.7 sat 0.7", "sum to 1.4"),
        ("vocabulary", "met met", "lists 'met' 2 times"),
        ("text", " ", "source is empty"),
        ("text", "a " * 61, "61 tokens; the limit is 60"),
    ],
)
def test_invalid_field_raises_descriptive_error(name, value, message):
    with pytest.raises(InputError, match=message):
        evaluate_calculator(DEFAULT_INPUTS.model_copy(update={name: value}))


def test_commas_separate_words_and_oov_words_encode_as_unk():
    result = evaluate_calculator(
        CalculatorInputs(vocabulary="the, said,met", text="zorp, met , 1,000")
    )
    assert [w.word for w in result.words[4:]] == ["the", "said", "met", "zorp", ",", "1,000"]
    assert (result.source_ids, result.encoder_ids) == ([7, 6, 8, 9], [1, 6, 1, 1])


def test_p_vocab_rejects_padding_token():
    with pytest.raises(InputError, match="never outputs <pad>"):
        evaluate_calculator(CalculatorInputs(vocabulary="a", text="a", p_vocab="<pad> 0.5"))


def test_zero_probability_target_makes_mean_loss_infinite():
    inputs = DEFAULT_INPUTS.apply_link_params({"hand_probabilities": "0.5 0"})
    (section,) = build_calculator_payload(inputs, ["hand_loss"]).sections
    assert section.table.title == "Mean loss: infinite"


def test_mixture_table_shows_gradient_of_each_word():
    (section,) = build_calculator_payload(DEFAULT_INPUTS, ["hand_mixture"]).sections
    column = section.table.columns.index("gradient")
    gradients = {row[0]: row[column] for row in section.table.rows}
    assert (gradients["met"], gradients["zorp"], gradients["sat"]) == ("−0.15", "0.25", "−0.75")
