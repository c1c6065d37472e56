import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptrgen import InputError, OOVHandler
from ptrgen.text.vocabulary import SPECIAL_TOKENS, build_vocabulary

VOCAB = ["<pad>", "<unk>", "<sos>", "<eos>", "the", "said", "at", "university"]
handler = OOVHandler(VOCAB)


def test_process_source_assigns_temporary_ids_in_order():
    tokens = ["Dr.", "Chen", "said", "the", "discovery", "at", "Stanford", "university"]
    ids, oov_words, extended = handler.process_source(tokens)
    assert ids == [8, 9, 5, 4, 10, 6, 11, 7]
    assert oov_words == ["Dr.", "Chen", "discovery", "Stanford"]
    assert extended == VOCAB + oov_words


def test_temporary_ids_restart_for_each_source():
    assert handler.process_source(["zorp", "said", "zorp"])[:2] == ([8, 5, 8], ["zorp"])
    assert handler.process_source(["blick"])[:2] == ([8], ["blick"])


def test_out_of_range_id_decodes_to_unk():
    assert handler.decode_output([8, 9, -1], ["zorp"]) == ["zorp", "<unk>", "<unk>"]


def test_special_token_in_input_is_treated_as_oov():
    assert handler.process_source(SPECIAL_TOKENS)[:2] == ([8, 9, 10, 11], list(SPECIAL_TOKENS))
    assert handler.process_target(["<eos>", "<pad>"], []) == [1, 1]


def test_targets_are_classified_by_vocabulary_and_source_membership():
    source_ids, oov_words = handler.extend(["zorp", "said"])
    ids = handler.process_target(["said", "the", "zorp", "quux"], oov_words)
    assert ids == [5, 4, 8, 1]
    kinds = [handler.classify_target(i, source_ids) for i in ids]
    assert kinds == ["both", "vocab_only", "source_only", "neither"]


@given(st.lists(st.sampled_from([*VOCAB, "zorp", "blick", "quux"])))
def test_source_round_trips_through_extended_ids(tokens):
    assert handler.decode_output(*handler.extend(tokens)) == tokens


@pytest.mark.parametrize(
    ("vocab", "message"), [(["the"], "no <unk>"), (["<unk>", "a", "a"], "'a' 2 times")]
)
def test_handler_rejects_missing_unk_and_duplicate_words(vocab, message):
    with pytest.raises(InputError, match=message):
        OOVHandler(vocab)


def test_build_vocabulary_requires_min_distinct_examples():
    pairs = [(["zorp"] * 9 + ["the"], ["zorp"])] * 5 + [([n, "the", "<eos>"], [n]) for n in "abc"]
    assert build_vocabulary(pairs, 100, min_examples=3).words == [*SPECIAL_TOKENS, "the"]


def test_build_vocabulary_prioritizes_target_only_words():
    pairs = [([n, "the"], ["wins"] if n < "d" else [n]) for n in "abcdefgh"]
    assert build_vocabulary(pairs, 5, min_examples=3).words == [*SPECIAL_TOKENS, "wins"]


def test_vocabulary_counts_examples_not_occurrences():
    pairs = [([n, "the", "the"], ["the", "wins"] if n < "d" else [n]) for n in "abcde"]
    vocabulary = build_vocabulary(pairs, 9, min_examples=3)
    assert dict(zip(vocabulary.words[4:], vocabulary.counts[4:], strict=True)) == {
        "wins": 3,
        "the": 5,
    }
