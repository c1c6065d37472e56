"""The bundled recordings of Transformers: a few texts, also with some attention heads disabled."""

import gzip
from functools import cache
from pathlib import Path

from ptrgen.core.paths import ASSETS_DIRECTORY, RECORDED_MODELS
from ptrgen.core.trace import Trace
from ptrgen.core.trace_source import RecordedSource


def get_recordings_path(name: str) -> Path:
    """Return the file of the key `name` of `RECORDED_MODELS`. It holds one trace per line."""
    return ASSETS_DIRECTORY / "recordings" / f"{name.removesuffix('-recorded')}.jsonl.gz"


@cache
def load_recorded_source(name: str) -> RecordedSource:
    lines = gzip.decompress(get_recordings_path(name).read_bytes()).splitlines()
    hint = f"It needs the model: ptrgen app --model hf:{RECORDED_MODELS[name]}"
    return RecordedSource.from_runs(list(map(Trace.from_json, lines)), hint)


@cache
def load_first_recording() -> Trace:
    with gzip.open(get_recordings_path("flan-t5-small-recorded")) as lines:
        return Trace.from_json(next(lines))
