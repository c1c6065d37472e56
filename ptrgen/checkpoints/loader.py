"""Loads any supported file, and finds the checkpoints in a directory, zip or upload.

A file's format is detected from its content. Only TensorFlow's files, which refer to each other by
name, are identified by name. An importer is imported only when a file of its format is loaded.
"""

import glob
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ptrgen.checkpoints import archives, diagnosis, native
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.importers import (
    IMPORTERS,
    INDEX_SUFFIX,
    METADATA_FILE,
    NoImporterError,
    find_reader,
)
from ptrgen.checkpoints.weights import ADAPTER_HINT
from ptrgen.core.errors import InputError
from ptrgen.core.file_io import PARTIAL_SUFFIX, read_lines
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from ptrgen.core.trace import Trace
from ptrgen.inference.engine import Engine

_MAX_JSON_BYTES = 64_000_000
_MAX_RECORDINGS_PER_FILE = 1_000
_SUPPORTED_FORMATS_HINT = (
    "ptrgen opens its own checkpoints and traces, and files of "
    f"{', '.join(importer.program for importer in IMPORTERS if importer.format != 'hub')}. "
    + ADAPTER_HINT
)
_TENSORFLOW_STATE_FILE = "checkpoint"  # names the latest checkpoint of its directory
_TENSORFLOW_DATA = re.compile(r"\.data-\d{5}-of-\d{5}")
_TENSORFLOW_AUXILIARY = re.compile(r"checkpoint(_best)?|.*\.(meta|pbtxt)|events\.out\.tfevents\..*")
_JSON_SEPARATOR = re.compile(r"[\s,]*")


