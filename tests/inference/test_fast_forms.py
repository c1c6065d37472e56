"""Each optimised implementation, compared with its reference implementation."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from torch.nn.functional import cross_entropy, linear

from ptrgen.inference.fast import operators, recurrence, vocabulary_loss
from ptrgen.inference.fast.operators import FastDropout, project
from ptrgen.training.batches import Batch
from ptrgen.training.objective import compute_batch_losses
from ptrgen.training.optimizer import Optimizer
from ptrgen.training.options import TrainingOptions
from tests.support import VARIANTS, make_tiny_checkpoint, write_name_task

BATCH = Batch(
    torch.tensor([[4, 10, 5, 10, 11], [6, 7, 10, 0, 0]]),
    torch.tensor([[10, 5, 1, 3], [10, 8, 3, 0]]),
)


@pytest.mark.parametrize("has_operators", [True, False], ids=["private operators", "none"])
@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_training_equals_the_plain_forward_and_its_gradients(variant, has_operators, monkeypatch):
    if not has_operators:
        monkeypatch.setattr(
            operators, "_ONEDNN_LINEAR", operators._find_onednn_operator("no_such_operator")
        )
        monkeypatch.setattr(operators, "_ONEDNN_REORDER", None)
    network = make_tiny_checkpoint(**variant).network
    options = TrainingOptions(
        paper=True, pointer=network.settings.pointer, coverage=network.settings.coverage
    )
    fast, plain = (
        compute_batch_losses(network, BATCH).compute_objective(options.with_paper_defaults()),
        network(*BATCH),
    )
    torch.testing.assert_close(fast, plain)
    weights = list(network.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (fast, plain)))


@pytest.mark.parametrize("variant", [{}, {"paper": True}])
def test_attention_hidden_layer_is_not_saved_for_backward(variant):
    network, storages = make_tiny_checkpoint(attention_dim=64, **variant).network, {}
    steps = source = 40

    def record_storage(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record_storage, lambda tensor: tensor):
        compute_batch_losses(network, Batch(torch.full((1, source), 5), torch.full((1, steps), 5)))
    assert sum(storages.values()) < 4 * steps * source * 64


@given(st.integers(1, 9), st.integers(30, 400), st.integers(0, 999))
def test_vocabulary_loss_and_gradients_are_independent_of_block_size(rows, chunk_bytes, seed):
    torch.manual_seed(seed)
    leaves = [torch.randn(shape, requires_grad=True) for shape in [(rows, 3), (11, 3), (11,)]]
    features, embeddings, bias = leaves
    never = torch.tensor([-torch.inf, *[0] * 10])
    ids, weights = torch.randint(1, 11, (rows,)), torch.randn(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vocabulary_loss, "_BLOCK_BYTES", chunk_bytes)
        fast = vocabulary_loss.compute_log_p_vocab(features, embeddings, bias + never, ids)
    plain = -cross_entropy(linear(features, embeddings, bias + never), ids, reduction="none")
    torch.testing.assert_close(fast, plain)
    gradients = [torch.autograd.grad(values @ weights, leaves) for values in (fast, plain)]
    torch.testing.assert_close(*gradients)


@given(st.integers(1, 9), st.integers(1, 120), st.integers(0, 999))
def test_additive_scores_are_independent_of_chunk_size(rows, cells, seed):
    torch.manual_seed(seed)
    keys, query, v = torch.randn(rows, 4, 3), torch.randn(rows, 3), torch.randn(3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recurrence, "MAX_CACHED_ELEMENTS", cells)
        fast = recurrence.compute_additive_scores(2 * keys, query, 2 * v)
    plain = (keys + query[:, None]).tanh() @ v
    torch.testing.assert_close(fast.softmax(1), plain.softmax(1))


def test_very_improbable_target_has_finite_loss_and_gradient():
    bias = torch.tensor([0.0, -500.0], requires_grad=True)
    found = vocabulary_loss.compute_log_p_vocab(
        torch.zeros(1, 1), torch.zeros(2, 1), bias, torch.tensor([1])
    )
    found.backward()
    assert (found.item(), bias.grad.tolist()) == (approx(-500), [-1, 1])


def test_project_matches_hand_computed_values():
    x = torch.tensor([[1.0, 2.0]], requires_grad=True)
    weight, bias = (
        torch.tensor([[3.0, 0.0, 1.0], [4.0, 1.0, 1.0]]).T,
        torch.tensor([1, 0, -torch.inf]),
    )
    with torch.no_grad():
        assert project(x, weight, bias).tolist() == [[12, 2, -torch.inf]]
    project(x, weight, bias)[0, 0].backward()
    assert x.grad.tolist() == [[3, 4]]


@pytest.mark.parametrize("rate", [0, 0.15, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = FastDropout(rate), torch.ones(1001, 999)
    dropped = dropout(ones)
    for quarter in range(4):  # each part of a draw
        assert (dropped.flatten()[quarter::4] == 0).float().mean().item() == approx(rate, abs=0.004)
    assert dropped.mean().item() == approx(1, abs=0.01)
    assert dropout.eval()(ones) is ones


def test_a_processor_without_bf16_trains(tmp_path):
    pairs = write_name_task(tmp_path / "pairs.jsonl", 40)
    command = [
        "-m",
        "ptrgen",
        "train",
        pairs,
        "--out",
        tmp_path / "run",
        "--steps=2",
        "--device=cpu",
    ]
    subprocess.run(
        [sys.executable, *command], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True
    )
    assert (tmp_path / "run" / "model.safetensors").is_file()


def test_optimizer_equals_torch_adamw():
    torch.manual_seed(0)
    actual, expected = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    expected.load_state_dict(actual.state_dict())
    groups = [{"params": [expected.weight]}, {"params": [expected.bias], "weight_decay": 0}]
    plain, fast = (
        torch.optim.AdamW(groups, 0.1, (0.9, 0.98), weight_decay=0.5),
        Optimizer(actual, 0.5, None),
    )
    for step, x in enumerate(3 * torch.randn(4, 3), 1):
        for layer in (actual, expected):
            layer(x).square().sum().backward()
        fast.update(step, 0.1)
        torch.nn.utils.clip_grad_norm_(expected.parameters(), 1)
        plain.step()
        plain.zero_grad()
    torch.testing.assert_close(actual.state_dict(), expected.state_dict())
