"""A corrupt file either loads and works, or raises InputError. No other exception is allowed."""

import json
import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptrgen
from ptrgen import InputError, plots
from ptrgen.analysis import tables
from tests.support import CHECKPOINT_FIXTURES, OPENNMT, write_name_task

FORMAT_1 = CHECKPOINT_FIXTURES.with_name("format-1")
STOPPED_CHECKPOINT = FORMAT_1 / "stopped" / "last.safetensors"
INVALID_VALUES = st.sampled_from(
    [None, True, -1, 0, 2, 10**30, 1e308, 0.5, "", "x", [], [0], {}, {"both": 1}]
)


def iter_key_paths(node, path=()):
    items = (
        node.items()
        if isinstance(node, dict)
        else enumerate(node[:2] if isinstance(node, list) else ())
    )
    for key, child in items:
        yield (*path, key)
        yield from iter_key_paths(child, (*path, key))


def mutate(content, data):
    *parent_keys, last_key = data.draw(st.sampled_from(list(iter_key_paths(content))))
    for key in parent_keys:
        content = content[key]
    if data.draw(st.integers(0, 5)):
        content[last_key] = data.draw(INVALID_VALUES)
    else:
        del content[last_key]


def corrupt_header(path, data):
    content = path.read_bytes()
    (size,) = struct.unpack("<Q", content[:8])
    header = json.loads(content[8 : 8 + size])
    metadata = {key: json.loads(text) for key, text in header["__metadata__"].items()}
    mutate(data.draw(st.sampled_from([metadata, metadata, metadata, header])), data)
    if isinstance(header.get("__metadata__"), dict):
        header["__metadata__"] = {key: json.dumps(value) for key, value in metadata.items()}
    encoded_header = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded_header)) + encoded_header + content[8 + size :]


def try_load_and_use(path):
    with suppress(InputError):
        load_and_use(path)


def load_and_use(path):
    model = ptrgen.load(path, "cpu")
    trace = model.recording or model.trace("Zorp sold the mill", beam=2)
    assert trace.to_html().startswith("<!doctype")
    for table in (
        tables.build_steps_table,
        tables.build_attention_table,
        tables.build_vocabulary_table,
    ):
        tables.to_csv(table(trace))
    model.card.format_facts()
    model.inspect(["Zorp sold the mill"])
    if model.card.curves:
        plots.curves(model)
    if trace.beam_tree:
        plots.beam_tree(trace)


@pytest.mark.parametrize(
    "path", [STOPPED_CHECKPOINT, OPENNMT, FORMAT_1 / "trace.json"], ids=lambda p: p.name
)
def test_intact_files_load(path, work_directory):
    """Without this control, rejecting every file would pass the corruption tests."""
    (work_directory / "whole").write_bytes(path.read_bytes())
    load_and_use(work_directory / "whole")


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@settings(max_examples=150)
@given(st.data())
def test_corrupt_header_loads_or_raises_input_error(work_directory, data):
    (work_directory / "model").write_bytes(corrupt_header(STOPPED_CHECKPOINT, data))
    try_load_and_use(work_directory / "model")


@settings(max_examples=150)
@given(st.data())
def test_corrupt_trace_loads_or_raises_input_error(work_directory, data):
    content = json.loads((FORMAT_1 / "trace.json").read_text("utf-8"))
    mutate(content, data)
    (work_directory / "trace").write_text(json.dumps(content))
    try_load_and_use(work_directory / "trace")


@given(st.data())
def test_corrupt_run_resumes_or_raises_input_error(tmp_path_factory, data):
    run_directory = tmp_path_factory.mktemp("run")
    (run_directory / STOPPED_CHECKPOINT.name).write_bytes(corrupt_header(STOPPED_CHECKPOINT, data))
    pairs = write_name_task(run_directory / "p.jsonl", 40)
    with suppress(InputError):
        assert ptrgen.train(pairs, run_directory, resume=True, steps=8, device="cpu").card.curves


@pytest.mark.parametrize(
    "original", [STOPPED_CHECKPOINT, OPENNMT, FORMAT_1 / "trace.json"], ids=lambda p: p.name
)
@settings(max_examples=25)
@given(st.floats(0, 1), st.binary(min_size=1, max_size=4), st.booleans())
def test_corrupt_bytes_load_or_raise_input_error(
    work_directory, original, relative_offset, replacement, truncate
):
    content = original.read_bytes()
    offset = int(relative_offset**3 * len(content))  # the structure is near the start
    (work_directory / "bytes").write_bytes(
        content[:offset] + (b"" if truncate else replacement + content[offset + len(replacement) :])
    )
    try_load_and_use(work_directory / "bytes")
