import json
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from torch.nn.functional import pad

import ptrgen
from ptrgen import InputError, Trace
from ptrgen.api import Model
from ptrgen.checkpoints.importers.opennmt.beam import OpenNMTBeam
from ptrgen.inference.engine import Origin
from ptrgen.inference.incremental_decoder import StepTensors
from ptrgen.inference.top_k import select_top_k
from ptrgen.text.vocabulary import SpecialTokens, Vocabulary
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.objective import compute_batch_losses
from tests.support import OPENNMT, VOCAB_SIZE, make_pair, make_scripted_model, make_tiny_model

EXAMPLE_SCRIPT = {"p_vocab": {None: {"met": 0.4, "<eos>": 0.5, "<unk>": 0.1}}, "p_gen": 0.25}
# Greedy search selects "the", whose continuations have low probability. "cat" ranks second at step
# 0, but its continuation has probability 1.
BEAM_BEATS_GREEDY_P_VOCAB = {
    "<sos>": {"the": 0.5, "cat": 0.4, "on": 0.1},
    "the": {"mat": 0.4, "met": 0.35, "<eos>": 0.25},
    "cat": {"sat": 1.0},
    None: {"<eos>": 1.0},
}


def test_trace_matches_expected_values_for_all_token_kinds():
    model = make_scripted_model(**EXAMPLE_SCRIPT, attention=[0.5, 0.2, 0.3])
    trace = model.trace("zorp met zorp", reference="zorp met quux")
    assert trace.oov_words == ("zorp",)
    zorp, met, quux, stop = trace.steps
    assert (zorp.id, zorp.probability, zorp.copy_share) == approx((VOCAB_SIZE, 0.60, 1.0))
    assert (met.probability, met.copy_share, met.loss) == approx((0.25, 0.6, math.log(4)))
    assert (quux.token, quux.id, quux.probability) == ("quux", 1, approx(0.025))
    assert [step.kind for step in trace.steps] == ["source_only", "both", "neither", "vocab_only"]
    assert [step.miss for step in trace.steps] == [False, False, True, False]
    assert stop.token == "<eos>"
    assert trace.loss == approx(-math.log(0.6 * 0.25 * 0.025 * 0.125) / 4)
    assert trace.coverage[0] == (0, 0, 0)
    assert trace.coverage[2] == approx((1.0, 0.4, 0.6))


def test_evaluation_loss_excludes_padding():
    model = make_scripted_model({None: {"the": 0.5, "<eos>": 0.5}})
    assert model.evaluate([("cat", "the"), ("cat", "the the the the")]).loss == approx(math.log(2))


def test_copied_token_uses_spelling_of_most_attended_position():
    for attention, spelling in [([0.5, 0.2, 0.3], "Zorp"), ([0.3, 0.2, 0.5], "ZORP")]:
        model = make_scripted_model(**EXAMPLE_SCRIPT, attention=attention)
        step = model.trace("Zorp met ZORP").steps[0]
        assert (step.token, step.text) == ("zorp", spelling)
        assert model.decode(["Zorp met ZORP"])[0].split()[0] == spelling


def test_beam_trace_follows_best_hypothesis_that_initially_ranked_second():
    model = make_scripted_model(BEAM_BEATS_GREEDY_P_VOCAB)
    assert model.trace("zorp").text == "the mat"
    trace = model.trace("zorp", beam=2)
    assert [(step.token, step.rank) for step in trace.steps] == [
        ("cat", 2),
        ("sat", 1),
        ("<eos>", 1),
    ]
    assert [step.probability for step in trace.steps] == approx([0.4, 1, 1])
    assert [(node.text, node.parent, node.fate) for node in trace.beam_tree] == [
        ("the", None, "kept"),
        ("cat", None, "kept"),
        ("sat", 1, "kept"),
        ("mat", 0, "kept"),
        ("met", 0, "dropped"),
        ("<eos>", 2, "won"),
        ("<eos>", 3, "ended"),
    ]


