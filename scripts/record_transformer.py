"""Regenerate the bundled recordings of flan-t5-small and GPT-2.

python -m scripts.record_transformer
"""

import gzip
from collections.abc import Iterator
from typing import Any, NamedTuple

import ptrgen
from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.core.trace import Trace

_BRIDGE = "The Arlen Bridge was designed by Ilse Vantorre."
_TOWER = "The Corvin Tower was designed by Marek Dunholt."
_QUESTION = "The Corvin Tower was designed by"
_DECIMAL_DIGITS = 4


class Prompt(NamedTuple):
    text: str
    ablated_head_count: int = 0  # also record this many best copying heads off, and a control
    max_length: int | None = None


_PROMPTS = {
    "google/flan-t5-small": [
        Prompt(
            "Write a headline: Okonkwo beat Szymanski at the Reykjavik chess festival on Sunday.", 8
        ),
        Prompt("summarize: Zyxtron will open a factory in Ljubljana, the company said.", 8),
        Prompt(
            "Write a headline: The airline Skyvane cut 4,350 jobs after losing $4.2 billion.", 8
        ),
        Prompt("Translate to German: Szymanski bought a red bicycle in Kilkenny.", 8),
    ],
    "openai-community/gpt2": [
        Prompt("The prize went to Dr. Okonkwo-Szymanski. The jury praised Dr.", 16, 9),
        Prompt("Booking code: QX7-KZ94. Please confirm my booking. The booking code is", 16, 7),
        Prompt("The Eiffel Tower is in the city of", max_length=1),
        Prompt(f"{_BRIDGE}\nThe Corvin Tower opened in 1931.\n{_QUESTION}", max_length=6),
        Prompt(f"The Arlen Bridge opened in 1931.\n{_TOWER}\n{_QUESTION}", max_length=5),
        Prompt(f"{_BRIDGE}\n{_TOWER}\n{_QUESTION}", max_length=6),
    ],
}


def round_maps(trace: Trace) -> Trace:
    steps = []
    for step in trace.steps:
        maps = {
            name: tuple(round(weight, _DECIMAL_DIGITS) for weight in row)
            for name, row in step.other_maps.items()
        }
        steps.append(step.model_copy(update={"other_maps": maps}))
    return trace.model_copy(update={"steps": tuple(steps)})


def record_prompt(model: ptrgen.Model, prompt: Prompt) -> Iterator[Trace]:
    options: dict[str, Any] = {"max_length": prompt.max_length, "reliance": True}
    is_decoder_only = model.engine.capabilities.is_decoder_only
    baseline = model.trace(prompt.text, occlusion=True, induction=is_decoder_only, **options)
    yield baseline
    if count := prompt.ablated_head_count:
        scores = compute_copy_scores([round_maps(baseline)])  # as a reader of the file ranks them
        for heads in (scores.top(count), scores.others(count)):
            yield model.trace(prompt.text, heads_off=heads, **options)


def main() -> None:
    for hub_name, prompts in _PROMPTS.items():
        model = ptrgen.load(f"hf:{hub_name}", device="cpu")
        path = ASSETS_DIRECTORY / "recordings" / f"{model.name}.jsonl.gz"
        model = model.with_name(f"{model.name}-recorded")
        traces = [trace for prompt in prompts for trace in record_prompt(model, prompt)]
        notes = {"notes": (f"This is a recording of {hub_name}. No model is running.",)}
        lines = "\n".join(round_maps(trace).model_copy(update=notes).to_json() for trace in traces)
        path.write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    main()
