import argparse
import importlib.util
import json
import pickle
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from pytest import approx

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.importers.torch_reader import open_torch_file
from ptrgen.core.paths import APP_ROOT
from ptrgen.inference.fast import operators
from ptrgen.text.pretokenized import PretokenizedTokenizer
from ptrgen.text.tokenizer import WhitespaceTokenizer
from tests.support import ATULKUM, CHECKPOINT_FIXTURES, OPENNMT, replace_tokenizer

STEP_FIXTURES = sorted(
    [*CHECKPOINT_FIXTURES.glob("opennmt_*"), *CHECKPOINT_FIXTURES.glob("atulkum_*cov")]
)
each_fixture = pytest.mark.parametrize("directory", STEP_FIXTURES, ids=lambda path: path.name)
SEE = CHECKPOINT_FIXTURES / "see_cov"
TRANSFORMER = CHECKPOINT_FIXTURES / "opennmt_transformer" / "model_step_120.pt"
BPE = CHECKPOINT_FIXTURES / "opennmt_bpe" / "model_step_120.pt"
GRU = CHECKPOINT_FIXTURES / "opennmt_gru_moved_unk"


def read_torch_file(path):
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(path)


def get_text(example):
    return example.get("text") or " ".join(example["source"])


def load_fixture(directory):
    expected = json.loads((directory / "expected.json").read_text())
    model = ptrgen.load(directory / expected["checkpoint"], "cpu")
    if isinstance(model.engine.tokenizer, PretokenizedTokenizer):
        # The fixtures' texts were not preprocessed.
        model = replace_tokenizer(model, WhitespaceTokenizer(keep_case=True))
    return model, expected["examples"]


def save_modified_copy(tmp_path, original, change):
    content = read_torch_file(original)
    change(content)
    torch.save(content, tmp_path / "changed")
    return tmp_path / "changed"


@each_fixture
def test_every_step_matches_reference_implementation(directory):
    model, examples = load_fixture(directory)
    for example in examples:
        trace = model.trace(get_text(example), max_length=len(example["steps"]))
        assert list(trace.source) == example["source"]
        for step, expected in zip(trace.steps, example["steps"], strict=True):
            assert step.token == expected["token"]
            assert (step.p_gen, step.probability) == approx(
                (expected["p_gen"], expected["prob"]), abs=1e-5
            )
            assert step.attention == approx(expected["attention"], abs=1e-5)
            copy_attention = expected.get("copy_attention", expected["attention"])
            assert (step.copy_attention or step.attention) == approx(copy_attention, abs=1e-5)
            assert step.other_maps == {
                f"layer {layer}, head {head}": approx(weights, abs=1e-5)
                for layer, heads in enumerate(expected.get("heads", []), 1)
                for head, weights in enumerate(heads, 1)
            }


@pytest.mark.parametrize(
    "directory", sorted(CHECKPOINT_FIXTURES.glob("opennmt_[012]_*")), ids=lambda p: p.name
)
def test_program_search_matches_opennmt_translate(directory):
    model, examples = load_fixture(directory)
    outputs = model.decode(
        map(get_text, examples), **model.engine.origin.program_search.model_dump()
    )
    assert outputs == [example["with_its_own_search"] for example in examples]
    assert (model.card.step, model.search.beam) == (120, 1)


@each_fixture
def test_imported_models_support_search_scoring_and_what_ifs(directory):
    model, examples = load_fixture(directory)
    texts = list(map(get_text, examples))
    for beam in (1, 3):
        unbatched_outputs = [model.trace(text, beam=beam, max_length=12).text for text in texts]
        assert model.decode(texts, beam, max_length=12) == unbatched_outputs
    decoded = model.trace(texts[0], beam=3, max_length=12)
    teacher_forced = model.trace(texts[0], reference=decoded.text)
    if [s.token for s in teacher_forced.words] == [s.token for s in decoded.words]:
        assert [s.loss for s in teacher_forced.words] == approx(
            [s.loss for s in decoded.words], abs=1e-5
        )
    else:  # a model may generate a segmentation that differs from its tokenizer's
        assert (teacher_forced.tokenizer in ("sentencepiece", "bpe"), teacher_forced.text) == (
            True,
            decoded.text,
        )
    for step in model.trace(texts[0], hide=[0], p_gen=0.5, max_length=12).steps:
        assert (step.attention[0], (step.copy_attention or [0])[0], step.p_gen) == (0, 0, 0.5)