def test_finished_hypotheses_are_ranked_by_mean_log_probability():
    script = {"<sos>": {"<eos>": 0.6, "cat": 0.4}, "cat": {"sat": 1.0}, None: {"<eos>": 1.0}}
    assert make_scripted_model(script).trace("zorp").text == ""
    assert make_scripted_model(script).trace("zorp", beam=2).text == "cat sat"


@pytest.mark.parametrize("beam", [1, 16])
def test_output_without_eos_is_cut_off_at_max_length(beam):
    trace = make_scripted_model({None: {"the": 0.9, "cat": 0.1}}).trace("zorp", beam=beam)
    assert trace.cut_off
    assert trace.text == "the the the the the the"


def test_zero_probability_target_has_null_loss():
    trace = make_scripted_model({None: {"<eos>": 1.0}}).trace("zorp", reference="zorp", p_gen=1)
    step = json.loads(trace.to_json())["steps"][0]
    assert (step["probability"], step["loss"], step["copy_share"]) == (0, None, None)
    assert trace.loss is None


def test_source_only_token_is_miss_without_pointer():
    trace = make_tiny_model(pointer=False).trace("zorp sat", reference="zorp sat")
    zorp, sat, _ = trace.steps
    assert (zorp.kind, zorp.miss, zorp.id, zorp.p_gen) == ("source_only", True, 1, None)
    assert (sat.copy_share, sat.probability) == (0, sat.p_vocab)


def test_trace_supports_custom_specials_source_vocabulary_and_copy_attention():
    specials = SpecialTokens(pad="<blank>", unk="<unk>", sos="<s>", eos="</s>")
    model = make_scripted_model(
        {"<s>": {"met": 1.0}, "<unk>": {"</s>": 1.0}},
        attention=[0.1, 0.9],
        copy_attention=[0.8, 0.2],
        p_gen=0.25,
        vocabulary=Vocabulary(["<unk>", "<blank>", "<s>", "</s>", "met"], specials),
        source_vocabulary=Vocabulary(["<unk>", "<blank>", "zorp"], specials),
    )
    zorp, stop = model.trace("zorp met", reference="zorp").steps
    assert model.engine.network.encoded == [[2, 0]]
    assert (zorp.id, zorp.probability, *zorp.attention) == approx((5, 0.6, 0.1, 0.9))
    assert zorp.copy_attention == approx((0.8, 0.2))
    assert (stop.token, stop.probability) == ("</s>", approx(0.25))


@given(st.floats(0.01, 0.99))
def test_candidates_contain_top_tokens_for_any_p_gen(headlines, p_gen):
    text = " ".join(f"Police in town{i} closed {i} roads after a storm," for i in range(8))
    step = headlines.trace(text, reference="police").steps[0]
    blended = sorted(step.candidates, key=lambda w: -p_gen * w.p_vocab - (1 - p_gen) * w.p_pointer)
    rerun = headlines.trace(text, reference="police", p_gen=p_gen).steps[0]
    best = [word for word in rerun.candidates if word.rank <= 5]
    assert [word.rank for word in best] == [1, 2, 3, 4, 5]
    assert [word.id for word in blended[:5]] == [word.id for word in best]


