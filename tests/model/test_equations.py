"""Check each equation of the paper against precomputed values."""

import math
from inspect import unwrap

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from jaxtyping import TypeCheckError
from pytest import approx
from torch import tensor

from ptrgen import CopySwitch, InputError, compute_loss_with_oov
from ptrgen.inference.fast.log_space import (
    compute_log_attention,
    compute_target_log_shares,
    compute_target_loss,
)
from ptrgen.model.attention import (
    AdditiveScore,
    BilinearScore,
    compute_attention_weights,
    compute_context_vector,
)
from ptrgen.model.generator import Generator
from ptrgen.model.loss import compute_coverage_loss, compute_sequence_loss, compute_step_loss
from ptrgen.model.mixture import mix_distributions
from ptrgen.model.network import PointerGenerator
from ptrgen.text.vocabulary import UNK
from ptrgen.training.model_factory import build_network_settings
from ptrgen.training.options import TrainingOptions
from tests.support import make_tiny_checkpoint


def load_weights(module, weights):
    module.load_state_dict({name: tensor(values) for name, values in weights.items()})
    return module


def test_additive_score_matches_equations_1_and_11():
    weights = {
        "W_h.weight": [[1.0], [0]],
        "W_s.weight": [[0.0], [1]],
        "W_s.bias": [0.5, 0],
        "v": [2.0, 1],
    }
    without_coverage = load_weights(AdditiveScore(1, 1, size=2, coverage=False), weights)
    with_coverage = load_weights(
        AdditiveScore(1, 1, 2, coverage=True), weights | {"w_cov": [-1.0, 0]}
    )
    inputs = tensor([[[0.5], [-0.5]]]), tensor([[0.5]]), tensor([[1.0, 0]])
    # tanh(1) = 0.76159 and tanh(0.5) = 0.46212. Coverage takes the first sum from 1 to 0.
    assert without_coverage(*inputs)[0].tolist() == approx(
        [2 * 0.76159 + 0.46212, 0.46212], abs=1e-4
    )
    assert with_coverage(*inputs)[0].tolist() == approx([0.46212, 0.46212], abs=1e-4)


def test_bilinear_score_matches_its_formula():
    weights = {"query.weight": [[2.0]] * 4, "coverage.weight": [[1.0]], "coverage.bias": [-4.0]}
    score = load_weights(BilinearScore(4, 1, coverage=True), weights)
    states = tensor([[[1.0, 1, 1, 0], [0, 0, 0, 1]]])
    assert score(states, tensor([[1.0]]), tensor([[0.5, 0]])).tolist() == [[3 - 1.5, 1]]


def test_attention_and_context_match_equations_2_and_3():
    attention = compute_attention_weights(
        tensor([[math.log(3), 0, 200]]), tensor([[True, True, False]])
    )
    assert attention[0].tolist() == approx([0.75, 0.25, 0])
    assert compute_context_vector(attention, tensor([[[4.0, 0], [0, 8], [9, 9]]]))[
        0
    ].tolist() == approx([3, 2])


def test_paper_generator_matches_equation_4():
    options = TrainingOptions(paper=True, hidden_dim=2, encoder_dim=2)
    weights = {
        "readout.0.weight": [[1.0, 0, 1, 0], [0, 0, 0, 0]],
        "readout.0.bias": [1.0, 0],
        "weight": [[9.0, 0], [0, 0], [9, 0], [0, 0], [math.log(2) / 4, 0]],
        "bias": [0.0, 0, 0, math.log(5), 0],
    }
    generator = load_weights(Generator(build_network_settings(options, 5)), weights)
    p_vocab = generator(tensor([[1.0, 7, 2, 7]]), torch.empty(5, 0))  # V[s ; c] + b is (4, 0)
    assert p_vocab[0].tolist() == approx([0, 1 / 8, 0, 5 / 8, 2 / 8])


