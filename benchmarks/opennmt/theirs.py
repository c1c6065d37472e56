"""OpenNMT-py's trainer and translator, called as its command-line tools call them."""

import json
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from onmt import train_single
from onmt.bin import train, translate
from onmt.inputters.inputter import dict_to_vocabs
from onmt.inputters.text_utils import _addcopykeys, numericalize, tensorify
from onmt.model_builder import build_base_model
from onmt.modules import CopyGenerator
from onmt.translate import GNMTGlobalScorer, TranslationBuilder, Translator

from benchmarks.opennmt.workloads import DROPOUT, EMBED_DIM, HIDDEN_DIM, WorkloadSize

warnings.simplefilter("ignore")
logging.disable()


def _build_options(size: WorkloadSize, directory: Path, attention: str, steps: int) -> Any:
    config = {
        "data": {
            "corpus_1": {"path_src": f"{directory}/src.txt", "path_tgt": f"{directory}/tgt.txt"}
        },
        "src_vocab": f"{directory}/vocab",
        "save_model": f"{directory}/{attention}",
    }
    (directory / "config.yaml").write_text(json.dumps(config))
    arguments = (
        f"-share_vocab -src_vocab_size {size.vocabulary_size} "
        f"-tgt_vocab_size {size.vocabulary_size} "
        f"-copy_attn -reuse_copy_attn -global_attention {attention} -bridge -encoder_type brnn "
        f"-layers 1 -word_vec_size {EMBED_DIM} -hidden_size {HIDDEN_DIM} -dropout {DROPOUT} "
        f"-batch_size {size.batch_size} -bucket_size {size.pair_count} -num_workers 0 -seed 1 "
        f"-optim adam -learning_rate 0.002 -max_grad_norm 2 -train_steps {steps}"
    )
    parser = train._get_parser()
    options = parser.parse_args(["-config", str(directory / "config.yaml"), *arguments.split()])
    parser.validate_train_opts(options)
    parser.update_model_opts(options)
    parser.validate_model_opts(options)
    return options


def write_checkpoint(size: WorkloadSize, directory: Path, attention: str) -> None:
    """Train the model that both backends decode, with one OpenNMT-py bug patched.

    `CopyGenerator.forward` takes the gate in batch-major order and `attn` in time-major order.
    """
    forward = CopyGenerator.forward

    def run_patched_forward(
        self: Any, hidden: torch.Tensor, attn: torch.Tensor, src_map: torch.Tensor
    ) -> Any:
        time_major = hidden.unflatten(0, (len(src_map), -1)).transpose(0, 1).flatten(0, 1)
        generated = forward(self, hidden, attn, src_map)[:, : size.vocabulary_size]
        return torch.cat(
            [generated, forward(self, time_major, attn, src_map)[:, size.vocabulary_size :]], 1
        )

    with patch.object(CopyGenerator, "forward", run_patched_forward):
        train_single.main(
            _build_options(size, directory, attention, size.checkpoint_steps), device_id=-1
        )


def build_trainer(size: WorkloadSize, directory: Path, attention: str) -> Callable[[], int]:
    """Return a function that trains for one round and returns the target token count."""
    options = _build_options(size, directory, attention, steps=0)
    _, vocabs, transforms = train_single._init_train(options)
    model = train_single.build_model(options, options, vocabs, None, -1)
    optimizer = train_single.Optimizer.from_opt(model, options)
    trainer = train_single.build_trainer(options, -1, model, vocabs, optimizer)
    batches = iter(
        train_single.build_dynamic_dataset_iter(
            options, transforms, vocabs, task="train", copy=True, device_id=-1
        )
    )
    return lambda: trainer.train(islice(batches, size.steps_per_round), train_steps=0).n_words


def build_decoder(
    size: WorkloadSize, checkpoint: Path, beam: int, batch_size: int
) -> Callable[[Sequence[str]], list[str]]:
    """onmt_translate fails on copy models, so this calls `Translator` directly."""
    state = torch.load(checkpoint, weights_only=False)  # written by write_checkpoint
    vocabs = dict_to_vocabs(state["vocab"])
    model = build_base_model(state["opt"], vocabs)
    generator = {f"generator.{name}": t for name, t in state["generator"].items()}
    torch.nn.Module.load_state_dict(model, state["model"] | generator)
    arguments = f"-model - -src - -beam_size {beam} -max_length {size.max_output_length}"
    options = translate._get_parser().parse_args([*arguments.split(), "-max_length_ratio", "0"])
    scorer = GNMTGlobalScorer.from_opt(options)
    translator = Translator.from_opt(model.eval(), vocabs, options, state["opt"], scorer)
    return partial(_decode_texts, translator, vocabs, batch_size)


def _decode_texts(translator: Any, vocabs: Any, batch_size: int, texts: Sequence[str]) -> list[str]:
    builder, outputs = TranslationBuilder(vocabs), dict[int, str]()
    for indices in _split_batches_by_length(texts, batch_size):
        metadata = {"tgt": None, "cid": "text", "cid_line_number": 0}
        examples = (_addcopykeys(vocabs, {"src": {"src": texts[i]}} | metadata) for i in indices)
        encoded = [(numericalize(vocabs, ex), i) for ex, i in zip(examples, indices, strict=True)]
        translations = translator.translate_batch(
            tensorify(vocabs, encoded, "cpu"), attn_debug=False
        )
        outputs |= {
            t.ind_in_bucket: " ".join(t.pred_sents[0]) for t in builder.from_batch(translations)
        }
    return [outputs[i] for i in range(len(texts))]


def _split_batches_by_length(texts: Sequence[str], batch_size: int) -> Iterator[list[int]]:
    order = sorted(range(len(texts)), key=lambda i: -texts[i].count(" "))
    return (order[start : start + batch_size] for start in range(0, len(order), batch_size))