def test_pretokenized_text_is_split_on_spaces_only():
    trace = ptrgen.load(OPENNMT).trace("the mayor, the  mayor\t.")
    assert trace.source == ("the", "mayor,", "the", "mayor", ".")
    assert (trace.oov_words, trace.notes) == (("mayor,",), ())


def test_special_tokens_are_found_by_name(tmp_path):
    engine = ptrgen.load(GRU).engine
    assert engine.vocabulary.words[engine.vocabulary.unk] == "<unk>"
    assert 0 not in (engine.vocabulary.unk, engine.codec.source_vocabulary.unk)
    path = save_modified_copy(
        tmp_path, OPENNMT, lambda c: c["vocab"]["tgt"].__setitem__(3, "<end>")
    )
    with pytest.raises(InputError, match=r"other default_specials.*lacks </s>"):
        ptrgen.load(path)


def test_inspect_reports_architecture_step_and_coverage():
    facts = ptrgen.load(OPENNMT).inspect().facts
    assert (facts["Kind"], facts["Training step"], facts["Coverage"]) == (
        "OpenNMT-py model",
        "900",
        "no",
    )
    inspection = ptrgen.load(ATULKUM.parent).inspect()
    assert (inspection.facts["Training step"], inspection.facts["Coverage"]) == ("450", "yes")
    assert inspection.parameters["switch"] == 4 * 24 + 16 + 1


@pytest.mark.parametrize(
    ("original", "option", "value", "message"),
    [
        (OPENNMT, "rnn_type", "SRU", "rnn_type='SRU'"),
        (OPENNMT, "encoder_type", "transformer", "encoder_type='transformer'"),
        (OPENNMT, "decoder_type", "cnn", "decoder_type='cnn'"),
        (OPENNMT, "copy_attn", False, "copy_attn=False"),
        (OPENNMT, "global_attention_function", "sparsemax", "function='sparsemax'"),
        (OPENNMT, "context_gate", "both", "context_gate='both'"),
        (OPENNMT, "position_encoding", True, "position_encoding=True"),
        (OPENNMT, "n_src_feats", 1, "n_src_feats=1"),
        (OPENNMT, "enc_layers", 2, "enc_layers=2"),
        (OPENNMT, "lora_layers", ["w_1"], "lora_layers='w_1'"),
        (OPENNMT, "_all_transform", {"onmt_tokenize"}, "the transform onmt_tokenize"),
        (TRANSFORMER, "max_relative_positions", 20, "max_relative_positions=20"),
        (BPE, "src_vocab_threshold", 50, "src_vocab_threshold=50"),
        (TRANSFORMER, "layer_norm", "rms", "layer_norm='rms'"),
        (TRANSFORMER, "self_attn_type", "average", "self_attn_type='average'"),
    ],
)
def test_load_rejects_unsupported_option_by_name(tmp_path, original, option, value, message):
    path = save_modified_copy(
        tmp_path, original, lambda content: setattr(content["opt"], option, value)
    )
    with pytest.raises(InputError, match=f"{message}.*adapter.py:build"):
        ptrgen.load(path)


@pytest.mark.parametrize(
    ("original", "option", "value", "message"),
    [
        (OPENNMT, "tgt_word_vec_size", 10**9, "tgt_word_vec_size"),
        (OPENNMT, "tgt_word_vec_size", 60_000, "does not match its settings"),
        (TRANSFORMER, "heads", 5, "heads must divide"),
    ],
)
def test_load_rejects_option_inconsistent_with_weights(tmp_path, original, option, value, message):
    path = save_modified_copy(
        tmp_path, original, lambda content: setattr(content["opt"], option, value)
    )
    with pytest.raises(InputError, match=message):
        ptrgen.load(path)


