"""The importer for abisee/pointer-generator: numerical parity, file format and accepted paths."""

import json
import math
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from pytest import approx

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.importers import tensorflow_reader
from ptrgen.checkpoints.loader import group_files, list_checkpoints
from ptrgen.core.run_options import SearchSettings
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from tests.checkpoints.importers import tensorflow_writer
from tests.support import ATULKUM, CHECKPOINT_FIXTURES, OPENNMT

SEE = CHECKPOINT_FIXTURES / "see_cov"
PREFIX = "model.ckpt-500"
INDEX, DATA = f"{PREFIX}.index", f"{PREFIX}.data-00000-of-00001"
VARIABLES = tensorflow_reader.read_index(SEE / "train" / INDEX)
EMBEDDING = "seq2seq/embedding/embedding"
TEXT = "in may , nifolu left the new hotel ."


@pytest.fixture
def train_directory(tmp_path):
    return shutil.copytree(SEE, tmp_path / "log") / "train"


def zero_bytes(path, start, count=64):
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(count) + content[start + count :])


def add_checkpoint(train_directory, prefix, step):
    values = tensorflow_reader.read_values(VARIABLES) | {"global_step": torch.tensor(step).int()}
    tensorflow_writer.write_checkpoint(train_directory / f"{prefix}.index", values)


def create_zip(directory):
    return shutil.make_archive(
        directory.with_name("shared"), "zip", directory.parent, directory.name
    )


@pytest.mark.parametrize("name", ["see_cov", "see_nocov", "see_baseline"])
def test_greedy_and_beam_steps_match_reference_implementation(name):
    model = ptrgen.load(CHECKPOINT_FIXTURES / name, "cpu")
    examples = json.loads((CHECKPOINT_FIXTURES / name / "expected.json").read_text())
    for example in examples:
        steps = model.trace(example["source"], beam=example["beam"], max_length=10).steps
        assert [step.token for step in steps] == example["output"]
        assert [-step.loss for step in steps] == approx(example["log_probs"], abs=1e-5)
        for step, attention in zip(steps, example["attention"], strict=True):
            assert step.attention == approx(attention, abs=1e-5)
        if name != "see_baseline":
            assert [step.p_gen for step in steps] == approx(example["p_gen"], abs=1e-5)
    beam_examples = [example for example in examples if example["beam"] == 4]
    assert model.decode([example["source"] for example in beam_examples], 4, max_length=10) == [
        " ".join(example["output"]).removesuffix(" [STOP]") for example in beam_examples
    ]
    assert model.engine.has_pointer == (name != "see_baseline")
    assert model.engine.network.has_coverage == (name == "see_cov")


@pytest.mark.parametrize("path", [SEE, ATULKUM])
@pytest.mark.parametrize(("beam_size", "min_length"), [(2, 0), (3, 0), (4, 5)])
def test_beam_search_follows_paper_rules(path, beam_size, min_length):
    """Compare with a naive implementation that expands 2 * beam_size tokens per hypothesis."""
    model, max_length = ptrgen.load(path, "cpu"), 7
    engine = model.engine
    source, eos_id = engine.encode_source("the hotel said zorp in"), engine.vocabulary.eos

    def get_top_tokens(ids):
        stepper = IncrementalDecoder(engine, [source])
        *_, step = stepper.run_teacher_forcing(torch.tensor([[*ids, eos_id]]))
        values, best = (
            step.compute_final_distribution(stepper.extended_vocab_size)[0]
            .log()
            .topk(2 * beam_size)
        )
        return zip(best.tolist(), values.tolist(), strict=True)

    live, finished = [([], 0.0)], []
    with torch.inference_mode():
        while len(finished) < beam_size and len(live[0][0]) < max_length:
            candidates = [
                ([*ids, i], total + p) for ids, total in live for i, p in get_top_tokens(ids)
            ]
            live = []
            for ids, total in sorted(candidates, key=lambda hypothesis: -hypothesis[1]):
                if ids[-1] != eos_id:
                    live.append((ids, total))
                elif len(ids) > min_length:
                    finished.append((ids, total))
                if beam_size in (len(live), len(finished)):
                    break
    best, _ = max(finished or live, key=lambda hypothesis: hypothesis[1] / (len(hypothesis[0]) + 1))
    trace = model.trace(source.tokenized.text, None, beam_size, min_length, max_length)
    assert [step.id for step in trace.steps] == best
    assert sum(node.fate in ("ended", "won") for node in trace.beam_tree) == max(len(finished), 1)


