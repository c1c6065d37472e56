"""Loads `hf:NAME` with the transformers library.

This is the only way in which loading a model contacts a server. Call it only with a name that the
user typed, never with one from an upload or a link. A model's remote code is never executed.
"""

from pathlib import Path
from typing import Any

from ptrgen.checkpoints.diagnosis import check_not_lfs_pointers
from ptrgen.checkpoints.importers import HUB_PREFIX, get_short_name
from ptrgen.core.errors import InputError
from ptrgen.inference.engine import Engine

_EXAMPLES_HINT = "Try hf:google/flan-t5-small or hf:openai-community/gpt2."
_MIN_PIECE_COUNT = 4  # without files, the library makes a tokenizer of hardly any ordinary pieces


def load_model(name: str) -> Engine:
    try:
        model, tokenizer = _load_pretrained(name)
    except InputError:
        raise
    except Exception as error:  # transformers and its file readers raise many exception types
        check_not_lfs_pointers(Path(name.removeprefix(HUB_PREFIX)).expanduser().glob("*"))
        raise InputError(f"transformers cannot open {name}: {_format_cause(error)}") from None

    from ptrgen.checkpoints.importers.huggingface import builder

    try:
        engine = builder.build_engine(get_short_name(name), model, tokenizer)
        builder.check_steps_match_forward_pass(engine, model)
    except InputError:
        raise
    except Exception as error:  # an unusual architecture can raise anything
        raise InputError(
            f"{name} is a {model.config.model_type} model, which ptrgen cannot run step by step "
            f"({_format_cause(error)}). {_EXAMPLES_HINT}"
        ) from None
    return engine


def _format_cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _load_pretrained(name: str) -> tuple[Any, Any]:
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"{name} needs the transformers library. In ptrgen's directory, run: pip install "
            '".[transformers]"'
        ) from None
    location = name.removeprefix(HUB_PREFIX)
    if (directory := Path(location).expanduser()).is_dir():
        location = str(directory)
    elif not location or location.startswith(("/", ".", "~")):
        raise InputError(
            f"There is no directory {location!r}. Follow hf: with a directory or a hub name."
        )
    config = transformers.AutoConfig.from_pretrained(location, trust_remote_code=False)
    model_class: Any = transformers.AutoModelForSeq2SeqLM
    is_supported = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    if not config.is_encoder_decoder:
        model_class = transformers.AutoModelForCausalLM
        # A masked language model, such as BERT, is causal only if it was trained as a decoder.
        is_supported = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and (
            type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
            or getattr(config, "is_decoder", False)
        )
    if not is_supported:
        raise InputError(
            f"{name} is a {config.model_type} model, neither an encoder-decoder nor a "
            f"decoder-only model for text. {_EXAMPLES_HINT}"
        )
    # Only the eager attention implementation returns the attention weights.
    model, loading_info = model_class.from_pretrained(
        location,
        trust_remote_code=False,
        attn_implementation="eager",
        dtype="float32",
        output_loading_info=True,
    )
    if missing := sorted(loading_info["missing_keys"]):
        raise InputError(
            f"{name} lacks {len(missing):,} of its weight tensors, such as {missing[0]}. "
            "transformers would fill them with random values."
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    if len(tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()) < _MIN_PIECE_COUNT:
        raise InputError(
            f"{name} has no tokenizer files. Save them beside the weights, with the tokenizer's "
            "save_pretrained."
        )
    return model, tokenizer