def test_sequence_loss_is_per_sequence_mean_of_equations_6_and_7():
    losses = compute_step_loss(
        tensor([0, 0, 0, 0.5, 0.25]).expand(2, 2, 5), tensor([[3, 0], [4, 3]])
    )
    means = compute_sequence_loss(losses, tensor([[True, False], [True, True]]))
    assert means.tolist() == approx([math.log(2), 1.5 * math.log(2)])


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ({"pointer": False, "coverage": False}, math.log(8)),  # equation 5, as <unk>
        ({"coverage": False}, -math.log(0.25 * 0.0625) / 2),
        ({}, -math.log(0.25 * 0.0625) / 2 + 2 * (0 + 1) / 2),  # equation 13, with weight 2
    ],
)
def test_zero_weight_network_has_closed_form_loss(variant, expected):
    # Attention is uniform, p_gen is 0.5, and P_vocab is 1/8 for each of the 8 unmasked entries.
    network = make_tiny_checkpoint(paper=True, **variant).network
    for weights in network.parameters():
        weights.data.zero_()
    assert network(tensor([[10, 4]]), tensor([[10, 3]]), coverage_weight=2).item() == approx(
        expected
    )


def test_paper_option_uses_paper_dimensions():
    options = TrainingOptions(paper=True).with_paper_defaults()
    with torch.device("meta"):
        network = PointerGenerator(build_network_settings(options, options.vocab_size))
    shapes = network.embedding.weight, network.generator.weight, network.attention.W_h.weight
    assert [tuple(weight.shape) for weight in shapes] == [(50_000, 128), (50_000, 256), (512, 512)]
    assert (len(network.encoder.rightward), options.generator_weight, options.coverage_weight) == (
        1,
        0,
        1,
    )
    with pytest.raises(InputError, match="has attention additive"):
        TrainingOptions(paper=True, attention="bilinear").with_paper_defaults()


def test_switch_matches_equation_8():
    switch = CopySwitch(hidden_dim=2, embed_dim=1)
    assert {name for name, _ in switch.named_parameters()} == {
        "w_c.weight", "w_s.weight", "w_x.weight", "b",
    }  # fmt: skip
    assert switch.b.item() == 0
    weights = {
        "w_c.weight": [[1.0, 2]],
        "w_s.weight": [[0.0, -1]],
        "w_x.weight": [[3.0]],
        "b": [-1.0],
    }
    switch.load_state_dict({name: tensor(values) for name, values in weights.items()})
    inputs = tensor([[0.5, 0.25]]), tensor([[9.0, 0.5]]), tensor([[0.5]])
    assert switch.compute_terms(*inputs).tolist() == [[1.0, -0.5, 1.5, -1.0]]
    assert switch(*inputs).tolist() == [[approx(0.731059)]]


def test_coverage_loss_excludes_current_step_as_in_equations_10_and_12():
    assert compute_coverage_loss(tensor([[0.7, 0.3], [0.4, 0.6]])).tolist() == approx([0.0, 0.7])


def test_mixture_matches_equation_9():
    # The source is "zorp met zorp"; "met" has id 4, and "zorp" the temporary id 6.
    p_vocab, attention = tensor([[0, 0, 0, 0, 0.4, 0.6]]), tensor([[0.5, 0.2, 0.3]])
    final = mix_distributions(tensor([[0.25]]), p_vocab, attention, tensor([[6, 4, 6]]), n_oov=1)
    assert final[0].tolist() == approx([0, 0, 0, 0, 0.10 + 0.15, 0.15, 0.60])


def test_loss_with_oov_scores_out_of_range_id_as_unk():
    final = tensor([[0, 0.3, 0, 0, 0.7, 0], [0, 0.4, 0, 0, 0, 0.6], [0, 0.8, 0, 0, 0.2, 0]])
    loss = compute_loss_with_oov(final, tensor([4, 5, 99]), vocab_size=5)  # 99 counts as <unk>
    assert loss.item() == approx(0.3635, abs=5e-5)


def test_loss_with_oov_ignores_padding():
    final = tensor([0, 0, 0, 0.5, 0.5]).expand(2, 5, 5)
    loss = compute_loss_with_oov(final, tensor([[4, 3, 0, 0, 0], [4, 4, 4, 4, 3]]), vocab_size=5)
    assert loss.item() == approx(math.log(2))


