"""Regenerate the default example's stored traces, after a change to that example or its model."""

import ptrgen
from ptrgen.core.paths import DEFAULT_MODEL
from ptrgen.data.examples import DEFAULT_TRACES_PATH, get_comparison_model, get_default_example

example = get_default_example(DEFAULT_MODEL)
model = ptrgen.load(example.model, device="cpu")
traces = (
    model.trace(example.text),
    model.trace(example.text, example.reference),
    ptrgen.load(get_comparison_model(example.model), device="cpu").trace(example.text),
)
DEFAULT_TRACES_PATH.write_text(
    "".join(trace.to_json() + "\n" for trace in traces), encoding="utf-8"
)