def test_vocab_argument_is_truncated_to_checkpoint_size(tmp_path):
    checkpoint, words = Path(shutil.copy(ATULKUM, tmp_path)), ATULKUM.with_name("vocab").read_text()
    with pytest.raises(InputError, match="needs its vocabulary file"):
        ptrgen.load(checkpoint)
    (tmp_path / "long").write_bytes(f"\n. . . 7\n{words}extra 1\n".replace("\n", "\r\n").encode())
    text = "zorblat said on monday"
    assert ptrgen.load(checkpoint, vocab=tmp_path / "long").trace(text) == ptrgen.load(
        ATULKUM
    ).trace(text)
    (tmp_path / "vocab").write_text("the 5\n")
    with pytest.raises(InputError, match="has 5 entries, but the checkpoint has 200"):
        ptrgen.load(checkpoint)


def test_legacy_torch_format_without_pointer_loads(tmp_path):
    content = read_torch_file(ATULKUM)
    for name in ("weight", "bias"):
        del content["decoder_state_dict"][f"p_gen_linear.{name}"]
    torch.save(content, tmp_path / "old", _use_new_zipfile_serialization=False)
    step = (
        ptrgen.load(tmp_path / "old", vocab=ATULKUM.with_name("vocab")).trace("the mayor").steps[0]
    )
    assert (step.p_gen, step.switch_terms, step.copied) == (None, {}, 0)


class TouchOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("save", [torch.save, lambda o, p: p.write_bytes(pickle.dumps(o, 2))])
def test_load_never_executes_pickled_code(tmp_path, save):
    save({"opt": TouchOnUnpickle(tmp_path / "ran")}, tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"no OpenNMT-py options|not a PyTorch checkpoint"):
        ptrgen.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_load_never_imports_pickled_classes(monkeypatch):
    for name in ("onmt", "torchtext"):
        monkeypatch.setitem(sys.modules, name, None)  # makes importing either fail
    assert (
        "mill" in ptrgen.load(CHECKPOINT_FIXTURES / "opennmt_2_brnn").engine.codec.source_vocabulary
    )


def test_checksum_error_names_corrupt_tensor(tmp_path):
    content, weights = OPENNMT.read_bytes(), read_torch_file(OPENNMT)["model"]
    start = content.index(weights["decoder.attn.linear_out.weight"].numpy().tobytes()) + 100
    (tmp_path / "model.pt").write_bytes(content[:start] + bytes(64) + content[start + 64 :])
    with pytest.raises(InputError, match=r"decoder\.attn\.linear_out\.weight .* checksum"):
        ptrgen.load(tmp_path / "model.pt")


@pytest.mark.parametrize("protocol", [2, 4])
def test_reader_supports_half_precision_parameters_and_storage_views(tmp_path, protocol):
    flat = torch.arange(12, dtype=torch.bfloat16)
    stored = {"a": flat[2:8].view(2, 3).T, "b": torch.nn.Parameter(torch.ones(2).half())}
    for zipped in (True, False):
        options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": zipped}
        torch.save({"model": stored, "step": torch.tensor(3)}, tmp_path / "file", **options)
        with open_torch_file(tmp_path / "file") as file:
            torch.testing.assert_close(file.read_state_dict("model"), stored, rtol=0, atol=0)


def test_reader_supports_pytorch_0_3_cuda_tensor(tmp_path):
    """The tensor's storage is a view at an offset of two elements into the stored one."""

    class LegacyTensor:
        def __reduce__(self):
            return torch._utils._rebuild_tensor, (view, 1, (2,), (1,))

    view = object()
    view_id = "storage", torch.FloatStorage, "7", "cuda:0", 6, ("8", 2, 4)
    with (tmp_path / "file").open("wb") as file:
        for part in (0x1950A86A20F9469CFC6C, 1001, {}, {"model": {"a": LegacyTensor()}}, ["7"]):
            pickler = pickle.Pickler(file, 2)
            pickler.persistent_id = lambda value: view_id if value is view else None
            pickler.dump(part)
        file.write((6).to_bytes(8, "little") + torch.arange(6.0).numpy().tobytes())
    with open_torch_file(tmp_path / "file") as torch_file:
        assert torch_file.read_state_dict("model")["a"].tolist() == [3, 4]


