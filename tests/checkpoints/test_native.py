import json
import os

import pytest
import safetensors.torch
import torch
from pytest import approx

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints import native
from ptrgen.checkpoints.card import ModelCard
from tests.support import make_tiny_checkpoint, make_tiny_model

TEXT = "zorp sat on the mat"


@pytest.fixture
def path(tmp_path):
    native.save(make_tiny_checkpoint(), tmp_path / "tiny.safetensors")
    return tmp_path / "tiny.safetensors"


@pytest.mark.parametrize("settings", [{}, {"pointer": False}, {"coverage": False}])
def test_save_and_load_round_trip(path, settings):
    card = ModelCard(description="Zoë's", step=7, scores={"valid": {"loss": 0.5}})
    native.save(make_tiny_checkpoint(**settings)._replace(card=card), path)
    model = ptrgen.load(path, device="cpu")
    assert model.card == card
    assert model.trace(TEXT) == make_tiny_model(**settings).trace(TEXT)


def test_float16_checkpoint_loads_as_float32(path):
    native.save(make_tiny_checkpoint(), path, half=True)
    assert {t.dtype for t in safetensors.torch.load_file(path).values()} == {torch.float16}
    assert {p.dtype for p in native.load(path).network.parameters()} == {torch.float32}
    assert ptrgen.load(path).trace(TEXT, "cat").loss == approx(
        make_tiny_model().trace(TEXT, "cat").loss, abs=0.02
    )


def test_failed_save_preserves_existing_file(path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    original_bytes = path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        native.save(make_tiny_checkpoint(seed=1), path)
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format_version=3), "format version 3"),
        (lambda header: header.pop("settings"), "damaged header: settings"),
        (lambda header: header["vocabulary"].pop(), "lists 9 words for a vocabulary of 10"),
        (lambda header: header["vocabulary"].reverse(), "does not start with <pad>"),
        (lambda header: header["settings"].update(hidden_dim=8192), "does not match its settings"),
        (lambda header: header["settings"].update(hidden_dim=10**12), "settings.hidden_dim"),
        (
            lambda header: header["settings"].update(pointer=False),
            "switch.b is .* should be absent",
        ),
    ],
)
def test_load_rejects_inconsistent_header(path, change, message):
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["ptrgen"])
    change(header)
    weights = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file(weights, path, {"ptrgen": json.dumps(header)})
    with pytest.raises(InputError, match=message):
        ptrgen.load(path)


def test_load_rejects_truncated_foreign_and_missing_files(path):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="not a whole safetensors file"):
        ptrgen.load(path)
    safetensors.torch.save_file({"x": torch.ones(1)}, path)
    with pytest.raises(InputError, match="not a ptrgen checkpoint"):
        ptrgen.load(path)
    path.unlink()
    with pytest.raises(InputError, match="not a training directory"):
        ptrgen.load(path.parent)
    with pytest.raises(InputError, match=r"no model at headline\. The bundled ones are articles"):
        ptrgen.load("headline")
