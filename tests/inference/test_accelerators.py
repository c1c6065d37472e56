"""Every feature on an accelerator, compared with the CPU. Each test skips without the device."""

import pytest
import torch
from pytest import approx

import ptrgen
from ptrgen.checkpoints import native
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from tests.support import CHECKPOINT_FIXTURES, load_hub_model, write_name_task

TEXT = "Zyxtron Labs will open a new factory in Ljubljana next spring."
TOLERANCE = 1e-4
TRAINING = {"embed_dim": 16, "hidden_dim": 32, "batch_size": 32, "precision": "fp32", "steps": 12}
NO_DROPOUT = {"dropout": 0, "learning_rate": 0.01}
IMPORTED_CHECKPOINTS = sorted(
    [*CHECKPOINT_FIXTURES.glob("opennmt*/*.pt"), *CHECKPOINT_FIXTURES.glob("atulkum*/model_*")]
    + [CHECKPOINT_FIXTURES / name for name in ("see_baseline", "see_cov", "see_nocov")]
)


@pytest.fixture(params=["cuda", "mps"])
def device(request):
    if not getattr(torch, request.param).is_available():
        pytest.skip(f"no {request.param} device")
    return request.param


@pytest.fixture
def pairs(device, tmp_path):
    return write_name_task(tmp_path / "pairs.jsonl")


def assert_same_trace(actual, expected):
    assert actual.text == expected.text
    for step, expected_step in zip(actual.steps, expected.steps, strict=True):
        for field in ("p_gen", "probability", "attention"):
            assert getattr(step, field) == approx(getattr(expected_step, field), abs=TOLERANCE)
        for name, weights in expected_step.other_maps.items():
            assert step.other_maps[name] == approx(weights, abs=TOLERANCE)


def get_losses(model):
    return [value for p in model.card.curves for value in (p.train_loss, p.valid_loss)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beam": 4, "no_repeat_ngram": 2, "min_length": 9},
        {"reference": "Zyxtron builds gigafactory"},
        {"hide": [0], "p_gen": 0.3},
        {"vocab_size": 50, "unknown": ["open"], "start": ["factory"], "hard": True},
        {"occlusion": True},
    ],
    ids=lambda options: "-".join(options) or "greedy",
)
@pytest.mark.parametrize("name", ["headlines", "news"])
def test_trace_equals_the_cpus(device, name, options):
    model = ptrgen.load(name, device)
    assert model.engine.device.type == device
    assert_same_trace(model.trace(TEXT, **options), ptrgen.load(name, "cpu").trace(TEXT, **options))


@pytest.mark.parametrize("beam", [1, 4])
def test_decode_and_evaluate_equal_the_cpus(device, beam):
    pairs = [(TEXT, "Zyxtron to open factory"), ("Tom won.", "Tom wins")]
    actual, expected = (ptrgen.load("news", name) for name in (device, "cpu"))
    texts = [text for text, _ in pairs]
    assert actual.decode(texts, beam) == expected.decode(texts, beam)
    assert actual.evaluate(pairs).loss == approx(expected.evaluate(pairs).loss, abs=TOLERANCE)


def test_trace_ignores_and_preserves_the_users_tf32_setting(device, tf32_matmul):
    assert_same_trace(*(ptrgen.load("news", name).trace(TEXT) for name in (device, "cpu")))
    assert tf32_matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("path", IMPORTED_CHECKPOINTS, ids=lambda path: path.parent.name)
def test_imported_model_equals_the_cpus(device, path):
    models = [ptrgen.load(path, name) for name in (device, "cpu")]
    text = " ".join([*models[1].engine.codec.source_vocabulary.words[5:11], "zorp"])
    for beam in (1, 3):
        assert_same_trace(*(model.trace(text, beam=beam, max_length=8) for model in models))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "openai-community/gpt2"])
def test_transformer_equals_the_cpus(device, name):
    models = ptrgen.load(f"hf:{name}", device), load_hub_model(name)
    for options in ({}, {"heads_off": [(0, 0)]}, {"occlusion": True}):
        assert_same_trace(*(model.trace(TEXT, max_length=8, **options) for model in models))


@pytest.mark.parametrize(
    "options",
    [{}, {"pointer": False, "coverage": False}, {"attention": "bilinear"}, {"paper": True}],
    ids=["default", "baseline", "bilinear", "paper"],
)
def test_training_equals_the_cpus(device, pairs, tmp_path, options):
    options = TRAINING | NO_DROPOUT | {"append_text": 0.3, "fragments": 0.2} | options
    actual, expected = (
        ptrgen.train(pairs, tmp_path / name, device=name, **options) for name in (device, "cpu")
    )
    assert get_losses(actual) == approx(get_losses(expected), abs=TOLERANCE)


def test_default_training_learns_to_copy_and_rouge_stage_keeps_it(device, pairs, tmp_path):
    first = ptrgen.train(pairs, tmp_path / "first", device=device, steps=100)
    options = {"steps": 5, "rouge_weight": 1, "learning_rate": 1e-4}
    second = ptrgen.train(
        pairs, tmp_path / "second", start_from=tmp_path / "first", device=device, **options
    )
    for model in (first, second):
        assert model.decode(["Today Quux sold the mill."]) == ["Quux sells mill"]
    assert second.card.scores["validation"]["merit"] == approx(2)  # ROUGE-1 plus ROUGE-2


def test_resumed_run_equals_uninterrupted_run(device, pairs, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    options = TRAINING | {"device": device, "dropout": 0.3}
    ptrgen.train(pairs, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        ptrgen.train(pairs, tmp_path / "resumed", on_progress=interrupt, **options)
    ptrgen.train(pairs, tmp_path / "resumed", resume=True, **options)
    weights = [
        native.load(tmp_path / name / BEST_CHECKPOINT_FILE).network.state_dict()
        for name in ("resumed", "whole")
    ]
    torch.testing.assert_close(*weights, atol=TOLERANCE, rtol=0)
