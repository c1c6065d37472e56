"""Shared test data, and small models with predictable outputs."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import ptrgen
from ptrgen.api import Model
from ptrgen.checkpoints.card import ModelCard
from ptrgen.checkpoints.native import Checkpoint
from ptrgen.core.run_options import SearchSettings
from ptrgen.data.pairs import Pair
from ptrgen.inference.engine import Engine
from ptrgen.inference.fast.log_space import compute_log_attention
from ptrgen.inference.protocol import StepOutput
from ptrgen.model.network import PointerGenerator
from ptrgen.model.settings import NetworkSettings
from ptrgen.text.codec import TextCodec
from ptrgen.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from ptrgen.text.words import WordTokenizer

tokenize, split = WordTokenizer().tokenize, WordTokenizer().split
WORDS = [*SPECIAL_TOKENS, "the", "met", "sat", "cat", "on", "mat"]
VOCAB_SIZE = len(WORDS)
CHECKPOINT_FIXTURES = Path(__file__).parent / "data" / "checkpoints"
DATA_FIXTURES = CHECKPOINT_FIXTURES.with_name("files")
OPENNMT = CHECKPOINT_FIXTURES / "opennmt_copy" / "model_step_900.pt"
ATULKUM = CHECKPOINT_FIXTURES / "atulkum_cov" / "model_450_1798880501"
ATTN_VIS = {
    "article_lst": ["__zorp__", "met", "__zorp__", ""],
    "decoded_lst": ["zorp", "meets", "[UNK]"],
    "abstract_str": "__zorp__ meets !!__quux__!!",
    "attn_dists": [[0.5, 0.2, 0.3], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7], [0.3, 0.3, 0.4]],
    "p_gens": [[0.1], [0.9], [0.7], [0.99]],
}
VARIANTS = {
    "coverage": {},
    "no-coverage": {"coverage": False},
    "no-pointer": {"pointer": False},
    "bilinear": {"attention": "bilinear"},
    "bilinear-no-coverage": {"attention": "bilinear", "coverage": False},
    "paper": {"paper": True, "encoder_layers": 1},
}
MARKUP = "paid $5 and $6 for *x* <b> :smile:"


def make_tiny_checkpoint(seed=0, dropout=0.0, max_length=8, **settings):
    """Build a checkpoint with random weights large enough to vary attention and p_gen."""
    torch.manual_seed(seed)
    sizes = {"vocab_size": VOCAB_SIZE, "embed_dim": 8, "hidden_dim": 12, "encoder_dim": 10}
    network = PointerGenerator(
        NetworkSettings(**sizes | {"attention_dim": 6, "encoder_layers": 2} | settings), dropout
    )
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(std=0.5)
    return Checkpoint(
        network.eval(), Vocabulary(WORDS), ModelCard(), SearchSettings(max_length=max_length)
    )


def make_tiny_model(**settings):
    return Model(make_tiny_checkpoint(**settings).build_engine("tiny"))


class ScriptedNetwork:
    """A stub network that looks up `p_vocab` by previous token, with `None` as the default key."""

    switch_term_names = ("set",)
    has_coverage = False

    def __init__(self, vocabulary, p_vocab, attention, p_gen, copy_attention):
        self.words, self.p_vocab, self.p_gen = vocabulary.words, p_vocab, p_gen
        self.attention, self.copy_attention = attention, copy_attention
        self.encoded = None

    def encode(self, source_ids, mask):
        self.encoded = source_ids.tolist()
        return (), ()

    def step(self, previous_ids, memory, state, visible):
        tables = [self.p_vocab.get(self.words[i], self.p_vocab.get(None)) for i in previous_ids]
        logits = torch.tensor([[t.get(word, 0.0) for word in self.words] for t in tables]).log()

        def to_log_attention(weights):
            scores = torch.tensor(weights).log() if weights else torch.zeros(visible.size(1))
            return compute_log_attention(scores.expand_as(visible), visible)

        terms = torch.full((len(logits), 1), self.p_gen).logit().clamp(max=200)
        log_copy_attention = self.copy_attention and to_log_attention(self.copy_attention)
        return StepOutput(
            to_log_attention(self.attention), logits, terms, log_copy_attention
        ), state


def make_scripted_model(
    p_vocab, attention=None, p_gen=1.0, copy_attention=None, vocabulary=None, source_vocabulary=None
):
    vocabulary = vocabulary or Vocabulary(WORDS)
    network = ScriptedNetwork(vocabulary, p_vocab, attention, p_gen, copy_attention)
    codec = TextCodec(vocabulary, source_vocabulary or vocabulary)
    return Model(Engine("scripted", network, codec, SearchSettings(max_length=6)))


def replace_tokenizer(model, tokenizer):
    codec = replace(model.engine.codec, tokenizer=tokenizer)
    return Model(replace(model.engine, codec=codec), model.card)


def make_pair(source, target):
    return Pair(source, target, tuple(tokenize(source)), tuple(tokenize(target)))


def write_name_task(path, count=400):
    """Write pairs that each have a unique name, which only a pointer can output."""
    rng = random.Random(0)
    verbs = {"opened": "opens", "closed": "closes", "sold": "sells"}
    with path.open("w") as file:
        for _ in range(count):
            name = "".join(rng.choices("bcdfgklmnprstvz", k=7))
            past_tense, noun = rng.choice(list(verbs)), rng.choice(["shop", "mill", "farm"])
            source = f"{rng.choice(['', 'today ', 'at last '])}{name} {past_tense} the {noun}."
            print(
                json.dumps({"source": source, "target": f"{name} {verbs[past_tense]} {noun}"}),
                file=file,
            )
    return path


def load_hub_model(name):
    try:
        return ptrgen.load(f"hf:{name}", "cpu")
    except ptrgen.InputError as error:
        skip_or_fail(f"No download: {error}")


def skip_or_fail(reason):
    """Skip the test, or fail it if PTRGEN_REQUIRE_ALL is set."""
    if os.environ.get("PTRGEN_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)
