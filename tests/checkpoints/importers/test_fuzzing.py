"""Any mutation of an imported file either loads or raises InputError.

Checksums would reject most mutations before parsing, so some tests recompute them.
"""

import json
import os
import pickle
import pickletools
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.importers import tensorflow_reader
from tests.checkpoints.importers import tensorflow_writer
from tests.support import ATTN_VIS, CHECKPOINT_FIXTURES

fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "20")))
MODEL = "model_step_120.pt"
INDEX = "see_cov/train/model.ckpt-500.index"
NUMBERS = st.sampled_from([0, 1, 2, 7, 255, 65_535, 2**31 - 1, 2**40, 2**63, 10**30])
VALUES = NUMBERS | st.sampled_from([None, True, -1, 0.5, float("nan"), "", "x", "\0", (), [], {}])


@pytest.fixture(scope="module")
def fixtures_copy(tmp_path_factory):
    return shutil.copytree(CHECKPOINT_FIXTURES, tmp_path_factory.mktemp("fuzzed") / "checkpoints")


def corrupt_bytes(content, data):
    """Overwrite, insert or delete a few bytes, or truncate `content`."""
    start = data.draw(st.randoms(use_true_random=True)).randrange(len(content))
    start = data.draw(st.sampled_from([start, start % 6_000, len(content) - 1 - start % 400]))
    replacement = data.draw(st.binary(max_size=4) | st.just(b"\xff" * 8))
    removed_count = data.draw(st.sampled_from([len(replacement)] * 4 + [0, 3, len(content)]))
    return content[:start] + replacement + content[start + removed_count :]


def replace_pickled_value(pickled, data):
    """Return a valid pickle in which one integer or string is replaced by another value."""
    opcodes = list(pickletools.genops(pickled))
    values = [
        i for i, (code, *_) in enumerate(opcodes) if code.name.startswith(("BININT", "BINUNI"))
    ]
    opcode_index = data.draw(st.randoms(use_true_random=True)).choice(values)
    value = pickletools.optimize(pickle.dumps(data.draw(VALUES), 2))[2:-1]
    return pickled[: opcodes[opcode_index][2]] + value + pickled[opcodes[opcode_index + 1][2] :]


def try_load_and_trace(path, vocab=None):
    with suppress(InputError):
        load_and_trace(path, vocab)


def load_and_trace(path, vocab=None):
    model = ptrgen.load(path, "cpu", vocab)
    trace = model.recording or model.trace("Zorp sold the mill .", beam=2, max_length=3)
    assert json.loads(trace.to_json())["steps"]


@pytest.mark.parametrize(
    "name",
    [
        f"opennmt_0_brnn/{MODEL}",
        f"opennmt_1_gru/{MODEL}",
        "atulkum_python2/model_5000_1",
        "atulkum_python2/vocab",
        "see_cov/train/vocab_metadata.tsv",
        "opennmt_sentencepiece/pieces.model",
        "opennmt_bpe/codes",
        INDEX,
    ],
)
@fuzz
@given(st.data())
def test_corrupt_bytes_load_or_raise_input_error(fixtures_copy, name, data):
    original = (CHECKPOINT_FIXTURES / name).read_bytes()
    (fixtures_copy / name).write_bytes(corrupt_bytes(original, data))
    try_load_and_trace((fixtures_copy / name).parent)
    (fixtures_copy / name).write_bytes(original)