def detect_format(
    path: Path,
) -> Literal["safetensors", "torch", "tensorflow", "zip", "json"] | None:
    """Detect the format. "zip" means zipped TensorFlow checkpoints; PyTorch's zips are "torch"."""
    if path.suffix == INDEX_SUFFIX:
        return "tensorflow"
    try:
        with path.open("rb") as file:
            header = file.read(1024)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if header[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if header.startswith(b"PK\x03\x04"):
        return "zip" if zipfile.is_zipfile(path) and _list_zipped_indexes(path) else "torch"
    if re.match(rb"\x80[\x02-\x05]", header):
        return "torch"
    return "json" if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', header) else None


def load_file(path: Path, vocab: Path | None = None) -> tuple[Engine, ModelCard] | list[Trace]:
    """Return the model in `path` with its card, or the traces if it is a JSON file."""
    data_files = path.parent.glob(f"{glob.escape(path.stem)}.data-*")
    diagnosis.check_not_lfs_pointers([path, *data_files, *filter(None, [vocab])])
    match detect_format(path):
        case "safetensors":
            checkpoint = native.load(path)
            return checkpoint.build_engine(path.stem), checkpoint.card
        case "tensorflow" | "zip":
            return find_reader("tensorflow").read_checkpoint(find_model_file(path), vocab)
        case "torch":
            from ptrgen.checkpoints.importers.torch_reader import open_torch_file

            diagnosis.check_zip_is_model(path)
            with open_torch_file(path) as file, suppress(NoImporterError):
                return find_reader("torch", file.content).read_checkpoint(file, vocab)
            keys = ", ".join(key[:30] for key in list(file.content)[:6]) or "no keys"
            raise InputError(
                f"{path} is a PyTorch file of an unknown format ({keys}). {_SUPPORTED_FORMATS_HINT}"
            )
        case "json":
            return read_recordings(path)
    diagnosis.check_not_table(path)
    problem = "has an unknown format" if path.stat().st_size else "is empty"
    raise InputError(f"{path} {problem}. {_SUPPORTED_FORMATS_HINT}")


def list_checkpoints(path: Path) -> list[Path]:
    """List the checkpoints of a directory or zip, oldest first. The last is loaded by default.

    For any other file, the list contains that file alone.
    """
    if not path.is_dir():
        if _TENSORFLOW_DATA.fullmatch(path.suffix):
            return [path.with_suffix(INDEX_SUFFIX)]
        if detect_format(path) == "zip":
            return _sort_tensorflow_checkpoints(path, _list_zipped_indexes(path))
        return [path]
    if (best := path / BEST_CHECKPOINT_FILE).is_file():
        return [*sort_by_step(list(path.glob("snapshots/*.safetensors"))), best]
    files = [file for file in path.iterdir() if file.is_file() and file.suffix != PARTIAL_SUFFIX]
    files = [file for file in files if not _TENSORFLOW_DATA.fullmatch(file.suffix)]
    if checkpoints := [file for file in files if detect_format(file) in ("safetensors", "torch")]:
        return sort_by_step(checkpoints)
    for subdirectory in ("", "train/", "*/train/"):
        if indexes := list(path.glob(f"{subdirectory}[!.]*{INDEX_SUFFIX}")):
            return _sort_tensorflow_checkpoints(path, indexes)
    diagnosis.check_not_lfs_pointers(files)
    raise InputError(f"{path} is not a training directory: it contains no checkpoint.")


def find_model_file(path: Path) -> Path:
    """Return `path` itself, or the default checkpoint if it is a directory or zip."""
    return list_checkpoints(path)[-1]


def sort_by_step(files: list[Path]) -> list[Path]:
    """Sort by the numbers in the file names, where every supported trainer writes the step."""
    return sorted(
        files, key=lambda file: ([int(n) for n in re.findall(r"\d{1,30}", file.name)], file)
    )


def group_files(paths: list[Path]) -> tuple[list[Path], Path | None]:
    """Split the files of one directory into those to load and their vocabulary file, if any."""
    data_files = [path for path in paths if _TENSORFLOW_DATA.fullmatch(path.suffix)]
    for path in data_files:
        if (index := path.with_suffix(INDEX_SUFFIX)) not in paths:
            raise InputError(
                f"{path} is an incomplete TensorFlow checkpoint. Provide {index.name} too."
            )
    for path in paths:
        if path.suffix == INDEX_SUFFIX and not any(file.stem == path.stem for file in data_files):
            raise InputError(
                f"{path} is an incomplete TensorFlow checkpoint. Provide "
                f"{path.stem}.data-00000-of-00001 too."
            )
    auxiliary_files = [
        path for path in paths if data_files and _TENSORFLOW_AUXILIARY.fullmatch(path.name)
    ]
    formats = {
        path: detect_format(path) for path in paths if path not in data_files + auxiliary_files
    }
    models = sort_by_step([path for path, file_format in formats.items() if file_format])
    others = [path for path, file_format in formats.items() if not file_format]
    accepts_vocab = any(
        file_format in ("torch", "tensorflow", "zip") for file_format in formats.values()
    )
    if others and not accepts_vocab:
        if not models:
            load_file(others[0])  # raises an InputError that describes the file
        raise InputError(
            f"{others[0]} is not a checkpoint, and {models[0]} needs no vocabulary file."
        )
    metadata_files = [path for path in others if data_files and path.name == METADATA_FILE]
    if len(unrecognized := [path for path in others if path not in metadata_files]) > 1:
        raise InputError(
            f"{unrecognized[0]} and {unrecognized[1]} are not checkpoints. Only one can be a "
            "vocabulary file."
        )
    return models, next(iter(metadata_files + unrecognized), None)


def read_recordings(path: Path) -> list[Trace]:
    """Read every trace of a JSON file: one object, an array, or concatenated objects."""
    text = "".join(read_lines(path, _MAX_JSON_BYTES)).strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1].strip()
    objects: list[tuple[Any, str]] = []
    start, decoder = 0, json.JSONDecoder()
    while start < len(text) or not objects:
        try:
            content, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            prefix = f"After recording {len(objects):,}, the rest of " if objects else ""
            raise InputError(f"{prefix}{path} is not valid JSON: {error}.") from None
        objects.append((content, text[start:end]))
        if len(objects) > _MAX_RECORDINGS_PER_FILE:
            raise InputError(
                f"{path} contains more than {_MAX_RECORDINGS_PER_FILE:,} recordings. Split it."
            )
        start = separator.end() if (separator := _JSON_SEPARATOR.match(text, end)) else end
    if len(objects) == 1:
        return [_parse_recording(*objects[0], path.stem, str(path))]
    return [
        _parse_recording(
            content, json_text, f"{path.stem} {number}", f"recording {number} of {path}"
        )
        for number, (content, json_text) in enumerate(objects, 1)
    ]


def _parse_recording(content: object, text: str, name: str, label: str) -> Trace:
    if isinstance(content, dict):
        with suppress(NoImporterError):
            return find_reader("json", content).read_trace(content, name, label)
        if "format_version" in content:
            return Trace.from_json(text)
    raise InputError(f"{label} is JSON, but neither a ptrgen trace nor an attn_vis file.")


def _list_zipped_indexes(archive: Path) -> list[Path]:
    return [member for member in archives.list_members(archive) if member.suffix == INDEX_SUFFIX]


def _sort_tensorflow_checkpoints(root: Path, indexes: list[Path]) -> list[Path]:
    """Sort `indexes` by step, with the checkpoint that the state file names last.

    The paper's code writes its run to `train` and copies of its best checkpoints to `eval`, so
    those in `train` take precedence.
    """
    indexes = [index for index in indexes if index.parent.name == "train"] or indexes
    directory, *other_directories = sorted({index.parent for index in indexes})
    if other_directories:
        raise InputError(
            f"{root} contains several training runs. Specify one, such as "
            f"{sort_by_step(indexes)[-1]}."
        )
    latest = None
    if archives.is_file(state_file := directory / _TENSORFLOW_STATE_FILE):
        state = archives.read_bytes(state_file, 1_000_000).decode(errors="replace")
        if match := re.match(r'model_checkpoint_path: "(.*)"', state):
            latest = re.split(r"[/\\]", match[1])[-1]
    return sorted(sort_by_step(indexes), key=lambda index: index.stem == latest)
