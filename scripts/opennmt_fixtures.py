"""Train the tiny OpenNMT-py test models, and record the outputs of OpenNMT-py's own code.

Run it from the checkout, with OpenNMT-py 3.5.1, 2.3.0 or 1.2.0 importable. It trains that version's
models, or only those named as arguments. It does not use ptrgen.
"""

import argparse
import importlib
import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import onmt
import sentencepiece
import torch
from onmt.bin.train import main as onmt_train
from onmt.decoders.decoder import StdRNNDecoder
from onmt.model_builder import build_base_model
from onmt.modules.embeddings import PositionalEncoding

VERSION = int(onmt.__version__[0])
TRANSFORMER_OPTIONS = (
    "-encoder_type transformer -decoder_type transformer -position_encoding -layers 2 "
    "-learning_rate 0.01"
)
SMALL_SIZES = "-heads 3 -transformer_ff 16"
SUBWORD_OPTIONS = "-layers 1 -reuse_copy_attn -share_vocab -src_vocab {0}.vocab -transforms {0} "
VARIANTS = {
    3: {
        "general_two_layers": "-global_attention general -layers 2 -encoder_type brnn -bridge "
        "-reuse_copy_attn",
        "dot_one_way": "-global_attention dot -layers 1 -encoder_type rnn -share_vocab "
        "-reuse_copy_attn",
        "mlp_second_attention": "-global_attention mlp -layers 2 -encoder_type brnn -coverage_attn",
        "mixed_attentions_tied": "-global_attention general -copy_attn_type dot -layers 3 "
        "-encoder_type rnn -bridge -share_vocab -share_embeddings -share_decoder_embeddings",
        "gru_moved_unk": "-rnn_type GRU -layers 2 -encoder_type brnn -bridge "
        "-src_vocab src-unk.vocab -tgt_vocab tgt-unk.vocab",
        "no_input_feed": "-input_feed 0 -layers 2 -encoder_type brnn -reuse_copy_attn",
        "transformer": f"{TRANSFORMER_OPTIONS} {SMALL_SIZES} -pos_ffn_activation_fn gelu",
        "sentencepiece": SUBWORD_OPTIONS.format("sentencepiece")
        + "-src_subword_model pieces.model -tgt_subword_model pieces.model",
        "bpe": SUBWORD_OPTIONS.format("bpe") + "-src_subword_model codes -tgt_subword_model codes",
    },
    2: {
        "2_brnn": "-global_attention mlp -layers 2 -encoder_type brnn -bridge -reuse_copy_attn",
        "2_transformer": f"{TRANSFORMER_OPTIONS} {SMALL_SIZES} -share_vocab -share_embeddings",
    },
    1: {
        "1_gru": "-rnn_type GRU -layers 1 -encoder_type brnn",
        # No version before 1.0 installs, so these two are saved again in the layout of 0.1.
        "0_brnn": "-global_attention mlp -layers 1 -encoder_type brnn -bridge -reuse_copy_attn",
        "0_transformer": f"{TRANSFORMER_OPTIONS} {SMALL_SIZES}",
    },
}[VERSION]
COMMON_OPTIONS = (
    f"-copy_attn -{'hidden' if VERSION == 3 else 'rnn'}_size 12 -word_vec_size 12 -dropout 0 "
    "-batch_size 8 -optim adam -learning_rate 0.02 -param_init 0.5 -train_steps 120 -seed 1 "
) + {
    3: "-config config.yaml -num_workers 0 -bucket_size 512",
    2: "-config config.yaml -bucket_size 512",
    1: "-data prepared",
}[VERSION]
VERBS = {"opened": "opens", "closed": "closes", "sold": "sells"}
TEXTS = ["Zorp sold the mill .", "today blick opened the Quux farm , blick said .", "the"]
MAX_STEPS = 6
BEAM = 5


def write_data() -> None:
    rng = random.Random(0)
    rows = [
        (
            "".join(rng.choices("bcdfgklm", k=7)),
            rng.choice(list(VERBS)),
            rng.choice(["mill", "farm"]),
        )
        for _ in range(500)
    ]
    Path("src").write_text("".join(f"{n} {verb} the {noun} .\n" for n, verb, noun in rows))
    Path("tgt").write_text("".join(f"{n} {VERBS[verb]} {noun}\n" for n, verb, noun in rows))
    for side, words in [
        ("src", [*VERBS, "the", ".", "mill", "farm"]),
        ("tgt", ["farm", *VERBS.values()]),
    ]:
        write_vocab(side, words)
        write_vocab(f"{side}-unk", [*words[:2], "<unk>", *words[2:]])
    corpus = {"corpus_1": {"path_src": "src", "path_tgt": "tgt"}}
    config = {"data": corpus, "src_vocab": "src.vocab", "tgt_vocab": "tgt.vocab"}
    Path("config.yaml").write_text(json.dumps(config))
    if VERSION == 3:
        write_subwords()
    if VERSION == 1:
        sys.argv[1:] = ["-train_src", "src", "-train_tgt", "tgt", "-save_data", "prepared"]
        sys.argv += ["-dynamic_dict"]
        sys.argv += ["-src_words_min_frequency", "9", "-tgt_words_min_frequency", "9"]
        importlib.import_module("onmt.bin.preprocess").main()