def test_default_search_is_greedy_and_program_search_is_available():
    paper_search = SearchSettings(beam=4, min_length=35, max_length=100, truncate=400)
    for path, search in [
        (SEE, paper_search),
        (ATULKUM, paper_search),
        (OPENNMT, SearchSettings(beam=5, max_length=250)),
    ]:
        engine = ptrgen.load(path).engine
        assert (engine.search.beam, engine.search.truncate, engine.origin.program_search) == (
            1,
            0,
            search,
        )


def test_parameter_count_matches_checkpoint():
    stored = [v.shape for n, v in VARIABLES.items() if "seq2seq" in n and "Adagrad" not in n]
    assert sum(ptrgen.load(SEE).inspect().parameters.values()) == sum(map(math.prod, stored))


def test_diverged_model_loads_and_fails_health_check():
    (check,) = ptrgen.load(CHECKPOINT_FIXTURES / "see_diverged").inspect().health
    assert check.finding == "Some weights are not finite"
    assert "embedding.weight" in check.evidence


def test_load_accepts_directory_prefix_file_and_zip_paths(train_directory):
    archive = create_zip(train_directory.parent)
    member_path = f"{archive}/log/train/{INDEX}"
    paths = [
        train_directory.parent.parent,
        train_directory.parent,
        train_directory,
        train_directory / PREFIX,
        train_directory / INDEX,
        train_directory / DATA,
    ]
    for path in [*paths, archive, member_path]:
        model = ptrgen.load(path)
        assert (model.decode([TEXT]), model.card.step) == (["nifolu leaves hotel"], 500)


def test_checkpoint_named_in_state_file_is_listed_last(train_directory):
    add_checkpoint(train_directory, "model.ckpt-90", 90)
    add_checkpoint(train_directory, "model.ckpt-1000", 1000)
    (train_directory.parent / "eval").mkdir()
    add_checkpoint(train_directory.parent / "eval", "bestmodel-70", 70)

    def list_steps(path):
        return [ptrgen.load(file).card.step for file in list_checkpoints(path)]

    assert list_steps(train_directory.parent) == [90, 1000, 500]
    (train_directory / "checkpoint").write_text(
        'model_checkpoint_path: "/gone/train/model.ckpt-1000"\n'
    )
    assert (
        list_steps(train_directory)
        == list_steps(Path(create_zip(train_directory.parent)))
        == [90, 500, 1000]
    )


def test_load_rejects_zip_with_multiple_runs(tmp_path):
    for name in ("a", "b"):
        shutil.copytree(SEE, tmp_path / "runs" / name)
    with pytest.raises(InputError, match=r"several training runs.*runs/b/train"):
        ptrgen.load(create_zip(tmp_path / "runs"))


def test_load_accepts_tensorflow_1_0_variable_names(train_directory):
    renamed_variables = {
        name.replace("cell/kernel", "cell/weights").replace("cell/bias", "cell/biases"): value
        for name, value in tensorflow_reader.read_values(VARIABLES).items()
    }
    tensorflow_writer.write_checkpoint(train_directory / INDEX, renamed_variables)
    assert ptrgen.load(train_directory).trace(TEXT).steps == ptrgen.load(SEE).trace(TEXT).steps


