"""Shared benchmark helpers: text generation, timing and output formatting."""

import time
import timeit
from collections.abc import Callable
from itertools import chain, count, cycle, islice
from statistics import median

from ptrgen.data.examples import load_survey_pairs
from ptrgen.text.words import WORD_TOKENIZER

SENTENCES = [text for text, _ in load_survey_pairs()]
_WORDS = WORD_TOKENIZER.split(" ".join(SENTENCES))
serial_numbers = count()


def generate_text(token_count: int) -> str:
    """Return a unique text of `token_count` tokens, so that every cache misses."""
    number = next(serial_numbers)
    first_sentence = WORD_TOKENIZER.split(SENTENCES[number % len(SENTENCES)])
    return " ".join(islice(chain([f"Zorp{number}"], first_sentence, cycle(_WORDS)), token_count))


def print_median(label: str, *milliseconds: float) -> None:
    print(f"{label:<50}{median(milliseconds):>9,.0f} ms", flush=True)


def get_elapsed_ms(start_time: float) -> float:
    return 1000 * (time.perf_counter() - start_time)


def report_timing(label: str, function: Callable[[], object], repeat_count: int = 9) -> None:
    print_median(
        label,
        *(1000 * seconds for seconds in timeit.repeat(function, number=1, repeat=repeat_count)),
    )