@pytest.mark.parametrize("name", ["opennmt_1_gru", "opennmt_transformer", "opennmt_bpe"])
@fuzz
@given(st.data())
def test_corrupt_pickle_with_valid_checksum_loads_or_raises_input_error(fixtures_copy, name, data):
    mutate = data.draw(
        st.sampled_from([replace_pickled_value, replace_pickled_value, corrupt_bytes])
    )
    path = fixtures_copy / name / "changed"
    with (
        zipfile.ZipFile(CHECKPOINT_FIXTURES / name / MODEL) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for member in old.namelist():
            content = old.read(member)
            new.writestr(member, mutate(content, data) if member.endswith(".pkl") else content)
    try_load_and_trace(path)
    path.unlink()


@fuzz
@given(st.data())
def test_corrupt_index_with_valid_checksums_loads_or_raises_input_error(fixtures_copy, data):
    fields = {
        name: [v.shape, v.offset, v.size, v.checksum, 1 if v.dtype.is_floating_point else 3]
        for name, v in tensorflow_reader.read_index(CHECKPOINT_FIXTURES / INDEX).items()
    }
    field_index = data.draw(st.sampled_from([0, 1, 2, 4]))
    value = data.draw(st.lists(NUMBERS, max_size=5) if field_index == 0 else NUMBERS)
    fields[data.draw(st.sampled_from(sorted(fields)))][field_index] = value
    entries = [
        (name.encode(), tensorflow_writer.encode_entry(*entry_fields))
        for name, entry_fields in fields.items()
    ]
    block = tensorflow_writer.encode_block([(b"", b"\x08\x01"), *entries])
    block = corrupt_bytes(block, data) if data.draw(st.booleans()) else block
    (fixtures_copy / INDEX).write_bytes(tensorflow_writer.encode_table(block))
    try_load_and_trace(fixtures_copy / INDEX)
    shutil.copy(CHECKPOINT_FIXTURES / INDEX, fixtures_copy / INDEX)


@pytest.fixture(scope="module")
def archive(fixtures_copy):
    return Path(
        shutil.make_archive(fixtures_copy / "see", "zip", CHECKPOINT_FIXTURES / "see_cov")
    ).read_bytes()


def test_intact_files_load(fixtures_copy, archive):
    """Without this control, rejecting every file would pass the corruption tests."""
    (fixtures_copy / "whole.zip").write_bytes(archive)
    (fixtures_copy / "whole").write_text(f"{json.dumps(ATTN_VIS)}\n{json.dumps(ATTN_VIS)}")
    variants = "0_brnn", "1_gru", "transformer", "sentencepiece", "bpe"
    for name in [
        *(f"opennmt_{variant}" for variant in variants),
        "atulkum_python2",
        INDEX,
        "whole.zip",
        "whole",
    ]:
        load_and_trace(fixtures_copy / name)


@fuzz
@given(st.data())
def test_corrupt_zip_loads_or_raises_input_error(fixtures_copy, archive, data):
    (fixtures_copy / "see.zip").write_bytes(corrupt_bytes(archive, data))
    try_load_and_trace(fixtures_copy / "see.zip")


@fuzz
@given(st.data())
def test_corrupt_attn_vis_loads_or_raises_input_error(fixtures_copy, data):
    value = data.draw(VALUES | st.lists(VALUES | st.lists(VALUES, max_size=3), max_size=4))
    second = ATTN_VIS | {data.draw(st.sampled_from(sorted(ATTN_VIS))): value}
    content = f"{json.dumps(ATTN_VIS)}\n{json.dumps(second)}".encode()
    (fixtures_copy / "runs").write_bytes(
        corrupt_bytes(content, data) if data.draw(st.booleans()) else content
    )
    try_load_and_trace(fixtures_copy / "runs")


def pickle_nested_tuple(depth):
    """Return the opcodes of a tuple with 2 ** depth leaves: each level repeats the one below."""
    return b")" + b"q\0h\0\x86" * depth


@pytest.mark.parametrize(
    "pickled",
    [
        b"}" + pickle_nested_tuple(200) + b"K\x01s",  # as a key
        b"}X\x03\0\0\0optcargparse\nNamespace\n)\x81}X\x09\0\0\0copy_attn"
        + pickle_nested_tuple(200)
        + b"sbs",
        b")" + b"\x85" * 100_000,
        b"}r\xff\xff\xff\xff",  # a memo index that would need a 32 GB table
        b"X\xff\xff\xff\x7f",  # a string of 2 GB
    ],
    ids=["key", "option", "depth", "memo", "string"],
)
def test_load_rejects_resource_exhausting_pickles(tmp_path, pickled):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02" + pickled + b".")
    with pytest.raises(InputError, match=r"unknown format|corrupt|copy_attn"):
        ptrgen.load(tmp_path / "model.pt")
