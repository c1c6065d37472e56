"""Reads checkpoints of atulkum/pointer_summarizer, which store no settings or vocabulary."""

from pathlib import Path

from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.importers import vocab_files
from ptrgen.checkpoints.importers.pointer_summarizer.beam import PaperBeam
from ptrgen.checkpoints.importers.pointer_summarizer.network import (
    PointerSummarizerNetwork,
    PointerSummarizerSettings,
)
from ptrgen.checkpoints.importers.torch_reader import TorchFile
from ptrgen.checkpoints.weights import build_and_load, get_matrix_size, parse_step, rename_weights
from ptrgen.core.errors import InputError
from ptrgen.core.run_options import SearchSettings
from ptrgen.inference.engine import Engine, Origin
from ptrgen.inference.protocol import Network
from ptrgen.text.codec import TextCodec
from ptrgen.text.pretokenized import PretokenizedTokenizer

_PROGRAM_SEARCH = SearchSettings(beam=4, min_length=35, max_length=100, truncate=400)
WEIGHT_PREFIXES = {
    "encoder.embedding.": "source_embedding.",
    "encoder.lstm.": "encoder.",
    "encoder.W_h.": "attention.W_h.",
    "reduce.reduce_h.": "bridge.0.",
    "reduce.reduce_c.": "bridge.1.",
    "decoder.embedding.": "target_embedding.",
    "decoder.x_context.": "decoder_input.",
    **{
        f"decoder.lstm.{n}_l0": f"decoder.{n}"
        for n in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    },
    "decoder.attention_network.": "attention.",
    "decoder.out1.": "generator.0.",
    "decoder.out2.": "generator.1.",
    "decoder.p_gen_linear.": "switch.",
}


def read_checkpoint(file: TorchFile, vocab: Path | None) -> tuple[Engine, ModelCard]:
    path = file.path
    stored = {
        f"{part}.{name}": tensor
        for part in ("encoder", "reduce", "decoder")
        for name, tensor in file.read_state_dict(f"{part}_state_dict").items()
    }
    weights = rename_weights(stored, WEIGHT_PREFIXES)
    settings = PointerSummarizerSettings(
        vocab_size=get_matrix_size(path, stored, "encoder.embedding.weight", 0),
        emb_dim=get_matrix_size(path, stored, "encoder.embedding.weight", 1),
        hidden_dim=get_matrix_size(path, stored, "encoder.lstm.weight_hh_l0", 1),
        pointer_gen="switch.weight" in weights,
        is_coverage="attention.W_c.weight" in weights,
    )
    network = build_and_load(path, lambda: PointerSummarizerNetwork(settings), weights)
    vocab = vocab or path.with_name(vocab_files.VOCAB_FILE)
    if not vocab.is_file():
        raise InputError(
            f"{path} is a pointer_summarizer checkpoint, which needs its vocabulary file. Provide "
            f"that too, or put it in the checkpoint's directory: there is no {vocab}."
        )
    vocab_file = vocab_files.read_vocabulary(
        vocab, settings.vocab_size, python_version=2 if file.from_python2 else 3
    )
    card = ModelCard(
        step=parse_step(file.content.get("iter")), limits=" ".join(vocab_file.warnings)
    )
    return build_engine(path.name, network, vocab_file, "pointer_summarizer"), card


def build_engine(
    name: str, network: Network, vocab_file: vocab_files.VocabFile, architecture: str
) -> Engine:
    """Build an engine with the paper's beam search, which pointer_summarizer also uses."""
    vocabulary, warnings = vocab_file
    codec = TextCodec(vocabulary, vocabulary, PretokenizedTokenizer(vocabulary))
    origin = Origin(
        architecture, create_beam=PaperBeam, program_search=_PROGRAM_SEARCH, notices=tuple(warnings)
    )
    return Engine(
        name, network, codec, SearchSettings(max_length=_PROGRAM_SEARCH.max_length), origin
    )
