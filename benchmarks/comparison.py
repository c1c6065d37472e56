"""Time `decode`, `evaluate` and `compare_models` on the first 2,000 pairs of a file."""

import sys

import ptrgen
from benchmarks.timing import report_timing


def time_comparison(path: str) -> None:
    pairs = ptrgen.read_pairs(path)[:2_000]
    models = [ptrgen.load(name, "cpu") for name in ("headlines", "headlines-no-pointer")]
    report_timing("decode", lambda: models[0].decode([text for text, _ in pairs]), 3)
    report_timing("evaluate", lambda: models[0].evaluate(pairs), 3)
    report_timing("compare", lambda: ptrgen.compare_models(models, pairs).to_json(), 3)


if __name__ == "__main__":
    time_comparison(sys.argv[1])
