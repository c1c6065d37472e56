"""Readers for other programs' files: one package for each program, listed in `IMPORTERS`.

This module imports none of them, so that loading ptrgen's own files needs none of their libraries.
"""

from collections.abc import Container
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple

HUB_PREFIX = "hf:"
INDEX_SUFFIX = ".index"  # of the file that identifies a TensorFlow checkpoint
METADATA_FILE = "vocab_metadata.tsv"  # the words by id, which the paper's code writes in training

# Each format, and the function that the package's `reader` module has for it:
#   tensorflow  read_checkpoint(index_path, vocab) -> (Engine, ModelCard)
#   torch       read_checkpoint(torch_file, vocab) -> (Engine, ModelCard)
#   json        read_trace(content, name, label) -> Trace
#   hub         load_model(name) -> Engine
ImporterFormat = Literal["tensorflow", "torch", "json", "hub"]


class Importer(NamedTuple):
    package: str
    program: str  # its name in error messages
    format: ImporterFormat
    key: str = ""  # a top-level key that identifies the program's files, if the format is shared


IMPORTERS = (
    Importer("abisee", "abisee/pointer-generator", "tensorflow"),
    Importer("pointer_summarizer", "pointer_summarizer", "torch", "encoder_state_dict"),
    Importer("opennmt", "OpenNMT-py", "torch", "opt"),
    Importer("attn_vis", "attn_vis", "json", "article_lst"),
    Importer("huggingface", "transformers", "hub"),
)


def find_reader(file_format: ImporterFormat, keys: Container[str] = ()) -> ModuleType:
    """Import the reader of a file with the top-level `keys`, or raise `NoImporterError`."""
    for importer in IMPORTERS:
        if importer.format == file_format and (not importer.key or importer.key in keys):
            return import_module(f"{__name__}.{importer.package}.reader")
    raise NoImporterError(file_format)


class NoImporterError(LookupError):
    pass


def is_hub_name(name: str) -> bool:
    return name.startswith(HUB_PREFIX)


def get_short_name(hub_name: str) -> str:
    return Path(hub_name.removeprefix(HUB_PREFIX)).expanduser().resolve().name
