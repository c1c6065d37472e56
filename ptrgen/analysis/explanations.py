"""User-facing explanations of a trace: chosen tokens, alternatives, what-ifs and notices."""

from collections.abc import Callable, Sequence

from ptrgen.analysis.formatting import format_number
from ptrgen.core.run_options import SearchSettings, format_head_name
from ptrgen.core.tokens import (
    SPACE_TOKEN,
    SUBWORD_MARKS,
    group_positions_by_text,
    strip_subword_marks,
)
from ptrgen.core.trace import Candidate, FullStep, FullTrace, Trace

_DOMINANT_SHARE = 0.9  # above this, a token is described as mostly copied or mostly generated
_MIN_UNREADABLE_WORDS = 3
_BYTE_LEVEL_WHITESPACE = str.maketrans({"Ċ": "↵", "ĉ": "⇥"})
_SEARCH_SETTING_FORMATTERS: dict[str, Callable[[int], str]] = {
    "beam": lambda n: f"the search keeps {n} hypotheses" if n > 1 else "the search is greedy",
    "min_length": lambda n: f"the minimum length is {n}" if n else "there is no minimum length",
    "max_length": lambda n: f"the maximum length is {n}",
    "no_repeat_ngram": lambda n: f"no {n}-gram may come twice" if n else "n-grams may repeat",
    "truncate": lambda n: f"it reads only {n:,} tokens" if n else "it reads the whole text",
}


def explain_step(trace: FullTrace, index: int) -> str:
    """Explain why the step at `index` has its token."""
    step = trace.steps[index]
    word, best = _quote_token(trace, step.text), _quote_token(trace, step.candidates[0].text)
    if step.miss:
        location = "neither the vocabulary nor the source"
        if step.kind != "neither":
            location = "the source, but not in the vocabulary, and there is no pointer"
        return f"{word} is in {location}, so the model can never write it: a miss, scored as <unk>."
    if step.loss is None:
        return f"{word} is impossible here: no open channel gives it any probability."
    search = trace.search or SearchSettings()
    if index == 0 and search.first_token == step.token:
        return f"The model's settings start every output with {word}."
    is_forced_stop = search.ends_by_force and index + 1 == search.max_length
    if is_forced_stop and trace.mode != "reference":
        return f"The maximum length is reached, so the model's settings force {word}."
    if step.rank == 1:
        return _explain_top_token(trace, step)
    preference = f"gives it {format_number(step.probability)} and prefers {best}"
    if trace.mode == "reference":
        loss = format_number(step.loss)
        return f"The reference has {word} here, but the model {preference}: a loss of {loss}."
    if index < len(trace.what_if.start):
        return f"The output was forced to write {word} here; the model {preference}."
    higher_ranked = step.candidates[: step.rank - 1]
    if all(other.blocked for other in higher_ranked):
        next_best = f"The next best is {word}, with {format_number(step.probability)}."
        return f"{_explain_blocked_token(trace, higher_ranked[0])} {next_best}"
    return f"Beam search kept {word} for the sake of the whole output: this step {preference}."


def summarize_step(trace: FullTrace, index: int) -> str:
    """Explain the step at `index` without numbers or symbols, for a newcomer."""
    step, unit = trace.steps[index], trace.unit
    word = _quote_token(trace, step.text)
    if step.miss or step.loss is None:
        return explain_step(trace, index)
    if step.id == trace.eos_id:
        return (
            f"{word} means “end of sequence”: the model generates it when the output is complete."
        )
    if step.id == trace.unk_id:
        return f"{word} means “unknown”: the generator wants a {unit} that its vocabulary lacks."
    if not trace.has_pointer:
        return f"Without a pointer, {word} has to come from the vocabulary."
    if step.kind == "source_only":
        return f"{word} is not in the vocabulary, so only copying can write it."
    if step.kind == "vocab_only":
        return f"{word} is not in the text, so only generating can write it."
    origin = "copied" if step.is_copied else "generated"
    return (
        f"{word} is in the vocabulary and in the text, so both ways add up. It is mostly {origin}."
    )


