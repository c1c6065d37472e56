"""Time flan-t5-small and GPT-2 against the library's `generate`, and flan-t5-small in the app.

python -m benchmarks.transformer [flan] [gpt2] [page]
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

import transformers

import ptrgen
from benchmarks.interfaces import enter_text, move_one_step
from benchmarks.timing import SENTENCES, get_elapsed_ms, print_median
from ptrgen.server.screen import Screen
from ptrgen.server.view_state import ViewState
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.trace_set import TraceSet
from scripts.browser import launch_chromium, serve_app

_FLAN_NAME, _GPT2_NAME = "google/flan-t5-small", "openai-community/gpt2"
_FLAN_TEXTS = [
    " ".join(" ".join(["Write a headline:", *SENTENCES[i : i + 4]]).split()[:30])
    for i in range(0, 60, 4)
]
_PROMPT_TOKENS, _NEW_TOKENS = 60, 20
_GENERATE_OPTIONS = {"output_attentions": True, "return_dict_in_generate": True}


def compare_timings(actions: dict[str, Callable[[str], object]], texts: Iterable[str]) -> None:
    """Run the actions in turn on each text. Print their times, and their ratios to the first."""
    timings: dict[str, list[float]] = {label: [] for label in actions}
    for text in texts:
        for label, action in actions.items():
            start_time = time.perf_counter()
            action(text)
            timings[label].append(get_elapsed_ms(start_time))
    baseline = next(iter(timings.values()))
    for label, values in timings.items():
        ratio = median(value / base for value, base in zip(values, baseline, strict=True))
        print_median(f"{label} ({ratio:.2f} times generate)", *values)


def build_generate(name: str, model_class: Any, **options: int) -> Callable[[str], object]:
    model = model_class.from_pretrained(name, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return lambda text: model.generate(
        **tokenizer(text, return_tensors="pt"), **_GENERATE_OPTIONS, **options
    )


def time_flan() -> None:
    model = ptrgen.load(f"hf:{_FLAN_NAME}", "cpu")
    generate = build_generate(_FLAN_NAME, transformers.AutoModelForSeq2SeqLM, max_new_tokens=100)
    actions = {
        "generate, with attentions": generate,
        "trace": model.trace,
        "trace with reliance": lambda text: model.trace(text, reliance=True),
        "trace with occlusion": lambda text: model.trace(text, occlusion=True),
    }
    compare_timings(actions, _FLAN_TEXTS[:7])


def time_gpt2() -> None:
    model = ptrgen.load(f"hf:{_GPT2_NAME}", "cpu")
    tokenizer = model.engine.tokenizer
    passages = [tokenizer.tokenize(" ".join(SENTENCES[i : i + 6])) for i in range(0, 42, 6)]
    lengths = {"min_new_tokens": _NEW_TOKENS, "max_new_tokens": _NEW_TOKENS, "pad_token_id": 0}
    options: dict[str, Any] = {"min_length": _NEW_TOKENS, "max_length": _NEW_TOKENS}
    panels = Screen.from_state(
        ViewState("gpt2", "a"), "step_through", {"gpt2": model.source}
    ).panels

    def build_page_data(text: str) -> str:
        return json.dumps(build_payload(TraceSet(model.trace(text, **options)), panels))

    actions = {
        "generate, with attentions": build_generate(
            _GPT2_NAME, transformers.AutoModelForCausalLM, **lengths
        ),
        "trace": lambda text: model.trace(text, **options),
        "trace and payload": build_page_data,
        "trace with reliance": lambda text: model.trace(text, reliance=True, **options),
    }
    compare_timings(actions, [tokenizer.join(tokens[:_PROMPT_TOKENS]) for tokens in passages])
    print("Prompts that end with their own start, so that every new token is copied:")
    repeats = ([*tokens[: _PROMPT_TOKENS - 5], ".", *tokens[:4]] for tokens in passages)
    compare_timings(actions, map(tokenizer.join, repeats))


def time_page() -> None:
    with serve_app(["--model", f"hf:{_FLAN_NAME}"]) as address, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{address}/step_through")
        print_median("Page: new text", *(enter_text(page, text) for text in _FLAN_TEXTS))
        print_median("Page: step", *(move_one_step(page) for _ in range(9)))


if __name__ == "__main__":
    benchmarks = {"flan": time_flan, "gpt2": time_gpt2, "page": time_page}
    for benchmark_name in sys.argv[1:] or benchmarks:
        print(benchmark_name)
        benchmarks[benchmark_name]()
