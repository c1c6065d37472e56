import shutil
import zipfile

import openpyxl
import pytest

import ptrgen
from ptrgen import InputError
from ptrgen.checkpoints.loader import group_files
from tests.support import ATULKUM, CHECKPOINT_FIXTURES

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
SEE = CHECKPOINT_FIXTURES / "see_cov"


@pytest.mark.parametrize("name", ["model.safetensors", "model_step_9.pt", "model.index", "see.zip"])
def test_lfs_pointer_is_named(tmp_path, name):
    (tmp_path / name).write_text(LFS_POINTER)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(InputError, match=f"{name} is a Git LFS pointer"):
            ptrgen.load(path)


def test_lfs_pointer_is_named_as_vocab_data_file_or_upload(tmp_path):
    run = shutil.copytree(SEE, tmp_path / "run")
    pointer = next(run.glob("train/*.data-*"))
    pointer.write_text(LFS_POINTER)
    upload = shutil.copy(pointer, tmp_path / "upload.pt")
    for load in (
        lambda: ptrgen.load(run),
        lambda: ptrgen.load(ATULKUM, vocab=pointer),
        lambda: group_files([upload]),
    ):
        with pytest.raises(InputError, match="is a Git LFS pointer"):
            load()


def test_spreadsheet_is_named(tmp_path):
    openpyxl.Workbook().save(tmp_path / "pairs.xlsx")
    (tmp_path / "pairs.csv").write_text("source,target\na,b\n")
    for name in ("pairs.xlsx", "pairs.csv"):
        with pytest.raises(InputError, match=f"{name} is a spreadsheet.*, not a model"):
            ptrgen.load(tmp_path / name)


def test_truncated_or_unrelated_zip_is_named(tmp_path):
    shutil.make_archive(tmp_path / "see", "zip", SEE)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "see.zip").read_bytes()[:5000])
    with pytest.raises(InputError, match="truncated: it is a zip archive without its end"):
        ptrgen.load(tmp_path / "cut.zip")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.write(ATULKUM, "model.pt")
    with pytest.raises(InputError, match="Extract it, and open the model inside"):
        ptrgen.load(tmp_path / "other.zip")
