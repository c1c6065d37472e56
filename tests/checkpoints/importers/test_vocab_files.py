"""Vocabulary files and subword files of imported checkpoints."""

import argparse
import csv
import shutil
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ptrgen
from ptrgen import InputError, Trace
from ptrgen.checkpoints.importers.opennmt.tokenizer import BPETokenizer, SentencePieceTokenizer
from ptrgen.core.tokens import assemble_text
from tests.support import ATULKUM, CHECKPOINT_FIXTURES, OPENNMT

PYTHON2 = CHECKPOINT_FIXTURES / "atulkum_python2" / "model_5000_1"
SEE = CHECKPOINT_FIXTURES / "see_cov"
SENTENCEPIECE_MODEL = CHECKPOINT_FIXTURES / "opennmt_sentencepiece" / "pieces.model"
BPE_MERGES = CHECKPOINT_FIXTURES / "opennmt_bpe" / "codes"
MODEL = "model_step_120.pt"
NO_BREAK_SPACE_WORD = "1\u00a01/2"  # one word under Python 2, and two under Python 3


def insert_no_break_space_word(original, tmp_path):
    first, *rest = original.read_text().splitlines(keepends=True)
    (tmp_path / "words").write_text(
        "".join([first, f"{NO_BREAK_SPACE_WORD} {first.split()[1]}\n", *rest]), "utf-8"
    )
    return tmp_path / "words", rest[0].split()[0]


@pytest.fixture
def run_without_metadata(tmp_path):
    """A run of the paper's code without its vocab_metadata.tsv."""
    return shutil.copytree(
        SEE / "train", tmp_path / "train", ignore=lambda *_: ["vocab_metadata.tsv"]
    )


def test_python_2_checkpoint_loads():
    model = ptrgen.load(PYTHON2)
    assert (model.card.step, len(model.trace("the mayor", max_length=3).steps)) == (5000, 3)


def test_vocab_parsing_follows_python_version_of_checkpoint(tmp_path):
    vocab, second_word = insert_no_break_space_word(ATULKUM.with_name("vocab"), tmp_path)
    assert ptrgen.load(PYTHON2, vocab=vocab).engine.vocabulary.words[5:7] == [
        NO_BREAK_SPACE_WORD,
        second_word,
    ]
    assert ptrgen.load(ATULKUM, vocab=vocab).engine.vocabulary.words[5] == second_word


def test_every_output_warns_when_python_versions_parse_vocab_differently(
    run_without_metadata, tmp_path
):
    with pytest.raises(InputError, match="needs its vocabulary file"):
        ptrgen.load(run_without_metadata)
    shutil.copy(SEE / "vocab", tmp_path)
    assert ptrgen.load(run_without_metadata).card.limits == ""
    model = ptrgen.load(
        run_without_metadata, vocab=insert_no_break_space_word(SEE / "vocab", tmp_path)[0]
    )
    assert model.engine.vocabulary.words[5] == NO_BREAK_SPACE_WORD
    decode_notices = []
    model.decode(["the mayor"], on_notice=decode_notices.append)
    evaluation_notices = model.evaluate([("the mayor", "mayor")]).notices
    for notices in (
        [model.card.limits],
        model.trace("the").notes,
        decode_notices,
        evaluation_notices,
    ):
        assert "from id 5 on" in notices[0]


def test_vocab_in_ascending_order_is_refused(tmp_path):
    rare_words = "".join(f"rare{i} 1\n" for i in range(1000))
    (tmp_path / "vocab").write_text(rare_words + ATULKUM.with_name("vocab").read_text())
    with pytest.raises(InputError, match="not sorted by descending count"):
        ptrgen.load(ATULKUM, vocab=tmp_path / "vocab")


def test_words_without_counts_load_in_any_order(tmp_path):
    words = ptrgen.load(ATULKUM).engine.vocabulary.words
    words[4:] = sorted(words[4:])
    (tmp_path / "by-id").write_text("\n".join(words))
    assert ptrgen.load(ATULKUM, vocab=tmp_path / "by-id").engine.vocabulary.words == words


def test_metadata_file_takes_precedence_over_vocab(tmp_path):
    vocab, second_word = insert_no_break_space_word(SEE / "vocab", tmp_path)
    model = ptrgen.load(SEE, vocab=vocab)
    assert (model.engine.vocabulary.words[5], model.card.limits) == (second_word, "")


def test_metadata_file_supports_csv_quoting(run_without_metadata, tmp_path):
    words = [*ptrgen.load(SEE).engine.vocabulary.words[:-2], '"', NO_BREAK_SPACE_WORD]
    with (tmp_path / "by-id").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([word] for word in words)
    assert (
        ptrgen.load(run_without_metadata, vocab=tmp_path / "by-id").engine.vocabulary.words == words
    )


