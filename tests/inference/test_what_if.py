import pytest
from pytest import approx

from ptrgen import InputError
from tests.support import VOCAB_SIZE, make_scripted_model, make_tiny_model

TEXT = "zorp met zorp"
example_model = make_scripted_model(
    {None: {"met": 0.4, "<eos>": 0.1, "<unk>": 0.45, "sat": 0.05}}, [0.5, 0.2, 0.3], p_gen=0.25
)


def test_hide_renormalizes_attention():
    step = example_model.trace(TEXT, hide=[0]).steps[0]
    assert step.attention == approx((0, 0.4, 0.6))
    assert (step.token, step.probability) == ("zorp", approx(0.45))


def test_p_gen_one_outputs_unk_for_oov_tokens():
    trace = example_model.trace(TEXT, p_gen=1)
    assert (trace.steps[0].token, trace.steps[0].p_gen) == ("<unk>", 1)
    assert trace.steps[0].predicted_p_gen == approx(0.25)
    assert example_model.trace(TEXT, reference="zorp", p_gen=1).steps[0].loss is None


def test_p_gen_zero_only_copies_and_is_cut_off(model):
    trace = model.trace("the zorp sat", p_gen=0, beam=3)
    assert trace.cut_off
    assert {step.token for step in trace.steps} <= set(trace.source)


def test_p_gen_step_overrides_only_that_step():
    steps = example_model.trace(TEXT, p_gen=0.9, p_gen_step=1).steps
    assert [step.p_gen for step in steps[:3]] == approx([0.25, 0.9, 0.25])
    assert (steps[1].token, steps[1].probability) == ("<unk>", approx(0.405))


def test_hard_switch_rounds_p_gen(model):
    for step in model.trace("the zorp sat on blick", hard=True).steps:
        assert step.p_gen == round(step.predicted_p_gen)


def test_unknown_word_can_only_be_copied():
    trace = example_model.trace(TEXT, reference="met quux", unknown=["Met"])
    met, quux, _ = trace.steps
    assert trace.oov_words == ("zorp", "met")
    assert (met.id, met.kind, met.probability) == (VOCAB_SIZE + 1, "source_only", approx(0.15))
    assert quux.p_vocab == approx(0.85)  # includes the probability of "met"
    assert example_model.engine.network.encoded == [[1, 1, 1]]
    assert example_model.trace(TEXT).oov_words == ("zorp",)


def test_vocab_size_keeps_first_entries():
    trace = example_model.trace("the met sat", reference="cat", vocab_size=5)
    assert trace.oov_words == ("met", "sat")
    assert trace.steps[0].miss


def test_forced_prefix_matches_teacher_forcing(model):
    trace = model.trace("zorp sat on the mat", start=["cat", "Zorp"])
    assert [step.token for step in trace.steps[:2]] == ["cat", "zorp"]
    assert all(step.rank == 1 for step in trace.steps[2:])
    forced_trace = model.trace("zorp sat on the mat", reference=trace.text)
    assert [s.loss for s in trace.words] == approx([s.loss for s in forced_trace.words], abs=1e-5)
    assert model.trace("zorp sat", start=["cat", "<eos>"]).text == "cat"


def test_watched_word_is_candidate_at_every_step(headlines):
    trace = headlines.trace("Police closed the road.", watch=["Music", "quux"])
    for step in trace.steps:
        (music,) = (word for word in step.candidates if word.token == "music")
        assert music.rank > 5


@pytest.mark.parametrize(
    ("what_if", "expected_message"),
    [
        ({"hide": [0, 1, 2]}, "at least one word visible"),
        ({"hide": [3]}, "Cannot hide position 3"),
        ({"p_gen": 1.5}, "p_gen: .* less than or equal to 1"),
        ({"p_gen": float("nan")}, "p_gen"),
        ({"p_gen_step": 1}, "needs a value"),
        ({"start": ["quux"]}, "neither generate nor copy 'quux'"),
        ({"start": ["met"] * 7}, "has 7 tokens; the maximum length is 6"),
        ({"vocab_size": 2}, "vocab_size"),
    ],
)
def test_trace_rejects_invalid_what_if(what_if, expected_message):
    with pytest.raises(InputError, match=expected_message):
        example_model.trace(TEXT, **what_if)


def test_switch_override_is_rejected_without_pointer():
    with pytest.raises(InputError, match="no switch"):
        make_tiny_model(pointer=False).trace(TEXT, hard=True)


def test_p_gen_can_be_fixed_at_several_steps(model):
    trace = model.trace("zorp sat", "zorp sat on", p_gen=0.5, p_gen_at=[(0, 0.25), (2, 1)])
    assert [step.p_gen for step in trace.steps] == approx([0.25, 0.5, 1, 0.5])


def test_forced_token_outside_reduced_vocabulary_is_rejected(model):
    with pytest.raises(InputError, match="which the smaller vocabulary lacks"):
        model.trace("zorp sat", start=["mat"], vocab_size=6)


@pytest.mark.parametrize("keyword", ["unknown", "start", "watch"])
def test_token_length_limit_applies_to_what_ifs(model, keyword):
    with pytest.raises(InputError, match=r"1,?000"):
        model.trace("zorp", **{keyword: ["a" + "\u0301" * 99_998]})


def test_occlusion_equals_probability_drop_from_masking_word():
    model = make_scripted_model({None: {"met": 0.4, "<eos>": 0.6}}, [0.5, 0.2, 0.3], 0.25)
    trace = model.trace("zorp met zorp", "zorp met", occlusion=True)
    # The drop is that position's copy probability: 0.75 times its attention.
    assert [list(row) for row in trace.map("occlusion")] == [
        approx([0.375, 0, 0.225]),
        approx([0, 0.15, 0]),
        approx([0, 0, 0]),
    ]
    with pytest.raises(InputError, match="no heads"):
        model.trace("met", heads_off=[(0, 0)])
