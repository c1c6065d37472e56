"""Checks that a user's network conforms to the `Network` protocol, for `wrap` and `inspect`.

The inputs are built from the network's vocabulary, so the checks need no data.
"""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor

from ptrgen.analysis.health import HealthCheck, build_check
from ptrgen.core.errors import InputError, format_user_exception
from ptrgen.core.run_options import DEFAULT_WHAT_IF, WhatIf
from ptrgen.inference.engine import Engine, with_inference_context
from ptrgen.inference.incremental_decoder import IncrementalDecoder, StepTensors
from ptrgen.inference.protocol import StepOutput
from ptrgen.text.codec import EncodedSource

_SOURCE_LENGTHS = (7, 3, 5)
_STEP_COUNT = 4


def _build_source(engine: Engine, length: int, offset: int = 0) -> EncodedSource:
    """Build a source from the last vocabulary entries, to expose an undersized embedding."""
    single_token_words = (
        word
        for word in reversed(engine.codec.source_vocabulary.ids)
        if engine.tokenizer.tokenize(word) == [word]
    )
    words = list(islice(single_token_words, offset + length))
    tokens = list(islice(cycle(words or ["x"]), offset, offset + length))
    return engine.encode_source(engine.tokenizer.join(tokens))


@with_inference_context
def validate_network(engine: Engine) -> None:
    """Run trial steps, and raise `InputError` at the first protocol violation."""
    network, source = engine.network, _build_source(engine, 7)
    for batch_size in (2, 3):  # a single size could coincide with an LSTM's layer count
        ids = torch.tensor([source.encoder_ids] * batch_size, device=engine.device)
        mask = torch.ones_like(ids, dtype=torch.bool)
        memory, state = _unpack_pair(
            "encode", "(memory, state)", _call_user_method("encode", network.encode, ids, mask)
        )
        _check_batch_first("encode's memory", memory, batch_size)
        _check_batch_first("encode's state", state, batch_size)
        for previous_id in (engine.vocabulary.sos, len(engine.vocabulary) - 1):
            step_inputs = torch.full_like(ids[:, 0], previous_id), memory, state, mask
            output, state = _unpack_pair(
                "step", "(StepOutput, state)", _call_user_method("step", network.step, *step_inputs)
            )
            _check_output(engine, output, *ids.shape)
            _check_batch_first("step's state", state, batch_size)


def _call_user_method(name: str, method: Any, *arguments: object) -> object:
    try:
        return method(*arguments)
    except Exception as error:  # the user's code can raise anything
        advice = ""
        if isinstance(error, IndexError):
            advice = " If that is an embedding, the vocabulary has more words than it has rows."
        raise InputError(
            f"In a trial run, {name} failed: {format_user_exception(error)}.{advice}"
        ) from error