def test_mismatched_vocab_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not belong to this checkpoint"):
        ptrgen.load(SEE, vocab=ATULKUM.with_name("vocab"))
    lines = ATULKUM.with_name("vocab").read_text().splitlines(keepends=True)
    (tmp_path / "sorted").write_text("".join(sorted(lines)))
    with pytest.raises(InputError, match="not sorted by descending count"):
        ptrgen.load(ATULKUM, vocab=tmp_path / "sorted")
    (tmp_path / "twice").write_text("".join([lines[0], *lines]))
    with pytest.raises(InputError, match=r"twice is not a valid vocabulary file.* 2 times"):
        ptrgen.load(ATULKUM, vocab=tmp_path / "twice")


@pytest.mark.parametrize("file", [SENTENCEPIECE_MODEL, BPE_MERGES], ids=lambda file: file.name)
def test_subword_model_accepts_and_returns_plain_text(file):
    model, text = ptrgen.load(file.parent), "bcdfgkl  sold the\nmill ."
    trace = model.trace(text, reference="bcdfgkl sells mill")
    assert len(trace.source) > len(text.split())
    assert [text[start:end] for start, end in trace.source_spans] == [
        piece.strip("▁@") for piece in trace.source
    ]
    assert Trace.from_json(trace.to_json()).text == "bcdfgkl sells mill"
    (output,) = model.decode([text])
    assert output.endswith(" mill")
    assert not set(output) & set("▁@")


@pytest.mark.parametrize("file", [SENTENCEPIECE_MODEL, BPE_MERGES], ids=lambda file: file.name)
def test_subword_model_requires_matching_subword_file(file, tmp_path):
    checkpoint = shutil.copy(file.with_name(MODEL), tmp_path)
    with pytest.raises(InputError, match=f"needs its subword file, {file.name}"):
        ptrgen.load(checkpoint)
    assert "subwords" in ptrgen.load(checkpoint, vocab=file).inspect().facts["Tokens"]
    with pytest.raises(InputError, match=r"not a SentencePiece model|not a list of BPE|not text"):
        ptrgen.load(
            checkpoint, vocab=BPE_MERGES if file == SENTENCEPIECE_MODEL else SENTENCEPIECE_MODEL
        )


def test_load_rejects_mismatched_bpe_merges(tmp_path):
    (tmp_path / "codes").write_text("#version: 0.2\nx y\nxy z</w>\n")
    with pytest.raises(InputError, match="does not belong to this checkpoint"):
        ptrgen.load(BPE_MERGES.parent, vocab=tmp_path / "codes")


def test_subwords_are_detected_from_vocabulary(tmp_path):
    with torch.serialization.safe_globals([argparse.Namespace]):
        content = torch.load(BPE_MERGES.with_name(MODEL))
    content["opt"].transforms = content["opt"]._all_transform = []
    torch.save(content, tmp_path / MODEL)
    assert "contains subwords (bpe)" in ptrgen.load(tmp_path).card.limits
    assert ptrgen.load(tmp_path, vocab=BPE_MERGES).engine.tokenizer.name == "bpe"
    assert ptrgen.load(OPENNMT, vocab=BPE_MERGES).engine.tokenizer.name == "spaces"


@pytest.mark.parametrize(
    ("merges", "pieces"),
    [
        ("#version: 0.2\na a\naa b</w>\n", ["aa@@", "a@@", "b", "aab"]),
        ("a a\nb </w>\na b</w>\n", ["aa@@", "ab", "aa@@", "b"]),
    ],
)
def test_bpe_supports_both_merge_file_versions(merges, pieces):
    assert BPETokenizer(BPE_MERGES, merges.encode()).split("aaab aab") == pieces


def test_byte_fallback_pieces_decode_to_character():
    assert assemble_text(["▁Troms", "<0xC3>", "<0xB8>"], [False] * 3, "sentencepiece") == "Tromsø"


@given(st.text(st.sampled_from("the mil.\t\n\u00a0ø😀▁@\ud800\0"), max_size=20))
def test_subword_spans_are_ordered_and_in_bounds(text):
    for tokenizer in (
        SentencePieceTokenizer(SENTENCEPIECE_MODEL, SENTENCEPIECE_MODEL.read_bytes()),
        BPETokenizer(BPE_MERGES, BPE_MERGES.read_bytes()),
    ):
        tokenized = tokenizer.read(text)
        boundaries = [0, *(boundary for span in tokenized.spans for boundary in span), len(text)]
        assert len(tokenized.spans) == len(tokenized.tokens)
        assert all(left <= right for left, right in pairwise(boundaries))