def _explain_top_token(trace: FullTrace, step: FullStep) -> str:
    word = _quote_token(trace, step.text)
    attended_token = _quote_token(trace, trace.source_text[step.peak_position])
    p_vocab, p_pointer = format_number(step.p_vocab), format_number(step.p_pointer)
    if trace.is_plain_transformer:
        return _explain_transformer_token(trace, step)
    if step.id == trace.eos_id:
        return f"The generator gives {word} {p_vocab}, so the output ends. It cannot be copied."
    if step.id == trace.unk_id:
        no_copy_reason = (
            "the switch leaves too little to copying" if trace.has_pointer else "it cannot copy"
        )
        return (
            f"Looking at {attended_token}, the generator wants a word that it lacks, "
            f"and {no_copy_reason}."
        )
    if not trace.has_pointer:
        return f"Looking at {attended_token}, the generator gives {word} {p_vocab}; it cannot copy."
    if step.kind == "source_only":
        return (
            f"{word} is out of vocabulary, so it can only be copied. Attention gives it "
            f"{p_pointer}. Multiplied by 1 − p_gen, that is {format_number(step.copied)}."
        )
    if step.kind == "vocab_only":
        return (
            f"{word} is not in the source. Looking at {attended_token}, the generator gives it "
            f"{p_vocab}. Multiplied by p_gen, that is {format_number(step.generated)}."
        )
    copy_share = step.copy_share or 0
    origin = "it collects from both"
    if not 1 - _DOMINANT_SHARE < copy_share < _DOMINANT_SHARE:
        origin = f"it is mostly {'copied' if step.is_copied else 'generated'}"
    return (
        f"{word} is in the vocabulary and in the source, and {origin}: "
        f"{format_number(step.generated)} generated + {format_number(step.copied)} copied."
    )


def _explain_transformer_token(trace: FullTrace, step: FullStep) -> str:
    word, probability = _quote_token(trace, step.text), format_number(step.p_vocab)
    if step.id == trace.eos_id:
        return f"The softmax gives {word} {probability}, so the output ends."
    text_positions = (i for i, is_marker in enumerate(trace.source_marker_mask) if not is_marker)
    positions = group_positions_by_text(trace.source, text_positions, trace.tokenizer).get(
        strip_subword_marks(step.token, trace.tokenizer)
    )
    if not positions:
        return f"{word} is not in the source. The softmax gives it {probability}."
    sentences = [f"{word} is in the source, and the softmax gives it {probability}."]
    if step.reliance is not None:
        sentences.append(f"Hiding it there removes {step.reliance:.0%} of that.")
    if positions := [i for i in positions if i != trace.sink_position]:
        names = map(format_head_name, trace.heads)
        weight, name = max((sum(step.other_maps[n][i] for i in positions), n) for n in names)
        sentences.append(f"The head that looks at it most is {name}, with {format_number(weight)}.")
    return " ".join(sentences)


def _explain_blocked_token(trace: FullTrace, candidate: Candidate) -> str:
    search = trace.search or SearchSettings()
    cause = f"it would repeat a {search.no_repeat_ngram}-gram"
    if candidate.blocked == "min_length":
        cause = f"the minimum length is {search.min_length}"
    token, probability = _quote_token(trace, candidate.text), format_number(candidate.probability)
    return f"The model gives {token} {probability}, but that is blocked: {cause}."


def explain_alternative(trace: FullTrace, index: int, word: str, tokens: Sequence[str]) -> str:
    """Explain why the step at `index` did not output `word`.

    `word` must be among the trace's watched words. `tokens` is its tokenization.
    """
    step, quoted_word = trace.steps[index], _quote_text(word.strip())
    if len(tokens) != 1:
        return f"{quoted_word} is {len(tokens)} tokens. Ask about one {trace.unit}."
    candidate = next((other for other in step.candidates if other.token == tokens[0]), None)
    if candidate is None:
        pointer_clause = (
            "nor in the source" if trace.has_pointer else "and the model has no pointer"
        )
        return (
            f"{quoted_word} is not in the vocabulary, {pointer_clause}, "
            "so no step can ever write it."
        )
    if candidate.blocked:
        return _explain_blocked_token(trace, candidate)
    probability = format_number(candidate.probability)
    if candidate.rank == 1:
        return f"{quoted_word} is the model's first choice here, with {probability}."
    generator = f"the generator gives it {format_number(candidate.p_vocab)}"
    if candidate.id >= trace.vocab_size:
        generator = "the generator does not know it"
    pointer = f"attention gives it {format_number(candidate.p_pointer)}"
    if candidate.id not in trace.source_ids or not trace.has_pointer:
        pointer = "it cannot be copied"
    switch = f"; p_gen is {format_number(step.p_gen)}" if step.p_gen is not None else ""
    best = step.candidates[0]
    return (
        f"{quoted_word} ranks {candidate.rank:,} here, with {probability} against "
        f"{format_number(best.probability)} for {_quote_token(trace, best.text)}: "
        f"{generator} and {pointer}{switch}."
    )


