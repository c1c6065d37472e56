from itertools import islice

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from ptrgen.text.vocabulary import EOS, PAD, Vocabulary
from ptrgen.training.augment import Augmenter
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.objective import Losses
from ptrgen.training.options import TrainingOptions
from tests.support import VOCAB_SIZE, WORDS, make_pair

vocabulary = Vocabulary(WORDS)
PAIRS = [
    make_pair("zorp sat", "zorp quux"),
    make_pair("blick met the cat quux the mat", "the quux mat"),
]
(batch,) = EncodedDataset(PAIRS, vocabulary).iter_sorted_batches(8)


def find_matches(source, target):
    return (source[:, :, None] == target[:, None, :]) & (target[:, None, :] != PAD)


def test_batch_holds_extended_ids_and_right_padding():
    assert batch.source.tolist() == [
        [VOCAB_SIZE, 6, 0, 0, 0, 0, 0],
        [VOCAB_SIZE, 5, 4, 7, VOCAB_SIZE + 1, 4, 9],
    ]
    assert batch.target.tolist() == [[VOCAB_SIZE, 1, EOS, 0], [4, VOCAB_SIZE + 1, 9, EOS]]


def test_favour_long_samples_in_proportion_to_target_length():
    examples = EncodedDataset([make_pair("cat", "a"), make_pair("mat", "a b c")] * 50, vocabulary)
    for power, share in [(0, 1 / 2), (1, 2 / 3), (2, 4 / 5)]:
        drawn = torch.cat(
            [
                b.source
                for b in islice(
                    examples.iter_shuffled_batches(
                        TrainingOptions(batch_size=100, favour_long=power)
                    ),
                    50,
                )
            ]
        )
        assert (drawn == 9).float().mean().item() == approx(share, abs=0.02)


@given(st.integers(0, 999))
def test_a_hidden_word_is_hidden_everywhere_in_its_row(seed):
    hidden = Augmenter(vocabulary, np.random.default_rng(seed)).hide_words(batch, 0.5)
    assert torch.equal(find_matches(*hidden), find_matches(*batch))
    for before, after in zip(batch, hidden, strict=True):
        assert ((after == before) | (after >= VOCAB_SIZE) & (before > EOS)).all()


def test_hide_words_keeps_source_word_that_cues_a_generated_word():
    (many,) = EncodedDataset(
        [make_pair("met the", "mat the")] * 200, vocabulary
    ).iter_sorted_batches(200)
    hidden = (
        Augmenter(vocabulary, np.random.default_rng(0)).hide_words(many, 0.5).source >= VOCAB_SIZE
    )
    assert not hidden[:, 0].any()
    assert hidden[:, 1].any()


def test_appended_text_follows_source_and_shares_no_temporary_id():
    source, target = Augmenter(vocabulary, np.random.default_rng(0)).append_text(batch, 1.0)
    assert source[0, :2].tolist() == [VOCAB_SIZE, 6]
    assert source[0, 3:6].tolist() == [5, 4, 7]
    assert (source[:, 9:] == PAD).all()
    assert find_matches(source, target)[0].sum() == 1


@given(st.integers(0, 999))
def test_fragment_is_an_identity_pair_from_the_target(seed):
    pieces = Augmenter(vocabulary, np.random.default_rng(seed)).sample_fragments(batch, 1.0)
    for source, target in zip(*pieces, strict=True):
        assert target[target != PAD].tolist() == [*source[source != PAD].tolist(), EOS]
        assert source[0] > EOS
    words = pieces.source[1][pieces.source[1] != PAD].tolist()
    assert any(batch.target[1, i : i + len(words)].tolist() == words for i in range(3))


def test_objective_matches_hand_computed_values():
    losses = Losses(
        *torch.tensor([[1.0, 3.0], [10.0, 10.0], [0.0, 0.4]]),
        torch.tensor([False, True]),
        None,
        torch.tensor([True, False]),
        None,
        torch.tensor([2, 2]),
    )
    assert losses.compute_objective(
        TrainingOptions(miss_weight=0.5, coverage=False)
    ).item() == approx(1.25 + 0.3 * 7.5)
    assert losses.compute_objective(TrainingOptions(coverage_weight=0.5)).item() == approx(
        2 + 3 + 0.1
    )
    assert losses.compute_objective(TrainingOptions(pointer=False, coverage=False)).item() == 2