def _unpack_pair(name: str, expected_format: str, result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise InputError(f"{name} must return {expected_format}, not {type(result).__name__}.")
    return result[0], result[1]


def _check_batch_first(name: str, tensors: Any, batch_size: int) -> None:
    if not isinstance(tensors, tuple | list) or not all(isinstance(p, Tensor) for p in tensors):
        raise InputError(f"{name} must be a flat tuple of tensors, such as (hidden, cell) or ().")
    for i, tensor in enumerate(tensors):
        if tensor.shape[:1] != (batch_size,):
            raise InputError(
                f"{name}[{i}] has shape {tuple(tensor.shape)}; expected (batch, ...) with "
                f"batch {batch_size}. An LSTM's state has its layers first: return "
                "state.transpose(0, 1), and transpose it back in step."
            )


def _check_shape(
    name: str, value: Any, expected_format: str, expected: tuple[int, ...], hint: str
) -> None:
    if not isinstance(value, Tensor) or value.shape != expected:
        actual = (
            f"has shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"is {value!r:.30}"
        )
        raise InputError(f"{name} {actual}; expected {expected_format}, here {expected}. {hint}")


def _check_output(engine: Engine, output: Any, batch_size: int, source_length: int) -> None:
    if not isinstance(output, StepOutput):
        raise InputError(
            f"step must return a ptrgen.StepOutput first, not {type(output).__name__}."
        )
    vocab_size, term_names = len(engine.vocabulary), engine.network.switch_term_names
    hint = (
        f"The vocabulary has {vocab_size:,} words, and needs exactly one for each logit, in order, "
        "with the special tokens and without temporary ids."
    )
    _check_shape("logits", output.logits, "(batch, vocab)", (batch_size, vocab_size), hint)

    terms = output.switch_terms
    if term_names or terms is not None:
        hint = f"switch_term_names has {len(term_names)} names, and needs one for each column."
        if isinstance(terms, Tensor) and terms.dim() == 1:
            hint = "Add a column axis to the gate's logit: logit[:, None]."
        _check_shape("switch_terms", terms, "(batch, terms)", (batch_size, len(term_names)), hint)

    attentions = {"log_attention": output.log_attention}
    if output.log_copy_attention is not None:
        attentions["log_copy_attention"] = output.log_copy_attention
    for name, weights in (attentions | dict(output.maps or {})).items():
        hint = "Give one weight for each source position, and squeeze out any other axis."
        _check_shape(name, weights, "(batch, source)", (batch_size, source_length), hint)
    for name, log_weights in attentions.items():
        total = log_weights.float().exp().sum(dim=1)[0].item()
        if abs(total - 1) > 0.01:
            hint = "They look like scores: take their log_softmax."
            if _is_distribution(log_weights):
                hint = "They are the weights themselves: take their log."
            raise InputError(
                f"{name} must be logs of weights, of shape (batch, source), but its exp adds up "
                f"to {total:.3g}, not to 1. {hint}"
            )


def _is_distribution(rows: Tensor) -> bool:
    return bool((rows >= 0).all() and ((rows.sum(dim=1) - 1).abs() < 0.01).all())


def _run_steps(
    engine: Engine, sources: list[EncodedSource], what_if: WhatIf = DEFAULT_WHAT_IF
) -> list[StepTensors]:
    decoder, known_ids = (
        IncrementalDecoder(engine, sources, what_if),
        list(engine.vocabulary.ids.values()),
    )
    targets = list(islice(cycle(known_ids or [engine.vocabulary.unk]), _STEP_COUNT))
    return list(decoder.run_teacher_forcing(decoder.pad_rows([targets] * len(sources))))


@with_inference_context
def run_protocol_checks(engine: Engine) -> list[HealthCheck]:
    return list(_iter_checks(engine))


def _iter_checks(engine: Engine) -> Iterator[HealthCheck]:
    sources = [
        _build_source(engine, length, offset) for offset, length in enumerate(_SOURCE_LENGTHS)
    ]
    batched_steps, single_steps = _run_steps(engine, sources), _run_steps(engine, sources[1:2])
    steps = StepTensors.concatenate(batched_steps)

    low, high = steps.logits.min().item(), steps.logits.max().item()
    yield build_check(
        "Logits",
        f"The logits run from {low:.2f} to {high:.2f}.",
        _is_distribution(steps.logits),
        "Probabilities are passed as logits",
        "Each row adds up to 1, and ptrgen takes a softmax of it again, so every loss is wrong. "
        "Return the scores from before your softmax, or the log of the probabilities.",
    )
    if engine.has_pointer:
        low, high = steps.switch_logit.min().item(), steps.switch_logit.max().item()
        yield build_check(
            "Switch's logit",
            f"The switch's logit runs from {low:.2f} to {high:.2f}.",
            steps.switch_terms.size(1) == 1 and 0 <= low <= high <= 1,
            "p_gen seems to be passed in place of its logit",
            "ptrgen takes a sigmoid of it again, which keeps p_gen between 0.5 and 0.73. Return "
            "the value from before your sigmoid. An untrained switch can also look like this.",
        )

    def compute_max_attention(step_tensors: list[StepTensors], row: int, positions: slice) -> float:
        maps = (
            m[row, positions] for s in step_tensors for m in (s.log_attention, s.log_copy_attention)
        )
        return max(weights.exp().sum().item() for weights in maps)

    short_length = len(sources[1].ids)
    padding_weight = compute_max_attention(batched_steps, 1, slice(short_length, None))
    peak = int(single_steps[0].log_attention[0].argmax())
    hidden_weight = compute_max_attention(
        _run_steps(engine, sources[1:2], WhatIf(hide=(peak,))), 0, slice(peak, peak + 1)
    )
    yield build_check(
        "Mask",
        f"Padding gets up to {padding_weight:.0%} of the attention, "
        f"and a hidden position {hidden_weight:.0%}.",
        max(padding_weight, hidden_weight) > 1e-3,
        "It attends to hidden or padded positions",
        "step does not use its argument visible. Set the scores to -inf where that is false, "
        "before the softmax.",
    )

    extended_size = len(engine.vocabulary) + max(len(source.oov_words) for source in sources)
    pairs = zip(batched_steps, single_steps, strict=True)
    max_difference = max(
        (
            a.compute_final_distribution(extended_size)[1]
            - b.compute_final_distribution(extended_size)[0]
        )
        .abs()
        .max()
        .item()
        for a, b in pairs
    )
    yield build_check(
        "Batches",
        f"A text's probabilities differ by up to {max_difference:.4f} between a batch "
        "and running alone.",
        max_difference > 1e-3,
        "A result differs alone and in a batch",
        "Padding reaches the real positions. Mask it in attention, and pack the sequences for an "
        "LSTM that reads leftward or whose last state is used.",
    )