def write_vocab(name: str, words: list[str]) -> None:
    Path(f"{name}.vocab").write_text("".join(f"{word}\t9\n" for word in words))


def write_subwords() -> None:
    text = Path("src").read_text() + Path("tgt").read_text()
    Path("both").write_text(text)
    # The default normalization table would be most of the model file.
    sentencepiece.SentencePieceTrainer.train(
        input="both", model_prefix="pieces", vocab_size=50, normalization_rule_name="identity"
    )
    with Path("both").open() as lines, Path("codes").open("w") as codes:
        importlib.import_module("subword_nmt.learn_bpe").learn_bpe(lines, codes, 40)
    for name in ("sentencepiece", "bpe"):
        write_vocab(name, sorted(set(tokenize(name, " ".join(text.split())))))


def tokenize(name: str, text: str) -> list[str]:
    """Tokenize `text` with the library that the transform of the variant `name` calls."""
    if name == "sentencepiece":
        return sentencepiece.SentencePieceProcessor("pieces.model").encode(text, out_type=str)
    if name == "bpe":
        with Path("codes").open() as codes:
            return importlib.import_module("subword_nmt.apply_bpe").BPE(codes).segment(text).split()
    return text.split()


def patch_opennmt() -> None:
    """Apply two patches to OpenNMT-py, neither of which changes a model's outputs."""
    # The default tables of 5,000 position encodings would be most of a checkpoint.
    PositionalEncoding.__init__.__defaults__ = (256,)
    # Without input feeding, the decoder returns no "copy" attention, so training fails.
    forward = StdRNNDecoder._run_forward_pass

    def forward_with_copy_attention(*args: Any, **kwargs: Any) -> Any:
        state, outputs, attention = forward(*args, **kwargs)
        return state, outputs, attention | {"copy": attention["std"]}

    StdRNNDecoder._run_forward_pass = forward_with_copy_attention


def save_as_version_0(path: Path) -> None:
    """Rewrite `path` in the 0.1 layout.

    That has (name, vocabulary) pairs, fewer options, older weight names and torch's legacy format.
    """
    content = torch.load(path)
    content["vocab"] = [(side, content["vocab"][side].base_field.vocab) for side in ("src", "tgt")]
    for newer_option in (
        "enc_rnn_size",
        "dec_rnn_size",
        "copy_attn_type",
        "global_attention_function",
    ):
        delattr(content["opt"], newer_option)
    weights = content["model"]
    for name in [name for name in weights if "layer_norm" in name]:
        weights[name.replace(".weight", ".a_2").replace(".bias", ".b_2")] = weights.pop(name)
    if content["opt"].decoder_type == "transformer":
        weights["decoder.copy_attn.linear_in.weight"] = torch.ones(12, 12)
        weights["decoder.transformer_layers.0.mask"] = torch.ones(1, 9, 9, dtype=torch.uint8)
    content["optim"] = onmt.utils.optimizers.Optimizer.__new__(onmt.utils.optimizers.Optimizer)
    content["optim"]._step = 120
    torch.save(content, path, _use_new_zipfile_serialization=False)


def load_model(path: Path) -> tuple[Any, dict[str, list[str]]]:
    """Return the model, and its words under "src" and "tgt"."""
    if VERSION < 3:
        options = argparse.Namespace(models=[path], gpu=-1, fp32=True, int8=False, data_type="text")
        fields, model, _ = onmt.model_builder.load_test_model(options)
        return model, {side: fields[side].base_field.vocab.itos for side in ("src", "tgt")}
    checkpoint = torch.load(path)
    model = build_base_model(
        checkpoint["opt"], onmt.inputters.inputter.dict_to_vocabs(checkpoint["vocab"])
    )
    generator = {f"generator.{name}": t for name, t in checkpoint["generator"].items()}
    torch.nn.Module.load_state_dict(model, checkpoint["model"] | generator)
    return model.eval(), checkpoint["vocab"]


