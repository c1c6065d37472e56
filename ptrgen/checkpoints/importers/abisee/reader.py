"""Reads checkpoints of abisee/pointer-generator, the paper's own TensorFlow code."""

import re
from pathlib import Path

import torch
from torch import Tensor

from ptrgen.checkpoints import archives
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.importers import METADATA_FILE, tensorflow_reader, vocab_files
from ptrgen.checkpoints.importers.abisee.network import SeeNetwork
from ptrgen.checkpoints.importers.pointer_summarizer.network import PointerSummarizerSettings
from ptrgen.checkpoints.importers.pointer_summarizer.reader import build_engine
from ptrgen.checkpoints.importers.tensorflow_reader import Variable
from ptrgen.checkpoints.weights import ADAPTER_HINT, build_and_load, check_shapes, parse_step
from ptrgen.core.errors import InputError
from ptrgen.inference.engine import Engine

_DECODER = "seq2seq/decoder/attention_decoder"
_EMBEDDING = "seq2seq/embedding/embedding"
_PROJECTION = "seq2seq/output_projection/w"
_COVERAGE = f"{_DECODER}/coverage/w_c"
_SWITCH = f"{_DECODER}/calculate_pgen/Linear"
_REDUCE = "seq2seq/reduce_final_st"
# Each LSTM's TensorFlow scope, and a template for the names of its torch parameters.
_LSTM_NAME_TEMPLATES = {
    "seq2seq/encoder/bidirectional_rnn/fw/lstm_cell": "encoder.{}_l0",
    "seq2seq/encoder/bidirectional_rnn/bw/lstm_cell": "encoder.{}_l0_reverse",
    f"{_DECODER}/lstm_cell": "decoder.{}",
}
_OPTIMIZER_SLOT = re.compile(r".*/(Adagrad|Adam)(_\d+)?")


def read_checkpoint(index_path: Path, vocab: Path | None) -> tuple[Engine, ModelCard]:
    stored = tensorflow_reader.read_index(index_path)
    variables = {
        # TensorFlow 1.0 had other names for an LSTM's weights.
        name.replace("cell/weights", "cell/kernel").replace("cell/biases", "cell/bias"): variable
        for name, variable in stored.items()
        if name.startswith("seq2seq/") and not _OPTIMIZER_SLOT.fullmatch(name)
    }
    settings = _infer_settings(index_path, variables)
    layout = _build_layout(settings)
    expected_shapes = {name: shape for name, (_, shape) in layout.items()}
    check_shapes(
        index_path, {name: variable.shape for name, variable in variables.items()}, expected_shapes
    )
    if "global_step" in stored and stored["global_step"].shape == ():
        variables["global_step"] = stored["global_step"]
    values = tensorflow_reader.read_values(variables)
    vocab_file = _read_vocabulary(index_path, vocab, settings.vocab_size)

    weights: dict[str, Tensor] = {}
    for name, (torch_name, _) in layout.items():
        weights |= _convert_variable(name, torch_name, values[name], settings)
    network = build_and_load(index_path, lambda: SeeNetwork(settings), weights)
    step = values["global_step"].item() if "global_step" in values else None
    card = ModelCard(step=parse_step(step), limits=" ".join(vocab_file.warnings))
    return build_engine(index_path.stem, network, vocab_file, "abisee/pointer-generator"), card


def _infer_settings(index_path: Path, variables: dict[str, Variable]) -> PointerSummarizerSettings:
    for name in (_EMBEDDING, _PROJECTION):
        if name not in variables or len(variables[name].shape) != 2:
            raise InputError(
                f"{index_path} is a TensorFlow checkpoint, but not of abisee/pointer-generator: it "
                f"lacks the matrix {name}. {ADAPTER_HINT}"
            )
    return PointerSummarizerSettings(
        vocab_size=variables[_EMBEDDING].shape[0],
        emb_dim=variables[_EMBEDDING].shape[1],
        hidden_dim=variables[_PROJECTION].shape[0],
        pointer_gen=f"{_SWITCH}/Matrix" in variables,
        is_coverage=_COVERAGE in variables,
    )