def test_trace_round_trips_through_json_and_converts_to_pandas(model):
    trace = model.trace("Zorp met the cat", reference="zorp sat")
    stored = json.loads(trace.to_json())
    assert (stored["format_version"], stored["vocab_size"]) == (2, VOCAB_SIZE)
    assert (stored["source"][0], stored["source_text"][0]) == ("zorp", "Zorp")
    fields = {"token", "id", "p_gen", "probability", "copy_share", "attention", "kind", "loss"}
    assert all(fields <= step.keys() for step in stored["steps"])
    assert Trace.from_json(trace.to_json()) == trace
    assert trace.to_pandas()["loss"].mean() == approx(trace.loss)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("{", "not a ptrgen trace"), ('{"format_version": 9}', "version 9")],
)
def test_from_json_rejects_invalid_input(text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Trace.from_json(text)


def test_source_at_token_limit_is_not_truncated(model):
    trace = model.trace("the " * 999 + "zorp")
    assert len(trace.steps[0].attention) == 1000
    assert trace.oov_words == ("zorp",)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"text": " \n\u200b"}, "text is empty"),
        ({"text": "a " * 1001}, "1,001 tokens; the limit is 1,000"),
        ({"reference": "a " * 201}, "201 tokens; the limit is 200"),
        ({"text": "a" * 100_001}, "100,001 characters; the limit is 100,000"),
        ({"reference": ""}, "reference is empty"),
        ({"beam": 17}, "is 17; it must be from 1 to 16"),
        ({"beam": 0}, "from 1 to 16"),
        ({"beam": 2, "reference": "cat"}, "takes no beam"),
        ({"bean": 2}, "bean"),
    ],
)
def test_trace_rejects_invalid_arguments(model, arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        model.trace(**{"text": "the cat"} | arguments)


def test_decode_preserves_blank_texts_and_reports_invalid_input(model):
    assert model.decode(["", "zorp sat", " "]) == ["", model.trace("zorp sat").text, ""]
    assert model.decode([]) == []
    with pytest.raises(InputError, match="Line 2: The text has 1,001"):
        model.decode(["cat", "a " * 1001])
    with pytest.raises(InputError, match="list of texts"):
        model.decode("the cat")


@pytest.mark.parametrize("arguments", [{}, {"beam": 2}, {"reference": "cat"}])
def test_trace_reports_non_finite_weights(arguments):
    model = make_tiny_model()
    with torch.no_grad():
        model.engine.network.model.bridge.weight.fill_(torch.nan)
    with pytest.raises(InputError, match="not all finite"):
        model.trace("the cat", **arguments)


def test_switch_push_equals_negative_gradient():
    model = make_tiny_model()
    network = model.engine.network.model
    text, reference = "zorp met the cat", "the zorp sat quux"
    batch = next(
        EncodedDataset([make_pair(text, reference)], model.engine.vocabulary).iter_sorted_batches(1)
    )
    gradients = [
        torch.autograd.grad(loss, network.switch.b, retain_graph=True)[0].item()
        for loss in compute_batch_losses(network, batch).target
    ]
    assert [-step.switch_push for step in model.trace(text, reference).steps] == approx(
        gradients, abs=1e-5
    )
    assert model.trace(text, reference, p_gen=0.5).steps[0].switch_push is None


@given(st.integers(1, 40), st.integers(5, 9000), st.integers(1, 16), st.integers(0, 99))
def test_blockwise_top_k_equals_full_top_k(row_count, vocab_size, count, seed):
    torch.manual_seed(seed)
    log_attention, terms = torch.randn(row_count, 20).log_softmax(1), torch.randn(row_count, 1)
    source_ids = torch.randint(vocab_size + 20, (row_count, 20))
    step = StepTensors(
        3 * torch.randn(row_count, vocab_size),
        log_attention,
        log_attention,
        terms,
        terms[:, 0],
        source_ids,
        features=terms[:, :0],
    )
    _, _, generated, copied, _ = step.compute_distributions(vocab_size + 20)
    probabilities, ids = select_top_k(step, vocab_size + 20, count)
    torch.testing.assert_close(probabilities, (generated + copied).topk(count).values)
    gathered = pad(generated + copied, (0, 128)).gather(1, ids)
    torch.testing.assert_close(probabilities, gathered)


def test_opennmt_models_use_opennmt_beam_rules():
    # "the <eos>" has the best mean log probability, but OpenNMT-py stops as soon as <eos> ranks
    # first.
    p_vocab = {"<sos>": {"<eos>": 0.5, "the": 0.4, "cat": 0.1}, None: {"<eos>": 1.0}}
    native_model = make_scripted_model(p_vocab)
    opennmt_model = Model(replace(native_model.engine, origin=Origin(create_beam=OpenNMTBeam)))
    assert [model.trace("sat", beam=2).text for model in (native_model, opennmt_model)] == [
        "the",
        "",
    ]
    assert ptrgen.load(OPENNMT).engine.origin.create_beam is OpenNMTBeam
