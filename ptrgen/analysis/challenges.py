"""The challenges that close the four subject pages. Each is checked against the visitor's run."""

from typing import NamedTuple

from ptrgen.analysis.word_classes import classify_word, find_names
from ptrgen.core.trace import Trace
from ptrgen.text.words import WORD_TOKENIZER

LOSS_MARGIN = 1.0  # how far a reference's mean loss may exceed that of the model's own output


class ChallengeResult(NamedTuple):
    goal: str
    is_solved: bool
    message: str  # the evidence if it is solved, otherwise a hint


def check_lost_name(trace: Trace, original: Trace | None) -> ChallengeResult:
    """Solved if a name in `original`, the run without what-ifs, is missing from `trace`."""
    goal, baseline = "Make it lose a name.", original or trace
    source_words = WORD_TOKENIZER.split(trace.typed_text)
    # A capital at the start of a sentence marks a name only if the word is out of vocabulary.
    names = find_names(source_words) | {
        token
        for token, spelling in zip(baseline.source, baseline.source_text, strict=True)
        if spelling[0].isupper() and token in baseline.oov_words
    }
    output_names = {
        token: word for token, word in _index_words(baseline.text).items() if token in names
    }
    if not output_names:
        return ChallengeResult(goal, False, "Its output has no name. Type a text that has one.")
    output_words = _index_words(trace.text)
    if lost := [word for token, word in output_names.items() if token not in output_words]:
        return ChallengeResult(goal, True, f"It wrote “{lost[0]}” before, and now it does not.")
    name = next(iter(output_names.values()))
    return ChallengeResult(goal, False, f"It writes “{name}”. What if it could not look there?")


def check_invented_word(trace: Trace, original: Trace | None) -> ChallengeResult:
    """Solved if a what-if adds a content word or a number that the source lacks."""
    goal = "Make it invent a word or a number."
    known_words = _index_words(f"{trace.typed_text} {(original or trace).text}")
    for token, word in _index_words(trace.text).items():
        if token not in known_words and classify_word(token, set()) not in ("function words", None):
            evidence = f"It wrote “{word}”, which is in neither your text nor its first output."
            return ChallengeResult(goal, True, evidence)
    hint = (
        "Nothing is invented so far. Try a text whose details the model might guess."
        if original
        else "What if it could only generate? Drag p_gen to 1, and fix it there."
    )
    return ChallengeResult(goal, False, hint)


def check_unk_output(trace: Trace) -> ChallengeResult:
    """Solved if the output has the unknown token."""
    goal = f"Make it write <unk>{', although it can copy' if trace.has_pointer else ''}."
    if step_numbers := [number for number, step in enumerate(trace.words, 1) if step.is_unk]:
        return ChallengeResult(goal, True, f"It wrote <unk> at step {step_numbers[0]}.")
    generated = [step.text for step in trace.words if step.kind == "vocab_only"]
    if not trace.has_pointer:
        hint = f"Type a {trace.unit} that it does not know."
    elif generated:
        hint = f"Only the generator can write “{generated[0]}”. What if the vocabulary were tiny?"
    else:
        hint = f"It can copy every {trace.unit} of this output. Find a text where it adds one."
    return ChallengeResult(goal, False, hint)


def check_cheap_reference(free: Trace, forced: Trace) -> ChallengeResult:
    """Solved if `forced` scores other tokens than `free` wrote, at nearly the same mean loss."""
    max_loss = round((free.loss or 0) + LOSS_MARGIN, 2)
    goal = f"Write a reference of your own with a mean loss of at most {max_loss:.2f}."
    if [step.token for step in forced.words] == [step.token for step in free.words]:
        return ChallengeResult(goal, False, "This is the model's own output. Change it a little.")
    if forced.misses or forced.loss is None:
        hint = f"Your reference has a {forced.unit} that the model cannot write."
        return ChallengeResult(goal, False, hint)
    evidence = f"Your reference has a mean loss of {forced.loss:.2f}."
    if round(forced.loss, 2) <= max_loss:
        return ChallengeResult(goal, True, evidence)
    costliest = max(forced.steps, key=lambda step: step.loss or 0)
    return ChallengeResult(goal, False, f"{evidence} “{costliest.text}” costs the most.")


def _index_words(text: str) -> dict[str, str]:
    """Return the whole words of `text` by normalized form, whatever tokens the model uses."""
    return {WORD_TOKENIZER.normalize(word): word for word in WORD_TOKENIZER.split(text)}
