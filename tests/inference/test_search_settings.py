import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ptrgen
from ptrgen import InputError
from ptrgen.analysis.explanations import explain_step, get_trace_notices
from ptrgen.analysis.repetition import extract_ngrams
from ptrgen.text.vocabulary import Vocabulary
from tests.support import WORDS, ScriptedNetwork, make_scripted_model

EARLY_EOS_P_VOCAB = {None: {"<eos>": 0.6, "cat": 0.3, "sat": 0.1}}


@pytest.mark.parametrize("beam", [1, 3])
def test_blocked_stop_token_keeps_its_probability(beam):
    trace = make_scripted_model(EARLY_EOS_P_VOCAB).trace("zorp", beam=beam, min_length=2)
    assert (trace.text, trace.search.min_length) == ("cat cat", 2)
    stop, cat = trace.steps[0].candidates[:2]
    assert (stop.token, stop.blocked, stop.probability) == ("<eos>", "min_length", approx(0.6))
    assert (cat.blocked, cat.probability, cat.rank) == (None, approx(0.3), 2)
    assert "blocked: the minimum length is 2" in explain_step(trace, 0)
    assert not any(word.blocked for word in trace.steps[2].candidates)


def test_repeated_ngram_is_blocked_and_next_best_token_is_selected():
    model = make_scripted_model({None: {"cat": 0.6, "sat": 0.3, "<eos>": 0.1}})
    trace = model.trace("zorp", no_repeat_ngram=2)
    assert trace.text == "cat cat sat cat"
    assert [(w.token, w.blocked) for w in trace.steps[-1].candidates[:3]] == [
        ("cat", "no_repeat_ngram"), ("sat", "no_repeat_ngram"), ("<eos>", None),
    ]  # fmt: skip


@given(st.integers(1, 4), st.integers(0, 5), st.integers(5, 9), st.integers(1, 3))
def test_output_satisfies_search_settings(any_model, beam, min_length, max_length, n):
    settings = {
        "beam": beam,
        "min_length": min_length,
        "max_length": max_length,
        "no_repeat_ngram": n,
    }
    trace = any_model.trace("zorp sat on the mat", **settings)
    output_ngrams = extract_ngrams([step.id for step in trace.words], n)
    assert min_length <= len(trace.words) <= max_length and len(set(output_ngrams)) == len(
        output_ngrams
    )
    assert any_model.decode(["the cat", "zorp sat on the mat"], **settings)[1] == trace.text


def test_dominant_copy_is_blocked_and_fully_blocked_step_is_reported():
    trace = make_scripted_model(EARLY_EOS_P_VOCAB).trace("zorp", p_gen=0, no_repeat_ngram=1)
    assert (trace.text, trace.cut_off) == ("zorp", True)
    assert "is blocked" in get_trace_notices(trace)[-1]
    with pytest.raises(InputError, match="no token to start with"):
        make_scripted_model({None: {"<eos>": 1}}).trace("zorp", min_length=1)


def test_truncation_precedes_length_check_and_emits_notice(model):
    text = "Zorp sat. " + "the " * 2000
    trace = model.trace(text, truncate=3)
    assert trace.steps == model.trace("Zorp sat.").steps
    assert (trace.typed_text, trace.unread_tokens, trace.source_spans[-1]) == (text, 2000, (8, 9))
    assert "read the first 3 of the text's 2,003 tokens" in get_trace_notices(trace)[0]
    with pytest.warns(UserWarning, match="1 of 2 texts: The model read only the first 3"):
        assert model.decode([text, "cat"], truncate=3)[0] == trace.text
    assert "first 3 tokens" in model.evaluate([(text, "zorp")], truncate=3).notices[0]


def test_default_search_settings_apply_unless_overridden(model):
    configured_model = ptrgen.Model(
        model.engine.with_search_settings(beam=3, min_length=4, truncate=2)
    )
    assert configured_model.trace("zorp sat on") == model.trace(
        "zorp sat on", beam=3, min_length=4, truncate=2
    )
    assert configured_model.trace("zorp sat on", None, 1, 0, truncate=0) == model.trace(
        "zorp sat on"
    )
    scored = configured_model.trace("zorp sat on", reference="zorp")
    assert (scored.beam, len(scored.source), len(scored.steps)) == (1, 2, 2)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"min_length": 9, "max_length": 3}, r"minimum length \(9\) is above the maximum"),
        ({"truncate": -1}, "from 0 to 1,000"),
        ({"no_repeat_ngram": 99}, "from 0 to 20"),
        ({"reference": "cat", "min_length": 3}, "A reference fixes every token"),
        ({"max_length": 1, "start": ["cat", "sat"]}, "the maximum length is 1"),
    ],
)
def test_trace_rejects_invalid_search_settings(model, settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        model.trace("zorp", **settings)


class NetworkWithHeadMaps(ScriptedNetwork):
    def step(self, *inputs):
        output, state = super().step(*inputs)
        return output._replace(maps={"head 1": (inputs[-1].cumsum(1) == 3).float()}), state


def test_wrapped_network_supports_source_markers_and_named_maps():
    network = NetworkWithHeadMaps(Vocabulary(WORDS), EARLY_EOS_P_VOCAB, None, 1.0, None)
    model = ptrgen.wrap(network, WORDS, source_markers=("<sos>", "<eos>"))
    network.copy_attention = [0.1, 0.2, 0.3, 0.4]
    trace = model.trace("zorp  sat")
    assert network.encoded == [[2, 1, 6, 3]]
    assert trace.source_spans == ((0, 0), (0, 4), (6, 9), (9, 9))
    assert trace.map_names == ["attention", "copy_attention", "head 1"]
    assert ptrgen.Trace.from_json(trace.to_json()).map("head 1") == [(0, 0, 1, 0)]
