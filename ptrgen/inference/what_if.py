"""Validation and application of what-if interventions."""

from dataclasses import replace

import torch
from jaxtyping import Float, Int
from torch import Tensor

from ptrgen.core.errors import InputError
from ptrgen.core.run_options import WhatIf
from ptrgen.inference.engine import Engine
from ptrgen.text.codec import EncodedSource


def validate_what_if(what_if: WhatIf, engine: Engine, source: EncodedSource) -> None:
    """Raise `InputError` if `what_if` is invalid for `engine` or `source`."""
    source_length = len(source.ids)
    if out_of_range := [position for position in what_if.hide if not 0 <= position < source_length]:
        raise InputError(
            f"Cannot hide position {out_of_range[0]}: valid positions are 0 to {source_length - 1}."
        )
    if len(set(what_if.hide)) == source_length:
        raise InputError("Cannot hide every source position: leave at least one word visible.")
    if not engine.has_pointer and (what_if.p_gen is not None or what_if.p_gen_at or what_if.hard):
        raise InputError(f"{engine.name} has no pointer, so it has no switch to change.")
    if what_if.p_gen_step is not None and what_if.p_gen is None:
        raise InputError("p_gen_step needs a value for p_gen.")
    if len(what_if.start) > (max_length := engine.search.max_length):
        raise InputError(
            f"The start has {len(what_if.start)} tokens; the maximum length is {max_length}."
        )


def apply_head_ablation(engine: Engine, what_if: WhatIf) -> Engine:
    if not what_if.heads_off:
        return engine
    if not engine.capabilities.can_ablate_heads:
        raise InputError(f"{engine.name} has no heads that can be turned off; an hf: model has.")
    return replace(engine, network=engine.extended_network.ablate_heads(what_if.heads_off))


def restrict_vocabulary(engine: Engine, what_if: WhatIf) -> Engine:
    """Return an engine whose vocabularies exclude the words removed by `what_if`."""
    if not what_if.unknown and what_if.vocab_size is None:
        return engine
    words = {engine.tokenizer.normalize(word) for word in what_if.unknown}
    if what_if.vocab_size is not None:
        words.update(engine.vocabulary.words[what_if.vocab_size :])
    return replace(engine, codec=engine.codec.exclude_words(words))


def merge_logits_into_unk(
    logits: Float[Tensor, "batch vocab"], removed_ids: Int[Tensor, " words"], unk: int
) -> Float[Tensor, "batch vocab"]:
    """Move the probability mass of `removed_ids` to `<unk>`."""
    merged = logits.index_fill(1, removed_ids, -torch.inf)
    merged[:, unk] = logits[:, unk].logaddexp(logits[:, removed_ids].logsumexp(dim=1))
    return merged


def override_switch_logit(
    logit: Float[Tensor, " batch"], what_if: WhatIf, step: int
) -> Float[Tensor, " batch"]:
    """Apply `what_if` to the switch logit. A fixed p_gen takes precedence over `hard`."""
    if (p_gen := what_if.get_fixed_p_gen(step)) is not None:
        return torch.full_like(logit, p_gen).logit()
    if what_if.hard:
        return torch.where(logit >= 0, torch.inf, -torch.inf)
    return logit


def lookup_output_id(word: str, engine: Engine, source: EncodedSource) -> int | None:
    """Return the extended id of `word` for `source`, or None if the model cannot output it."""
    vocabulary, token = engine.vocabulary, engine.tokenizer.normalize(word)
    oov_words = source.oov_words if engine.has_pointer else ()
    if token in vocabulary or token in oov_words:
        return engine.codec.oov_handler.process_target([token], oov_words)[0]
    specials = vocabulary.specials
    return {specials.unk: vocabulary.unk, specials.eos: vocabulary.eos}.get(word)


def encode_forced_prefix(what_if: WhatIf, engine: Engine, source: EncodedSource) -> list[int]:
    ids = []
    for word in what_if.start:
        if (token_id := lookup_output_id(word, engine, source)) is None:
            if engine.tokenizer.normalize(word) in engine.vocabulary.words:
                raise InputError(
                    f"The output is forced to start with {word[:40]!r}, which the smaller "
                    "vocabulary lacks. Reset the forced start, or keep that word."
                )
            raise InputError(f"The model can neither generate nor copy {word[:40]!r} here.")
        ids.append(token_id)
    return ids
