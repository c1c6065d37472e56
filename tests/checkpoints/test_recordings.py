import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ptrgen
from ptrgen import InputError, Trace
from ptrgen.checkpoints.loader import read_recordings
from ptrgen.viz.player.panels import PANELS
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.trace_set import TraceSet
from tests.support import ATTN_VIS


def load_json(tmp_path, content):
    (tmp_path / "any.name").write_text(json.dumps(content), encoding="utf-8-sig")
    return ptrgen.load(tmp_path / "any.name")


def test_attn_vis_loads_as_trace(tmp_path):
    trace = load_json(tmp_path, ATTN_VIS).recording
    assert (trace.source, trace.oov_words) == (("zorp", "met", "zorp"), ("zorp",))
    assert [(s.token, s.kind, s.p_gen) for s in trace.steps] == [
        ("zorp", "source_only", 0.1),
        ("meets", "vocab_only", 0.9),
        ("[UNK]", "neither", 0.7),
        ("[STOP]", "vocab_only", 0.99),
    ]
    assert (trace.text, trace.cut_off) == ("zorp meets [UNK]", False)
    assert trace.steps[1].coverage_loss == approx(0.4)
    assert (trace.unread_tokens, trace.notes) == (1, ("Reference: zorp meets quux",))
    assert json.loads(trace.to_json())["steps"][0]["probability"] is None
    assert Trace.from_json(trace.to_json()).to_json() == trace.to_json()


def test_attn_vis_accepts_padding_escapes_and_scalar_p_gens(tmp_path):
    fork = ATTN_VIS | {
        "article_lst": ["__&lt;b&gt;__", "met", "zorp"],
        "attn_dists": [[*row, 0, 0] for row in ATTN_VIS["attn_dists"]],
        "p_gens": [0, 0.9, 0.7, 0.99],
        "probs": [0.5] * 4,
    }
    trace = load_json(tmp_path, fork).recording
    assert (trace.source, trace.oov_words) == (("<b>", "met", "zorp"), ("<b>",))
    assert [step.p_gen for step in trace.steps] == [0, 0.9, 0.7, 0.99]
    assert trace.steps[0].attention == (0.5, 0.2, 0.3)


@pytest.mark.parametrize("layout", ["{}\n{}\n", "{}{}", "[\n{},\r\n{}]"])
def test_load_reads_multiple_recordings_from_one_file(tmp_path, layout):
    second = ATTN_VIS | {"decoded_lst": ["zorp", "met", "zorp"]}
    path = tmp_path / "runs.json"
    path.write_text(layout.format(json.dumps(ATTN_VIS), json.dumps(second, indent=1)))
    model = ptrgen.load(path)
    assert [(trace.model, trace.text) for trace in model.recordings] == [
        ("runs 1", "zorp meets [UNK]"),
        ("runs 2", "zorp met zorp"),
    ]
    assert (model.recording, model.recordings) == (model.recordings[0], read_recordings(path))


@pytest.mark.parametrize(
    ("second", "message"),
    [('{"article_lst": [', "After recording 1, the rest"), ("7", "recording 2 of .* neither")],
)
def test_error_identifies_invalid_recording(tmp_path, second, message):
    (tmp_path / "runs.json").write_text(f"{json.dumps(ATTN_VIS)}\n{second}")
    with pytest.raises(InputError, match=message):
        ptrgen.load(tmp_path / "runs.json")


def test_attn_vis_loads_without_p_gens_or_stop_step(tmp_path):
    content = {key: value for key, value in ATTN_VIS.items() if key != "p_gens"}
    trace = load_json(tmp_path, content | {"attn_dists": content["attn_dists"][:3]}).recording
    assert (trace.has_pointer, trace.cut_off, len(trace.words)) == (False, True, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoded_lst": []}, "0 decoded words, 4 rows"),
        ({"p_gens": [[0.5]]}, "1 values of p_gen"),
        ({"article_lst": ["a"]}, "do not match the length of article_lst"),
        ({"attn_dists": [[7]] * 4}, "attn_dists.0.0"),
    ],
)
def test_load_rejects_inconsistent_attn_vis(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_json(tmp_path, ATTN_VIS | change)


def test_saved_trace_round_trips_and_rejects_inference(tmp_path, model):
    trace = model.trace("zorp sat on the mat", beam=3)
    loaded = load_json(tmp_path, json.loads(trace.to_json()))
    assert loaded.recording == trace
    assert loaded.inspect().facts["Output"] == trace.text
    for call in (lambda: loaded.trace("cat"), lambda: loaded.decode(["cat"])):
        with pytest.raises(InputError, match="needs the model"):
            call()


@given(st.data(), st.sampled_from([None, -1, 10**6, "", [], {}, float("inf")]))
def test_corrupt_trace_renders_or_raises_input_error(model, data, value):
    content = json.loads(model.trace("zorp sat", reference="zorp quux").to_json())
    node = content
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = value
    try:
        trace = Trace.from_json(json.dumps(content))
    except InputError as error:
        assert "trace" in str(error)
    else:
        assert json.dumps(
            build_payload(TraceSet.from_recording(trace), list(PANELS)), allow_nan=False
        )
