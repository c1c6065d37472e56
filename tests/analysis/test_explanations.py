import pytest

from ptrgen import plots
from ptrgen.analysis.explanations import (
    describe_changes,
    explain_alternative,
    explain_step,
    get_trace_notices,
)
from ptrgen.analysis.formatting import format_number
from tests.support import make_scripted_model, make_tiny_model, tokenize

P_VOCAB = {None: {"met": 0.4, "<eos>": 0.5, "<unk>": 0.1}}


@pytest.mark.parametrize(
    ("attention", "p_gen", "arguments", "expected"),
    [
        (
            [0.5, 0.2, 0.3],
            0.25,
            {},
            "Attention gives it 0.80. Multiplied by 1 − p_gen, that is 0.60",
        ),
        ([0.1, 0.8, 0.1], 0.5, {}, "collects from both: 0.20 generated + 0.40 copied"),
        ([0.1, 0.8, 0.1], 0.05, {}, "mostly copied"),
        ([0.5, 0.2, 0.3], 0.99, {}, "so the output ends"),
        ([0.5, 0.2, 0.3], 0.25, {"reference": "met"}, "gives it 0.25 and prefers “zorp”"),
        ([0.5, 0.2, 0.3], 0.25, {"reference": "quux"}, "can never write it: a miss"),
        ([0.5, 0.2, 0.3], 0.25, {"reference": "sat"}, "impossible"),
        ([0.5, 0.2, 0.3], 0.25, {"start": ["met"]}, "forced to write “met”"),
    ],
)
def test_explanation_matches_step_type(attention, p_gen, arguments, expected):
    trace = make_scripted_model(P_VOCAB, attention, p_gen).trace("zorp met zorp", **arguments)
    assert expected in explain_step(trace, 0)


def test_generated_token_explanation_includes_attention_peak():
    trace = make_scripted_model({None: {"met": 1.0}}, [0.2, 0.8], 0.9).trace("zorp Meeting")
    assert "Looking at “Meeting”, the generator gives it 1.00" in explain_step(trace, 0)


def test_miss_explanation_mentions_missing_pointer():
    assert "no pointer" in explain_step(make_tiny_model(pointer=False).trace("zorp", "zorp"), 0)


def test_all_unknown_notice_ignores_punctuation(headlines):
    assert "knows none" in get_trace_notices(headlines.trace("Zorp, blick quux."))[0]


def test_notices_report_unknown_input_and_cut_off_output():
    model = make_scripted_model({None: {"the": 1.0}})
    assert [text[:22] for text in get_trace_notices(model.trace("zorp blick zorp"))] == [
        "The model cannot read ",
        "The output is cut off:",
    ]
    assert get_trace_notices(model.trace("zorp met", reference="the")) == []


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Met", "ranks 2 here, with 0.25 against 0.60 for “zorp”: the generator gives it 0.4"),
        ("zorp", "first choice"),
        ("zorp ", "first choice"),  # mobile keyboards append a space
        ("cat", "the generator gives it 0 and it cannot be copied"),
        ("quux", "no step can ever write it"),
        ("the cat", "is 2 tokens"),
    ],
)
def test_alternative_explanation_gives_rejection_reason(word, expected):
    trace = make_scripted_model(P_VOCAB, [0.5, 0.2, 0.3], 0.25).trace("zorp met zorp", watch=[word])
    assert expected in explain_alternative(trace, 0, word, tokenize(word))


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(0, 2, "0"), (0.0134, 3, "0.0134"), (0.000774, 2, "0.00077"), (3.2e-9, 2, "3.2e-9"),
     (0.0996, 2, "0.10"), (4.314, 2, "4.31"), (1, 3, "1.000")],
)  # fmt: skip
def test_format_number_prints_zero_only_for_exact_zero(value, digits, text):
    assert format_number(value, digits) == text


@pytest.mark.parametrize(
    ("requested_size", "expected_size"), [(None, 6000), (100, 100), (50_000, 6000)]
)
def test_generator_size_is_capped_at_vocab_size(headlines, requested_size, expected_size):
    trace = headlines.trace("Dr. Chen announced the results.", vocab_size=requested_size)
    assert trace.generator_size == expected_size
    assert f">{expected_size:,} words<" in plots.network(trace).svg
    assert describe_changes(trace) == (
        [f"the vocabulary has {expected_size:,} entries"] if requested_size else []
    )
