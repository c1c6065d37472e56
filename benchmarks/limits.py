"""Run inputs just within and far beyond each documented limit, under memory and CPU limits."""

import gzip
import json
import resource
import tempfile
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

import ptrgen
from benchmarks.timing import SENTENCES, generate_text
from ptrgen import plots
from ptrgen.core import limits
from ptrgen.course.calculator import evaluate_calculator
from ptrgen.course.calculator_inputs import CalculatorInputs
from ptrgen.course.parser import read_lesson
from ptrgen.data.pairs import read_pairs
from ptrgen.viz.charts.export import export_figure

_MAX_MEMORY_BYTES, _MAX_CPU_SECONDS = 2 * 10**9, 120


def _build_cases(directory: Path) -> dict[str, Callable[[], object]]:
    def write_file(name: str, text: str) -> Path:
        content = text.encode()
        (directory / name).write_bytes(
            gzip.compress(content, 1) if name.endswith(".gz") else content
        )
        return directory / name

    def write_pairs(row_count: int) -> Path:
        lines = (f"{i} {SENTENCES[i % 100]}\t{SENTENCES[i % 100][:40]}\n" for i in range(row_count))
        return write_file("pairs.tsv", "source\ttarget\n" + "".join(lines))

    def start_training(row_count: int) -> object:
        return ptrgen.train(
            write_pairs(row_count), directory / "run", steps=1, on_notice=lambda _: None
        )

    def render_recording(steps: int) -> object:
        content = {"article_lst": ["a"] * 1000, "decoded_lst": ["a"] * steps, "abstract_str": ""}
        rows = {"attn_dists": [[0.001] * 1000] * steps, "p_gens": [[0.5]] * steps}
        trace = ptrgen.load(write_file("vis.json", json.dumps(content | rows))).recording
        return trace and trace.to_html()

    def parse_lesson(character_count: int) -> object:
        return read_lesson(
            write_file(
                "a.md", "---\ntitle: A\n---\n## B\n? C\n- " + "{{if " * (character_count // 5)
            )
        )

    model, text, reference = ptrgen.load("titles", "cpu"), generate_text(1000), generate_text(200)
    page_limit = limits.MAX_PAGE_DATA_BYTES
    return {
        "nothing": lambda: None,
        "text of 1,000 tokens, beam 16": lambda: model.trace(text, beam=16),
        "that with a reference of 200, as HTML": lambda: model.trace(text, reference).to_html(),
        "its heatmap as PNG": lambda: export_figure(
            plots.attention(model.trace(text, reference)), "png"
        ),
        "one word of 100,000 letters": lambda: model.trace("x" * 100_000).to_html(),
        "text of 10,000 tokens": lambda: model.trace("a " * 10_000),
        "text of 100 million characters": lambda: model.trace("a" * 10**8),
        "reference of 2,000 tokens": lambda: model.trace(text, "a " * 2000),
        "occlusion of 1,000 tokens": lambda: model.trace(text, occlusion=True),
        "100,000 heads off": lambda: model.trace(text, heads_off=[(0, 0)] * 100_000),
        "a figure 10 million points wide": lambda: plots.network(model.trace(text), width=1e7),
        "beam 160": lambda: model.trace(text, beam=160),
        "recording of 1,000 steps, as HTML": lambda: render_recording(1000),
        "recording of 5,000 steps": lambda: render_recording(5000),
        "pairs of 29 million characters": lambda: read_pairs(
            write_pairs(200_000), limit=page_limit
        ),
        "pairs that unpack to 300 million": lambda: read_pairs(
            write_file("a.gz", "\n" * 3 * 10**8), limit=page_limit
        ),
        "start training on 30,000 pairs": lambda: start_training(30_000),
        "start training on 300,000 pairs": lambda: start_training(300_000),
        "lesson of 99,000 characters": lambda: parse_lesson(99_000),
        "lesson of a million": lambda: parse_lesson(10**6),
        "calculator with 600 words": lambda: evaluate_calculator(
            CalculatorInputs(vocabulary="", text="a " * 600)
        ),
    }


def _run_case(name: str) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS, _MAX_CPU_SECONDS))
    with tempfile.TemporaryDirectory() as directory:
        case, outcome = _build_cases(Path(directory))[name], "done"
        if "PNG" not in name:  # vl-convert's V8 reserves far more memory than it uses
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
        start_time = time.perf_counter()
        try:
            case()
        except ptrgen.InputError as error:
            outcome = f"refused: {str(error).replace(directory, '')[:70]}"
        seconds, peak_megabytes = (
            time.perf_counter() - start_time,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        )
    print(f"{name:<40}{seconds:>7.2f} s{peak_megabytes:>7,.0f} MB  {outcome}", flush=True)


def main() -> None:
    for name in _build_cases(Path()):
        process = get_context("spawn").Process(target=_run_case, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"{name}: exit code {process.exitcode} under the resource limits.")


if __name__ == "__main__":
    main()