def test_checksums_cover_weights_and_skip_optimizer_slots(train_directory):
    zero_bytes(train_directory / DATA, VARIABLES[f"{EMBEDDING}/Adagrad"].offset)
    assert ptrgen.load(train_directory).card.step == 500
    zero_bytes(train_directory / DATA, VARIABLES[EMBEDDING].offset)
    for path in (train_directory, create_zip(train_directory)):
        with pytest.raises(InputError, match=f"{EMBEDDING} do not match their checksum"):
            ptrgen.load(path)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda train_directory: zero_bytes(train_directory / INDEX, 100, 4),
            "corrupt, or not a TensorFlow index",
        ),
        (
            lambda train_directory: (train_directory / DATA).unlink(),
            "data-00000-of-00001 is missing",
        ),
        (
            lambda train_directory: (train_directory / DATA).write_bytes(b"version 1"),
            "truncated: it ends before",
        ),
    ],
)
def test_load_rejects_corrupt_missing_and_truncated_files(train_directory, corrupt, message):
    corrupt(train_directory)
    with pytest.raises(InputError, match=message):
        ptrgen.load(train_directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: values.pop(EMBEDDING), "not of abisee/pointer-generator.*adapter.py"),
        (lambda values: values.update({"seq2seq/extra": torch.ones(2)}), "extra is.*adapter.py"),
        (lambda values: values.pop("seq2seq/output_projection/v"), "projection/v is absent"),
    ],
)
def test_load_rejects_other_architectures(train_directory, change, message):
    change(values := tensorflow_reader.read_values(VARIABLES))
    tensorflow_writer.write_checkpoint(train_directory / INDEX, values)
    with pytest.raises(InputError, match=message):
        ptrgen.load(train_directory)


def test_load_rejects_oversized_index_and_zip(train_directory):
    vocab_size, entries = VARIABLES[EMBEDDING].shape[0], {}
    for name, variable in VARIABLES.items():
        shape = [10**12 if n == vocab_size else n for n in variable.shape]
        entries[name] = tensorflow_writer.encode_entry(
            shape, variable.offset, 4 * math.prod(shape), 0
        )
    del entries["global_step"]
    (train_directory / INDEX).write_bytes(tensorflow_writer.encode_index(entries))
    with pytest.raises(InputError, match=f"ends before the end of {EMBEDDING}"):
        ptrgen.load(train_directory)

    with zipfile.ZipFile(train_directory / "model.zip", "w") as archive:
        archive.write(SEE / "train" / INDEX, INDEX)
        archive.writestr(DATA, b"")
        archive.getinfo(DATA).file_size = 2 * 10**9
    with pytest.raises(InputError, match="uncompressed size of 2,000,001,999 bytes"):
        ptrgen.load(train_directory / "model.zip")


def test_uploaded_files_are_grouped(train_directory):
    shutil.copy(SEE / "vocab", train_directory)
    (train_directory / f"{PREFIX}.meta").write_bytes(b"\n")
    files, metadata_file = sorted(train_directory.iterdir()), train_directory / "vocab_metadata.tsv"
    assert group_files(files) == ([train_directory / INDEX], metadata_file)
    files.remove(metadata_file)
    assert group_files(files) == ([train_directory / INDEX], train_directory / "vocab")
    archive = Path(create_zip(train_directory))
    assert group_files([archive]) == ([archive], None)
    vocab = ATULKUM.with_name("vocab")
    assert group_files([vocab, ATULKUM]) == ([ATULKUM], vocab)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([INDEX, "vocab"], f"Provide {DATA} too"),
        ([DATA], f"Provide {INDEX} too"),
        ([INDEX, DATA, "vocab", "notes"], "Only one can be a vocabulary file"),
        (["notes"], "has an unknown format"),
        (["expected.json", "notes"], "needs no vocabulary file"),
    ],
)
def test_grouping_rejects_incomplete_and_unrelated_files(train_directory, names, message):
    for name in ("vocab", "expected.json"):
        shutil.copy(SEE / name, train_directory)
    (train_directory / "notes").write_text("Step 500")
    with pytest.raises(InputError, match=message):
        group_files([train_directory / name for name in names])