@torch.no_grad()
def decode_greedily(
    model: Any, words: dict[str, list[str]], source: list[str]
) -> list[dict[str, Any]]:
    """Run greedy search at batch size 1 with OpenNMT-py's encoder, decoder and generator."""

    def encode_tokens(side: str, tokens: list[str]) -> torch.Tensor:
        token_ids = torch.tensor(
            [words[side].index(t if t in words[side] else "<unk>") for t in tokens]
        )
        return token_ids[None, :, None] if VERSION == 3 else token_ids[:, None, None]

    source_vocabulary, length = list(dict.fromkeys(source)), torch.tensor([len(source)])
    source_map = torch.tensor(
        [[float(word == other) for other in source_vocabulary] for word in source]
    )
    first, second, _ = model.encoder(encode_tokens("src", source), length)
    states, final = (first, second) if VERSION == 3 else (second, first)
    model.decoder.init_state(encode_tokens("src", source), states, final)
    heads: list[torch.Tensor] = []
    hooks = [
        layer.context_attn.register_forward_hook(lambda _, __, output: heads.append(output[1]))
        for layer in getattr(model.decoder, "transformer_layers", [])
    ]
    token, steps = "<s>", list[dict[str, Any]]()
    while token != "</s>" and len(steps) < MAX_STEPS:
        heads.clear()
        lengths = {"src_len" if VERSION == 3 else "memory_lengths": length}
        output, attention = model.decoder(
            encode_tokens("tgt", [token]), states, step=len(steps), **lengths
        )
        copy_attention = attention["copy"].reshape(1, -1)
        scores = model.generator(output[0], copy_attention, source_map.unsqueeze(int(VERSION < 3)))
        totals: dict[str, float] = {}
        for word, score in zip(words["tgt"] + source_vocabulary, scores[0].tolist(), strict=True):
            totals[word] = totals.get(word, 0) + score
        token = max(totals, key=totals.__getitem__)
        steps.append(
            {
                "token": token,
                "prob": totals[token],
                "p_gen": 1 - model.generator.linear_copy(output).sigmoid().item(),
                "attention": attention["std"].flatten().tolist(),
                "copy_attention": copy_attention[0].tolist(),
            }
            | ({"heads": [layer[0, :, 0].tolist() for layer in heads]} if heads else {})
        )
    for hook in hooks:
        hook.remove()
    return steps


def run_translate_command(path: Path) -> list[str]:
    """Return the translate command's outputs at its default beam size. It fails in version 3."""
    Path("texts").write_text("".join(f"{text}\n" for text in TEXTS))
    sys.argv[1:] = f"-model {path} -src texts -output out -batch_size 1 -beam_size {BEAM}".split()
    importlib.import_module("onmt.bin.translate").main()
    return Path("out").read_text().splitlines()


def compute_expected_outputs(name: str, path: Path) -> dict[str, Any]:
    model, words = load_model(path)
    examples: list[dict[str, Any]] = [
        {
            "text": text,
            "source": tokenize(name, text),
            "steps": decode_greedily(model, words, tokenize(name, text)),
        }
        for text in TEXTS
    ]
    if VERSION < 3:
        for example, output in zip(examples, run_translate_command(path), strict=True):
            example["with_its_own_search"] = output
    return {"peer": f"OpenNMT-py {onmt.__version__}", "checkpoint": path.name, "examples": examples}


def main() -> None:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # it loads only files that it wrote
    fixtures, names = Path("tests/data/checkpoints").resolve(), sys.argv[1:] or list(VARIANTS)
    patch_opennmt()
    with tempfile.TemporaryDirectory() as work_directory:
        os.chdir(work_directory)  # a checkpoint records its paths, so they are kept relative
        write_data()
        for name in names:
            sys.argv[1:] = f"-save_model model {COMMON_OPTIONS} {VARIANTS[name]}".split()
            onmt_train()
            (output_directory := fixtures / f"opennmt_{name}").mkdir(exist_ok=True)
            checkpoint_path = Path(
                shutil.move("model_step_120.pt", output_directory / "model_step_120.pt")
            )
            if name.startswith("0_"):
                save_as_version_0(checkpoint_path)
            if subword_file := {"sentencepiece": "pieces.model", "bpe": "codes"}.get(name):
                shutil.copy(subword_file, output_directory)
            (output_directory / "expected.json").write_text(
                json.dumps(compute_expected_outputs(name, checkpoint_path)) + "\n"
            )
        os.chdir(fixtures)


if __name__ == "__main__":
    main()
