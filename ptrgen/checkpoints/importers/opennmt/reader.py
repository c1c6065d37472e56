"""Reads OpenNMT-py checkpoints, 0.x to 3.x. An unsupported option is rejected by name."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor

from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.importers.opennmt import vocabulary
from ptrgen.checkpoints.importers.opennmt.beam import OldOpenNMTBeam, OpenNMTBeam
from ptrgen.checkpoints.importers.opennmt.network import OpenNMTNetwork, RNNSettings
from ptrgen.checkpoints.importers.opennmt.transformer import OpenNMTTransformer, TransformerSettings
from ptrgen.checkpoints.importers.pickle_reader import PickledObject, get_elements, get_fields
from ptrgen.checkpoints.importers.torch_reader import TorchFile
from ptrgen.checkpoints.weights import ADAPTER_HINT, build_and_load, parse_step, rename_weights
from ptrgen.core.errors import InputError, validate_model
from ptrgen.core.run_options import SearchSettings
from ptrgen.inference.engine import Engine, Origin
from ptrgen.text.codec import TextCodec

_MAX_OPTIONS = 1_000

# The supported values of each option. The first is the default for releases that lack the option.
_SupportedValues = dict[str, tuple[object, ...]]
_COMMON_OPTIONS: _SupportedValues = {
    "model_task": ("seq2seq",),
    "model_type": ("text",),
    "decoder_type": ("rnn", "transformer"),
    "copy_attn": (True,),
    "generator_function": ("softmax",),
    "n_src_feats": (0,),
    "decoder_start_token": ("<s>",),
    "lora_layers": ("",),
    "lora_embedding": (False,),
    "quant_layers": ("",),
}
_RNN_OPTIONS: _SupportedValues = {
    "encoder_type": ("rnn", "brnn"),
    "rnn_type": ("LSTM", "GRU"),
    "global_attention": ("general", "mlp", "dot"),
    "global_attention_function": ("softmax",),
    "context_gate": (None,),
    "position_encoding": (False,),
}
_TRANSFORMER_OPTIONS: _SupportedValues = {
    "encoder_type": ("transformer",),
    "self_attn_type": ("scaled-dot", "scaled-dot-flash"),
    "pos_ffn_activation_fn": ("relu", "gelu"),
    "layer_norm": ("standard",),
    "max_relative_positions": (0,),
    "relative_positions_buckets": (0,),
    "parallel_residual": (False,),
    "multiquery": (False,),
    "num_kv": (0,),
    "sliding_window": (0,),
    "num_experts": (0,),
}
# These only filter or corrupt training data. Any other transform changes the model's tokens.
_TRAINING_ONLY_TRANSFORMS = ("filtertoolong", "clean", "switchout", "tokendrop", "tokenmask")

_WEIGHT_PREFIXES = {
    "encoder.embeddings.make_embedding.emb_luts.0.": "source_embedding.",
    "decoder.embeddings.make_embedding.emb_luts.0.": "target_embedding.",
    "encoder.embeddings.make_embedding.pe.pe": "source_embedding.positions",
    "decoder.embeddings.make_embedding.pe.pe": "target_embedding.positions",
    "encoder.rnn.": "encoder.",
    "encoder.bridge.": "bridge.",
    "encoder.transformer.": "encoder.",
    "encoder.layer_norm.": "encoder_norm.",
    "decoder.rnn.layers.": "decoder.",
    "decoder.transformer_layers.": "decoder.",
    "decoder.layer_norm.": "decoder_norm.",
    "decoder.attn.": "attention.",
    "decoder.copy_attn.": "copy_attention.",
    "linear.": "generator.",
    "linear_copy.": "switch.",
}
# Weights that are saved but never used: those of coverage_attn, and some of a 0.x Transformer.
_UNUSED_WEIGHTS = {
    "rnn": re.compile(r"decoder\.attn\.linear_cover\.weight"),
    "transformer": re.compile(r"decoder\.(copy_attn\..*|transformer_layers\.\d+\.mask)"),
}


def read_checkpoint(file: TorchFile, subword_file: Path | None) -> tuple[Engine, ModelCard]:
    path, options = file.path, _read_options(file)
    _check_options_supported(path, options)
    source_vocabulary, target_vocabulary = vocabulary.read_vocabularies(
        path, file.content.get("vocab")
    )
    tokenizer, warnings = vocabulary.build_tokenizer(path, options, source_vocabulary, subword_file)
    options |= {"src_vocab_size": len(source_vocabulary), "tgt_vocab_size": len(target_vocabulary)}
    network = _build_network(
        file, options, target_vocabulary.special_ids[target_vocabulary.specials.pad]
    )
    notices = tuple(warnings)
    if options.get("coverage_attn"):
        warnings.append("It has coverage_attn, which in OpenNMT-py never reaches the attention.")

    is_before_v3 = "dec_hid_size" not in get_fields(file.content["opt"])  # added in version 3
    max_length = 100 if is_before_v3 else 250  # the translate command's default, as is beam 5
    origin = Origin(
        "OpenNMT-py",
        create_beam=OldOpenNMTBeam if is_before_v3 else OpenNMTBeam,
        program_search=SearchSettings(beam=5, max_length=max_length),
        notices=notices,
    )
    codec = TextCodec(target_vocabulary, source_vocabulary, tokenizer)
    engine = Engine(path.stem, network, codec, SearchSettings(max_length=max_length), origin)
    optimizer = get_fields(file.content.get("optim"))
    next_step = parse_step(optimizer.get("training_step"))
    step = next_step - 1 if next_step else parse_step(optimizer.get("_step"))
    return engine, ModelCard(step=step, limits=" ".join(warnings))


def _read_options(file: TorchFile) -> dict[str, Any]:
    """Return the options under their version 3 names. A list becomes a space-separated string."""
    stored = file.content["opt"]
    if not isinstance(stored, PickledObject) or not stored.name.endswith(".Namespace"):
        raise InputError(f"{file.path} has no OpenNMT-py options under 'opt'.")
    if len(get_fields(stored)) > _MAX_OPTIONS:
        raise InputError(f"{file.path} has more than {_MAX_OPTIONS:,} options under 'opt'.")
    options = {name: _to_scalar(value) for name, value in get_fields(stored).items()}
    for side in ("enc", "dec"):
        old_size = options.get(f"{side}_rnn_size", options.get("rnn_size"))
        options.setdefault(f"{side}_hid_size", old_size)
    options["copy_attn_type"] = options.get("copy_attn_type") or options.get("global_attention")
    options["transforms"] = (
        f"{options.get('transforms') or ''} {options.get('_all_transform') or ''}"
    )
    return options


def _to_scalar(value: object) -> object:
    if isinstance(value, str | bool | float | None) or (
        isinstance(value, int) and abs(value) < 2**63
    ):
        return value
    return " ".join(item[:80] for item in get_elements(value)[:100] if isinstance(item, str))


def _check_options_supported(path: Path, options: dict[str, Any]) -> None:
    def make_error(setting: str, requirement: str) -> InputError:
        return InputError(
            f"{path} has {setting[:80]}, which ptrgen does not support; {requirement}. "
            f"{ADAPTER_HINT}"
        )

    decoder_type = options.setdefault("decoder_type", "rnn")
    decoder_options = _TRANSFORMER_OPTIONS if decoder_type == "transformer" else _RNN_OPTIONS
    for name, values in (_COMMON_OPTIONS | decoder_options).items():
        if (value := options.get(name, values[0])) not in values:
            supported_values = " or ".join(
                repr(value) if value != "" else "none" for value in values
            )
            condition = f" with decoder_type={decoder_type!r}" if name in decoder_options else ""
            raise make_error(f"{name}={value!r}", f"it supports {supported_values}{condition}")
    equal_option_pairs = [("enc_hid_size", "dec_hid_size")]
    if decoder_type == "rnn":
        equal_option_pairs.append(("enc_layers", "dec_layers"))
    for first, second in equal_option_pairs:
        if options.get(first) != options.get(second):
            raise make_error(f"{first}={options.get(first)!r}", f"it must equal {second}")
    for transform in options["transforms"].split():
        if transform not in (*_TRAINING_ONLY_TRANSFORMS, *vocabulary.SUBWORD_TOKENIZERS):
            raise make_error(f"the transform {transform}", "it supports sentencepiece and bpe")
        if transform in vocabulary.SUBWORD_TOKENIZERS:
            if threshold := options.get("src_vocab_threshold"):
                raise make_error(f"src_vocab_threshold={threshold!r}", "it supports 0")
            models_differ = options.get("src_subword_model") != options.get("tgt_subword_model")
            if models_differ and not options.get("share_vocab"):
                raise make_error("a separate tgt_subword_model", "both sides must share one")


def _build_network(
    file: TorchFile, options: dict[str, Any], pad_id: int
) -> OpenNMTNetwork | OpenNMTTransformer:
    path, error_prefix = file.path, f"{file.path} has an invalid option,"
    is_unused = _UNUSED_WEIGHTS[options["decoder_type"]].fullmatch
    stored = file.read_state_dict("model", is_unused) | file.read_state_dict("generator")
    weights: dict[str, Tensor] = rename_weights(
        {_upgrade_weight_name(name): t for name, t in stored.items()}, _WEIGHT_PREFIXES
    )
    if options["decoder_type"] == "rnn":
        rnn_settings = validate_model(RNNSettings, options, error_prefix)
        return build_and_load(path, lambda: OpenNMTNetwork(rnn_settings, pad_id), weights)
    inferred_options = {
        "add_qkvbias": "encoder.0.self_attn.linear_keys.bias" in weights,
        "add_ffnbias": "encoder.0.feed_forward.w_1.bias" in weights,
        "positions": len(weights.get("source_embedding.positions", ())),
    }
    settings = validate_model(TransformerSettings, options | inferred_options, error_prefix)
    return build_and_load(path, lambda: OpenNMTTransformer(settings, pad_id), weights)


def _upgrade_weight_name(name: str) -> str:
    """Convert `name` to the name that version 3 uses in a decoder with input feeding."""
    name = re.sub(r"^decoder\.rnn\.(\w+)_l(\d+)$", r"decoder.rnn.layers.\2.\1", name)
    return name.replace(".a_2", ".weight").replace(".b_2", ".bias")  # LayerNorm names in 0.x