def _build_layout(settings: PointerSummarizerSettings) -> dict[str, tuple[str, tuple[int, ...]]]:
    """Map each required TensorFlow variable to its torch name and its TensorFlow shape."""
    vocab_size, embed_dim, hidden_dim = settings.vocab_size, settings.emb_dim, settings.hidden_dim
    bidirectional_dim = 2 * hidden_dim
    layout: dict[str, tuple[str, tuple[int, ...]]] = {
        _EMBEDDING: ("embedding.weight", (vocab_size, embed_dim)),
        f"{_DECODER}/W_h": ("attention.W_h.weight", (1, 1, bidirectional_dim, bidirectional_dim)),
        f"{_DECODER}/v": ("attention.v.weight", (bidirectional_dim,)),
    }

    def add_layer(
        torch_name: str, matrix: str, bias: str, in_features: int, out_features: int
    ) -> None:
        layout[matrix] = f"{torch_name}.weight", (in_features, out_features)
        layout[bias] = f"{torch_name}.bias", (out_features,)

    def add_linear(torch_name: str, scope: str, in_features: int, out_features: int) -> None:
        add_layer(torch_name, f"{scope}/Matrix", f"{scope}/Bias", in_features, out_features)

    for scope, torch_name in _LSTM_NAME_TEMPLATES.items():
        layout[f"{scope}/kernel"] = torch_name, (embed_dim + hidden_dim, 4 * hidden_dim)
        layout[f"{scope}/bias"] = torch_name, (4 * hidden_dim,)
    add_layer(
        "bridge.0",
        f"{_REDUCE}/w_reduce_h",
        f"{_REDUCE}/bias_reduce_h",
        bidirectional_dim,
        hidden_dim,
    )
    add_layer(
        "bridge.1",
        f"{_REDUCE}/w_reduce_c",
        f"{_REDUCE}/bias_reduce_c",
        bidirectional_dim,
        hidden_dim,
    )
    add_linear("decoder_input", f"{_DECODER}/Linear", embed_dim + bidirectional_dim, embed_dim)
    add_linear(
        "attention.decode_proj",
        f"{_DECODER}/Attention/Linear",
        bidirectional_dim,
        bidirectional_dim,
    )
    add_linear(
        "generator.0",
        f"{_DECODER}/AttnOutputProjection/Linear",
        hidden_dim + bidirectional_dim,
        hidden_dim,
    )
    add_layer("generator.1", _PROJECTION, "seq2seq/output_projection/v", hidden_dim, vocab_size)
    if settings.pointer_gen:
        add_linear("switch", _SWITCH, 2 * bidirectional_dim + embed_dim, 1)
    if settings.is_coverage:
        layout[_COVERAGE] = "attention.W_c.weight", (1, 1, 1, bidirectional_dim)
    return layout


def _convert_variable(
    name: str, torch_name: str, value: Tensor, settings: PointerSummarizerSettings
) -> dict[str, Tensor]:
    """Convert a variable to torch parameters. Matrices are (in, out) there and (out, in) here."""
    if name.rpartition("/")[0] in _LSTM_NAME_TEMPLATES:
        input_gate, cell_gate, forget_gate, output_gate = value.chunk(4, dim=-1)
        gates = torch.cat(
            [input_gate, forget_gate, cell_gate, output_gate], dim=-1
        )  # in torch's order
        if name.endswith("bias"):
            return {torch_name.format("bias_ih"): gates}
        weight_ih, weight_hh = gates.T.split([settings.emb_dim, settings.hidden_dim], dim=1)
        return {
            torch_name.format("weight_ih"): weight_ih,
            torch_name.format("weight_hh"): weight_hh,
        }
    if name == _EMBEDDING or torch_name.endswith("bias"):
        return {torch_name: value}
    return {torch_name: value[None] if value.dim() == 1 else value.flatten(0, -2).T}


def _read_vocabulary(
    index_path: Path, vocab: Path | None, vocab_size: int
) -> vocab_files.VocabFile:
    """Read the vocabulary. vocab_metadata.tsv, which training wrote, takes precedence."""
    if archives.is_file(metadata_file := index_path.with_name(METADATA_FILE)):
        vocab_file = vocab_files.read_vocabulary(metadata_file, vocab_size, python_version=None)
        if vocab:
            vocab_files.check_matches_metadata(vocab, metadata_file, vocab_file.vocabulary)
        return vocab_file
    # The vocabulary file may be a sibling of the checkpoint, its `train` directory or its zip.
    anchors = [index_path, index_path.parent if index_path.parent.name == "train" else None]
    candidates = [
        p.with_name(vocab_files.VOCAB_FILE)
        for p in (*anchors, archives.find_parent_archive(index_path))
        if p
    ]
    if not (vocab := vocab or next(filter(archives.is_file, candidates), None)):
        raise InputError(
            f"{index_path} is a checkpoint of abisee/pointer-generator, which needs its "
            "vocabulary file. Provide that too, or put it in the checkpoint's directory under "
            f"the name {vocab_files.VOCAB_FILE}."
        )
    return vocab_files.read_vocabulary(vocab, vocab_size, python_version=None)
