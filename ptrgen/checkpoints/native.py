"""Our format: one safetensors file whose header holds settings, vocabulary and card."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel

from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.weights import build_and_load
from ptrgen.core import migrations
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.run_options import SearchSettings
from ptrgen.inference.engine import Engine, Origin
from ptrgen.inference.native_network import NativeNetwork
from ptrgen.model.network import PointerGenerator
from ptrgen.model.settings import NetworkSettings
from ptrgen.text.casing import Casing
from ptrgen.text.codec import TextCodec
from ptrgen.text.spacing import Spacing
from ptrgen.text.tokenizer import Tokenizer
from ptrgen.text.tokenizer_factory import TokenKind, make_tokenizer
from ptrgen.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from ptrgen.text.words import WordTokenizer

_HEADER_KEY = "ptrgen"
_RESUME_KEY = "resume"  # the metadata key of `ResumeData`, and the prefix of its tensor names


class TextSettings(BaseModel, frozen=True):
    """How a model tokenizes its input and formats its output."""

    tokens: TokenKind = "words"
    keep_case: bool = False
    casing: Casing | None = None
    spacing: Spacing | None = None  # only for word tokens


class Checkpoint(NamedTuple):
    network: PointerGenerator
    vocabulary: Vocabulary
    card: ModelCard
    search: SearchSettings = SearchSettings()
    text: TextSettings = TextSettings()

    @property
    def tokenizer(self) -> Tokenizer:
        if self.text.spacing:
            return WordTokenizer(
                self.text.keep_case, known=self.vocabulary, learned_spacing=self.text.spacing
            )
        return make_tokenizer(self.text.tokens, self.text.keep_case, self.vocabulary)

    def build_engine(self, name: str) -> Engine:
        codec = TextCodec(self.vocabulary, self.vocabulary, self.tokenizer, self.text.casing)
        origin = Origin(variant=self.network.settings.variant)
        return Engine(name, NativeNetwork(self.network).eval(), codec, self.search, origin)

    def with_card(self, **changes: object) -> Checkpoint:
        return self._replace(card=self.card.model_copy(update=changes))


class ResumeData(NamedTuple):
    """The training state that an unfinished run stores beside its weights."""

    metadata: dict[str, Any]
    tensors: dict[str, torch.Tensor]


class _Header(BaseModel):
    format_version: int
    settings: NetworkSettings
    search: SearchSettings
    text: TextSettings = TextSettings()
    vocabulary: list[str]
    counts: list[int] = []
    card: ModelCard


def save(
    checkpoint: Checkpoint, path: Path, half: bool = False, resume_data: ResumeData | None = None
) -> None:
    """Write a checkpoint atomically."""
    network, vocabulary, card, search, text = checkpoint
    header = _Header(
        format_version=migrations.CHECKPOINT_VERSION,
        settings=network.settings,
        search=search,
        text=text,
        vocabulary=vocabulary.words,
        counts=vocabulary.counts,
        card=card,
    )
    dtype = torch.float16 if half else torch.float32
    tensors, metadata = network.state_dict(), {_HEADER_KEY: header.model_dump_json()}
    if resume_data:
        tensors |= {f"{_RESUME_KEY}.{name}": t for name, t in resume_data.tensors.items()}
        metadata[_RESUME_KEY] = json.dumps(resume_data.metadata)
    copies = {name: t.to("cpu", dtype, copy=True) for name, t in tensors.items()}
    write_file_atomically(path, safetensors.torch.save(copies, metadata))


def load(path: Path) -> Checkpoint:
    """Open a checkpoint on the CPU, in single precision."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header, version = _read_header(path, file.metadata() or {})
            names = [name for name in file.offset_keys() if not name.startswith(_RESUME_KEY)]
            weights = {name: file.get_tensor(name) for name in names}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is not a whole safetensors file ({error}).") from None
    weights = migrations.migrate_checkpoint_tensors(weights, version)
    network = build_and_load(path, lambda: PointerGenerator(header.settings), weights)
    vocabulary = Vocabulary(header.vocabulary, counts=header.counts)
    return Checkpoint(network, vocabulary, header.card, header.search, header.text)


def load_resume_data(path: Path) -> ResumeData:
    """`path` must be a checkpoint that `load` has accepted."""
    with safetensors.safe_open(path, framework="pt") as file:
        names = [name for name in file.offset_keys() if name.startswith(_RESUME_KEY)]
        # Copies, so that the file is not kept mapped: Windows could then not replace it.
        tensors = {n.removeprefix(f"{_RESUME_KEY}."): file.get_tensor(n).clone() for n in names}
        metadata = file.metadata()
    _, version = _read_header(path, metadata)
    try:
        progress = migrations.migrate_training_progress(json.loads(metadata[_RESUME_KEY]), version)
    except migrations.READ_ERRORS:
        raise InputError(f"{path} does not say where its run stopped.") from None
    return ResumeData(progress, migrations.migrate_checkpoint_tensors(tensors, version))


def _read_header(path: Path, metadata: dict[str, str]) -> tuple[_Header, int]:
    """Return the migrated header, and the format version in which it was stored."""
    if _HEADER_KEY not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a ptrgen checkpoint.")
    what = f"The header of {path}"
    stored = migrations.parse_versioned_json(
        what, metadata[_HEADER_KEY], migrations.CHECKPOINT_VERSION
    )
    try:
        current = migrations.migrate_checkpoint_header(stored)
    except migrations.READ_ERRORS:
        raise InputError(f"{path} has a damaged header: it lacks its settings or card.") from None
    header = validate_model(_Header, current, f"{path} has a damaged header: ")
    words, size = header.vocabulary, header.settings.vocab_size
    if len(words) != size:
        raise InputError(f"{path} lists {len(words):,} words for a vocabulary of {size:,}.")
    if len(header.counts) not in (0, size):
        raise InputError(f"{path} lists {len(header.counts):,} counts for {size:,} words.")
    if tuple(words[: len(SPECIAL_TOKENS)]) != SPECIAL_TOKENS:
        raise InputError(
            f"The vocabulary of {path} does not start with {' '.join(SPECIAL_TOKENS)}."
        )
    return header, stored["format_version"]