def test_loss_with_oov_is_finite_for_zero_probability():
    loss = compute_loss_with_oov(tensor([[0, 1.0, 0, 0, 0]]), tensor([4]), vocab_size=5)
    assert loss.item() == approx(-math.log(1e-12))


@pytest.mark.parametrize(
    ("targets", "size", "message"), [([4], 9, "has 5 entries"), ([4, 4], 5, "shape")]
)
def test_loss_with_oov_rejects_mismatched_shapes(targets, size, message):
    with pytest.raises(InputError, match=message):
        unwrap(compute_loss_with_oov)(torch.ones(1, 5), tensor(targets), size)


def compute_log_shares(log_p_vocab, log_a, logit, source_ids, targets):
    size = log_p_vocab.size(1)
    target_log_p_vocab = log_p_vocab.gather(1, targets.masked_fill(targets >= size, UNK)[:, None])[
        :, 0
    ]
    return compute_target_log_shares(target_log_p_vocab, log_a, logit, source_ids, targets, size)


@pytest.mark.parametrize(("target", "logit", "expected"), [(5, 30.0, 30.69), (4, -30.0, 31.61)])
def test_saturated_switch_gives_finite_loss_and_gradients(target, logit, expected):
    leaves = [t.requires_grad_() for t in (torch.zeros(1, 5), torch.zeros(1, 3), tensor([logit]))]
    logits, scores, switch = leaves
    log_a = compute_log_attention(scores, tensor([[True, True, False]]))
    shares = compute_log_shares(
        logits.log_softmax(1), log_a, switch, tensor([[5, 6, 0]]), tensor([target])
    )
    loss = compute_target_loss(*shares)
    assert loss.item() == approx(expected, abs=0.005)
    loss.backward()
    assert all(leaf.grad.isfinite().all() for leaf in leaves)
    assert abs(switch.grad.item()) == approx(1.0)


def test_oov_id_of_another_batch_row_is_scored_as_unk():
    # A batch of "zorp sat" and "blick met quux", with V = 6: only the second has id V + 1.
    source_ids, attention = tensor([[6, 5, 0], [6, 4, 7]]), tensor([[0.5, 0.5, 0], [0.2, 0.3, 0.5]])
    p_vocab, logit = tensor([[0, 0.2, 0, 0, 0.4, 0.4]] * 2), torch.zeros(2)
    final = mix_distributions(logit.sigmoid()[:, None], p_vocab, attention, source_ids, 2)
    assert final[:, 7].tolist() == [0, 0.25]
    shares = compute_log_shares(p_vocab.log(), attention.log(), logit, source_ids, tensor([7, 7]))
    assert (-compute_target_loss(*shares)).exp().tolist() == approx([final[0, UNK].item(), 0.25])


@given(st.lists(st.integers(4, 9), min_size=1, max_size=6), st.integers(0, 999), st.data())
def test_mixture_sums_to_one_and_matches_log_space_loss(source, seed, data):
    torch.manual_seed(seed)
    p_vocab, attention = torch.randn(1, 7).softmax(1), torch.randn(1, len(source)).softmax(1)
    logit, source_ids = 2 * torch.randn(1), tensor([source])
    target = tensor([data.draw(st.sampled_from([*source, 1, 3, 4, 5, 6, 50]))])
    final = mix_distributions(logit.sigmoid()[:, None], p_vocab, attention, source_ids, 3)
    log_space_loss = compute_target_loss(
        *compute_log_shares(p_vocab.log(), attention.log(), logit, source_ids, target)
    )
    assert final.sum().item() == approx(1, abs=1e-5)
    assert log_space_loss.item() == approx(compute_loss_with_oov(final, target, 7).item(), abs=1e-5)


def test_shape_annotations_are_checked_in_tests():
    with pytest.raises(TypeCheckError, match="target_ids"):
        compute_loss_with_oov(torch.ones(1, 5), tensor([0, 1]), 5)
