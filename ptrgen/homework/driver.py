"""Decode with a bundled network, using a student's functions for the exercise steps."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ptrgen.checkpoints import native
from ptrgen.core.errors import InputError, format_user_exception
from ptrgen.core.paths import find_model
from ptrgen.core.trace import FullTrace
from ptrgen.homework.cases import EXERCISES
from ptrgen.inference.engine import Engine
from ptrgen.inference.incremental_decoder import Distributions
from ptrgen.inference.tracing import assemble_trace, build_step_fields
from ptrgen.model.attention import compute_context_vector
from ptrgen.model.network import PointerGenerator
from ptrgen.text.codec import EncodedSource

_MODEL_NAME = "news"  # uses the paper's additive attention
_StudentFunction = Callable[..., Any]


@torch.no_grad()
def write_with(text: str, **functions: _StudentFunction) -> FullTrace:
    """Decode `text` greedily with your six functions; ptrgen runs the remaining layers.

    `functions` have the same names and signatures as the arguments of `ptrgen.check`.
    """
    if set(functions) != set(EXERCISES):
        raise InputError(f"write_with requires exactly these functions: {', '.join(EXERCISES)}.")
    checkpoint = native.load(find_model(_MODEL_NAME)[1])
    engine = checkpoint.build_engine(f"your functions on {_MODEL_NAME}")
    functions = {name: _wrap_student_function(name, f) for name, f in functions.items()}
    source = engine.encode_source(text)
    vocab = {word: i for i, word in enumerate(engine.vocabulary.words)}
    try:
        ids, oov_words = functions["extended_ids"](source.tokenized.tokens, vocab)
        source = source._replace(ids=list(map(int, ids)), oov_words=list(oov_words))
        return _decode(engine, checkpoint.network.eval(), source, functions)
    except InputError:
        raise
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"A function returned an incompatible result: {error}. Test each with ptrgen.check."
        ) from None


def _wrap_student_function(name: str, function: _StudentFunction) -> _StudentFunction:
    """Wrap `function` to clone its tensor arguments and re-raise exceptions as InputError."""

    def call(*arguments: object) -> Any:
        try:
            return function(*(a.clone() if isinstance(a, Tensor) else a for a in arguments))
        except Exception as error:  # the student's code can raise anything
            raise InputError(f"Your {name} failed: {format_user_exception(error)}") from None

    return call


def _decode(
    engine: Engine,
    network: PointerGenerator,
    source: EncodedSource,
    functions: Mapping[str, _StudentFunction],
) -> FullTrace:
    switch = network.switch
    assert switch is not None
    switch_weights = switch.w_c.weight[0], switch.w_s.weight[0], switch.w_x.weight[0], switch.b
    source_ids, n_oov = torch.tensor([source.ids]), len(source.oov_words)
    mask = torch.ones_like(source_ids, dtype=torch.bool)
    encoder_states, lstm_state = network.encode(source_ids, mask)
    context = torch.zeros_like(encoder_states[:, 0])
    attention_history = encoder_states.new_zeros(1, 0, len(source.ids))
    ids, distributions, features, measurements = [engine.vocabulary.sos], [], [], []
    while len(ids) <= engine.search.max_length and ids[-1] != engine.vocabulary.eos:
        x, state, lstm_state = network.decode_step(torch.tensor(ids[-1:]), context, lstm_state)
        scores = network.attention(encoder_states, state, attention_history.sum(dim=1))
        attention = functions["attention"](scores, mask)
        attention_history = torch.cat([attention_history, attention[:, None]], dim=1)
        context = compute_context_vector(attention, encoder_states)
        features.append(torch.cat([state, context], dim=1))
        p_vocab = network.generator(features[-1], network.embedding.weight)
        p_gen = functions["switch"](context, state, x, *switch_weights)
        # p_gen = 1 gives the generator distribution, and p_gen = 0 the pointer distribution.
        final, generator, pointer = (
            functions["mixture"](gate, p_vocab, attention, source_ids, n_oov)
            for gate in (p_gen, torch.ones(1, 1), torch.zeros(1, 1))
        )
        copied, target = (1 - p_gen) * pointer, final.argmax(dim=1, keepdim=True)
        distributions.append(Distributions(generator, pointer, p_gen * generator, copied, final))
        ids.append(int(target))
        switch_terms = switch.compute_terms(context, state, x)[0].tolist()
        measurements.append(
            {
                "p_gen": p_gen.item(),
                "switch_terms": dict(zip(switch.TERMS, switch_terms, strict=True)),
                "copy_share": min(1, (copied / final)[0, ids[-1]].item()),
                "attention": attention[0].tolist(),
                "coverage_loss": functions["coverage_loss"](attention_history)[0, -1].item(),
                "loss": max(0, float(functions["loss"](final[None], target, mask[:, :1]))),
            }
        )
    stacked = Distributions(*map(torch.cat, zip(*distributions, strict=True)))
    steps = build_step_fields(engine, source, stacked, attention_history[0], ids[1:])
    steps = [step | values for step, values in zip(steps, measurements, strict=True)]
    vectors = engine.extended_network.get_state_vectors((encoder_states,), torch.cat(features))
    return assemble_trace(engine, source, steps, vectors)