def describe_changes(trace: Trace, original: Trace | None = None) -> list[str]:
    """Describe each what-if in `trace`, and each search setting that differs from `original`."""
    what_if, descriptions = trace.what_if, []
    if what_if.hide:
        hidden = ", ".join(_quote_token(trace, trace.source_text[i]) for i in sorted(what_if.hide))
        descriptions.append(f"attention may not look at {hidden}")
    if what_if.p_gen is not None:
        step_label = (
            "every step" if what_if.p_gen_step is None else f"step {what_if.p_gen_step + 1}"
        )
        descriptions.append(f"p_gen is {what_if.p_gen:.2f} at {step_label}")
    descriptions += [f"p_gen is {p_gen:.2f} at step {t + 1}" for t, p_gen in what_if.p_gen_at]
    if what_if.hard:
        descriptions.append("the switch is hard, 0 or 1")
    if what_if.unknown:
        descriptions.append(f"the vocabulary lacks {', '.join(map(_quote_text, what_if.unknown))}")
    if what_if.vocab_size is not None:
        descriptions.append(f"the vocabulary has {trace.generator_size:,} entries")
    if what_if.start:
        descriptions.append(f"it starts “{trace.get_text_range(0, len(what_if.start))}”")
    if len(what_if.heads_off) > 2:
        descriptions.append(f"{len(what_if.heads_off)} heads are off")
    else:
        descriptions += [f"{format_head_name(head)} is off" for head in what_if.heads_off]
    if original and original.search and trace.search:
        original_settings = dict(original.search)
        descriptions += [
            _SEARCH_SETTING_FORMATTERS[name](value)
            for name, value in trace.search
            if value != original_settings[name]
        ]
    return descriptions


def get_trace_notices(trace: Trace) -> list[str]:
    """Return warnings about the whole run: truncation, unknown input and cut-off output."""
    messages = list(trace.notes)
    if trace.unread_tokens:
        token_count = len(trace.source) + trace.unread_tokens
        messages.append(
            f"The model read the first {len(trace.source):,} of the text's {token_count:,} tokens."
        )
    if notice := _describe_unreadable_source(trace):
        messages.append(notice)
    if trace.cut_off and trace.search and len(trace.steps) < trace.search.max_length:
        messages.append("The output is cut off: every token that could come next is blocked.")
    elif trace.cut_off:
        messages.append(
            f"The output is cut off: the model had not stopped by step {len(trace.steps)}."
        )
    return messages


def _describe_unreadable_source(trace: Trace) -> str | None:
    """Return a notice if the encoder read all words, or most that are not names, as <unk>."""
    tokens = list(zip(trace.source_text, trace.source_unk_mask, strict=True))
    words = [(text, is_unknown) for text, is_unknown in tokens if any(map(str.isalnum, text))]
    if all(is_unknown for _, is_unknown in words or tokens):
        return f"The model cannot read this text: it knows none of these {trace.unit}s."
    if trace.what_if.unknown or trace.what_if.vocab_size:  # the user removed words on purpose
        return None
    flags = [is_unknown for text, is_unknown in words if text.isalpha() and text == text.lower()]
    if sum(flags) >= _MIN_UNREADABLE_WORDS and sum(flags) > len(flags) / 2:
        return (
            f"The model cannot read this text: most of its {trace.unit}s are outside the "
            "vocabulary, as they would be in another language."
        )
    return None


def format_token(trace: Trace, text: str) -> str:
    """Return a token's `text` without its subword marks, and with visible white space."""
    if trace.tokenizer not in SUBWORD_MARKS:
        return text
    if trace.tokenizer == "huggingface":
        text = text.translate(_BYTE_LEVEL_WHITESPACE)
    return strip_subword_marks(text, trace.tokenizer).replace("Ġ", SPACE_TOKEN) or SPACE_TOKEN


def _quote_token(trace: Trace, text: str) -> str:
    return _quote_text(format_token(trace, text))


def _quote_text(word: str) -> str:
    # Unicode bidi isolates stop a right-to-left token from reordering the surrounding text.
    shortened = word if len(word) <= 30 else word[:29] + "…"
    return f"“{shortened}”" if shortened.isascii() else f"“\u2068{shortened}\u2069”"
