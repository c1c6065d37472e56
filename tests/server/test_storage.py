import os
import time

import pytest

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints import native
from ptrgen.core import limits
from ptrgen.server.config import ServerConfig
from ptrgen.server.history import build_timeline
from ptrgen.server.model_registry import list_saved_models
from ptrgen.server.model_uploads import add_models
from ptrgen.server.storage import Store
from tests.support import ATULKUM, CHECKPOINT_FIXTURES, OPENNMT, make_tiny_checkpoint


def add_data_item(store, name, size=10):
    return store.add_item("data", name, name, {"f": b"x" * size})


def upload_files(*paths):
    return add_models(Store.from_host(), [(p.name, p.read_bytes()) for p in paths])


def test_item_id_is_not_reused_after_deletion():
    store = Store.from_host()
    first = add_data_item(store, "trained-1")
    assert [add_data_item(store, name).id for name in ("trained-{}", "../x")] == ["trained-2", "_x"]
    store.delete_item(first)
    assert add_data_item(store, "trained-{}").id == "trained-3"
    assert [item.id for item in Store.from_host().list_items()] == ["trained-2", "_x", "trained-3"]


def test_add_rejects_item_over_quota_without_evicting(monkeypatch):
    monkeypatch.setattr(limits, "MAX_USER_STORAGE_BYTES", 1000)
    store = Store.from_visitor_token("a")
    existing = add_data_item(store, "old", 600)
    with pytest.raises(InputError, match="Delete something"):
        add_data_item(store, "new", 600)
    assert store.list_items() == [existing]
    assert Store.from_visitor_token("b").list_items() == Store.from_host().list_items() == []


def test_visitor_store_expires_relative_to_last_visit():
    stores = [Store.from_visitor_token(token) for token in ("inactive", "returning")]
    expired_time = time.time() - (limits.STORAGE_RETENTION_DAYS + 1) * 86_400
    for store in stores:
        add_data_item(store, "a")
    for store in stores:
        os.utime(store.directory, (expired_time, expired_time))
    stores[1].record_visit()
    add_data_item(Store.from_visitor_token("another"), "a")
    assert [len(store.list_items()) for store in stores] == [0, 1]


def test_upload_groups_only_checkpoints_of_same_run(tmp_path):
    files = {"step-1": (1, 0), "model": (2, 0), "other": (3, 7)}
    for name, (step, seed) in files.items():
        model = make_tiny_checkpoint().with_card(step=step, training={"seed": seed})
        native.save(model, tmp_path / f"{name}.safetensors")
    upload_files(*tmp_path.glob("*.safetensors"), OPENNMT)
    upload_files(ATULKUM, ATULKUM.with_name("vocab"))
    models = {
        name: model
        for name, (_, model) in list_saved_models(Store.from_host(), ServerConfig()).items()
    }
    assert {name: list(build_timeline(model)) for name, model in models.items()} == {
        "model": ["1", "2"], "other": ["3"], "model_step_900": ["900"], ATULKUM.name: ["450"],
    }  # fmt: skip


def test_invalid_upload_leaves_store_unchanged_and_hides_paths(tmp_path):
    existing_items = upload_files(OPENNMT)
    (corrupt_path := tmp_path / "bad.pt").write_bytes(OPENNMT.read_bytes()[:999])
    with pytest.raises(InputError, match=r"^bad\.pt "):
        upload_files(OPENNMT, corrupt_path)
    assert Store.from_host().list_items() == existing_items


def test_upload_over_file_limit_opens_no_file():
    with pytest.raises(InputError, match="You chose 13 files; the limit is 12"):
        upload_files(*[OPENNMT] * 13)
    assert Store.from_host().list_items() == []


@pytest.mark.parametrize("prefix", ["", "x" * 70, "模型" * 100])
@pytest.mark.parametrize("vocab_file", ["vocab", "train/vocab_metadata.tsv"])
def test_upload_accepts_multi_file_tensorflow_checkpoint(vocab_file, prefix):
    run_directory = CHECKPOINT_FIXTURES / "see_cov"
    files = [
        (prefix + path.name, path.read_bytes()) for path in run_directory.glob("train/model.*")
    ]
    vocab = run_directory / vocab_file
    add_models(Store.from_host(), [*files, (vocab.name, vocab.read_bytes())])
    ((_, uploaded),) = list_saved_models(Store.from_host(), ServerConfig()).values()
    assert (
        uploaded.trace("zorp said so").steps
        == ptrgen.load(run_directory, "cpu").trace("zorp said so").steps
    )