def test_load_rejects_oversized_declared_shapes_and_members(tmp_path):
    huge = torch.zeros(1).expand(10**6, 10**6)
    path = save_modified_copy(
        tmp_path, ATULKUM, lambda c: c["encoder_state_dict"].update({"embedding.weight": huge})
    )
    with pytest.raises(InputError, match=r"declares the shape \(1000000, 1000000\)"):
        ptrgen.load(path)
    with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(10**6))
    with pytest.raises(InputError, match="declares 1,000,000"):
        ptrgen.load(tmp_path / "packed")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OPENNMT.read_bytes()[:50_000], "is truncated"),
        (b"", "is empty"),
        (b"GIF89a", "has an unknown format"),
        (b'{"a": 1}', "neither a ptrgen trace nor"),
        (b'{"a": ', "not valid JSON"),
    ],
    ids=range(5),
)
def test_load_rejects_truncated_and_foreign_files(tmp_path, content, message):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        ptrgen.load(tmp_path / "model.pt")


def test_plain_state_dict_error_suggests_wrap(tmp_path):
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"unknown format \(weight, bias\).*ptrgen.wrap"):
        ptrgen.load(tmp_path / "model.pt")


def test_wrap_example_runs_and_saves_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = importlib.util.spec_from_file_location("example", APP_ROOT / "docs" / "wrap_example.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    model, trace = example.model, ptrgen.load("my-trace.json").recording
    assert trace == example.trace
    assert [step.kind for step in trace.steps] == [
        "source_only",
        "both",
        "vocab_only",
        "both",
        "vocab_only",
    ]
    texts = ["the mayor", "Zorp opened the bridge"]
    assert model.decode(texts, beam=2) == [model.trace(text, beam=2).text for text in texts]
    with pytest.raises(InputError, match="no <sos> entry"):
        ptrgen.wrap(model.engine.network, example.WORDS)


def test_directory_loads_latest_checkpoint(tmp_path):
    for name, original in [
        ("model_step_900.pt", OPENNMT),
        ("model_step_1000.pt", CHECKPOINT_FIXTURES / "opennmt_dot_one_way" / "model_step_120.pt"),
    ]:
        shutil.copy(original, tmp_path / name)
    (tmp_path / "train.log").write_text("Step 1000")
    (tmp_path / "model_step_5.pt").write_bytes(OPENNMT.read_bytes()[:500])
    assert ptrgen.load(tmp_path).card.step == 120


@pytest.mark.parametrize("path", [OPENNMT, ATULKUM, SEE, GRU, TRANSFORMER])
def test_output_is_unchanged_without_onednn(path, monkeypatch):
    with_onednn = ptrgen.load(path, "cpu").trace("Zorp sold the mill .", beam=2)
    monkeypatch.setattr(operators, "_ONEDNN_LINEAR", None)
    monkeypatch.setattr(operators, "_ONEDNN_REORDER", None)
    without_onednn = ptrgen.load(path, "cpu").trace("Zorp sold the mill .", beam=2)
    assert (without_onednn.text, without_onednn.loss) == (
        with_onednn.text,
        approx(with_onednn.loss, abs=1e-5),
    )


@pytest.mark.parametrize("path", [OPENNMT, ATULKUM, SEE, GRU, TRANSFORMER])
def test_loss_is_independent_of_equal_length_batching(path):
    texts = [f"{'today ' * (i % 2)}Zorp{i} sold the mill ." for i in range(20)]
    model = ptrgen.load(path, "cpu")
    batch_loss = model.evaluate([(text, "Zorp0 sells mill") for text in texts]).loss
    unbatched_losses = [model.trace(text, "Zorp0 sells mill").loss for text in texts]
    assert batch_loss == approx(sum(unbatched_losses) / len(unbatched_losses), abs=1e-5)
