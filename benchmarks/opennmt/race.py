"""Each backend runs in its own process. Rounds alternate, so both see the same machine load."""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.opennmt.workloads import (
    SIZES,
    WorkloadSize,
    count_flops_per_token,
    generate_pairs,
    write_dataset,
)
from ptrgen.inference.fast.operators import has_bf16

_CACHE_DIRECTORY = Path(sys.prefix) / "versus"  # datasets and checkpoints, kept between runs
_OPENNMT_BATCH_SIZES = (16, 32, 64, 128, 256)
_FILE_LINE_COUNT = 2_000
_PTRGEN_VARIANTS = {  # name: (precision, paper)
    "ptrgen": ("fp32", False),
    "ptrgen --paper": ("fp32", True),
    "ptrgen in bf16": ("bf16", False),
}
_BACKEND_MODULES = {"ptrgen": "benchmarks.opennmt.ours", "opennmt": "benchmarks.opennmt.theirs"}
_worker_task: Callable[..., Any]


def _initialize_worker(thread_count: int, backend: str, factory: str, *arguments: object) -> None:
    global _worker_task
    torch.set_num_threads(thread_count)
    module = import_module(_BACKEND_MODULES[backend])
    _worker_task = getattr(module, factory)(*arguments)


def _time_calls(calls: Sequence[Sequence[Any]]) -> tuple[float, list[Any]]:
    start_time = time.perf_counter()
    results = [_worker_task(*arguments) for arguments in calls]
    return time.perf_counter() - start_time, results


class Worker:
    """A process that times the function returned by `factory(*arguments)` of `backend`."""

    def __init__(self, thread_count: int, backend: str, factory: str, *arguments: object) -> None:
        self._pool = ProcessPoolExecutor(1, get_context("spawn"))
        self._pool.submit(_initialize_worker, thread_count, backend, factory, *arguments).result()

    def measure_throughput(self) -> float:
        """Return target tokens per second for a trainer, or FLOP/s for the matmul."""
        seconds, (count,) = self._pool.submit(_time_calls, [()]).result()
        return count / seconds

    def time_decoding(self, batches: Sequence[Sequence[str]]) -> tuple[float, list[str]]:
        seconds, outputs = self._pool.submit(_time_calls, [(texts,) for texts in batches]).result()
        return seconds, [line for lines in outputs for line in lines]

    def get_peak_gigabytes(self) -> float:
        usage = self._pool.submit(resource.getrusage, resource.RUSAGE_SELF).result()
        return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _format_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    return f"{median(ratios):.2f}x ({min(ratios):.1f} to {max(ratios):.1f})"


def _format_match_count(outputs: Sequence[str], expected: Sequence[str]) -> str:
    return f"{sum(a == b for a, b in zip(outputs, expected, strict=True))} of {len(expected)}"


def compare_training(size: WorkloadSize, options: argparse.Namespace) -> None:
    arguments = "build_trainer", size, _CACHE_DIRECTORY / size.name
    workers = {"OpenNMT-py": Worker(options.threads, "opennmt", *arguments, options.attention)}
    for name, (precision, paper) in _PTRGEN_VARIANTS.items():
        if precision == "fp32" or has_bf16(torch.device("cpu")):
            workers[name] = Worker(options.threads, "ptrgen", *arguments, precision, paper)
    matmul_worker = Worker(options.threads, "ptrgen", "build_matmul")
    rounds = [
        [worker.measure_throughput() for worker in (*workers.values(), matmul_worker)]
        for _ in range(1 + options.rounds)
    ]
    *throughputs, peak_flops = zip(*rounds[1:], strict=True)  # the first round is a warm-up
    print(f"fp32 matrix multiplication: {median(peak_flops) / 1e9:.0f} GFLOP/s")
    for (name, worker), throughput in zip(workers.items(), throughputs, strict=True):
        report = f"{median(throughput):,.0f} target tokens/s, {worker.get_peak_gigabytes():.2f} GB"
        if name in _PTRGEN_VARIANTS:
            flops = median(throughput) * count_flops_per_token(size, _PTRGEN_VARIANTS[name][1])
            report += f", {_format_ratio(throughput, throughputs[0])}"
            report += f", {flops / median(peak_flops):.0%} of that FLOP/s"
        print(f"training, {size.name}, {name}: {report}")


def _ensure_checkpoint(size: WorkloadSize, options: argparse.Namespace) -> Path:
    path = _CACHE_DIRECTORY / size.name / f"{options.attention}_step_{size.checkpoint_steps}.pt"
    if not path.exists():
        Worker(options.threads, "opennmt", "write_checkpoint", size, path.parent, options.attention)
    return path


def compare_text_decoding(size: WorkloadSize, beam: int, options: argparse.Namespace) -> None:
    arguments = "build_decoder", size, _ensure_checkpoint(size, options), beam
    workers = (
        Worker(options.threads, "ptrgen", *arguments),
        Worker(options.threads, "opennmt", *arguments, 1),
    )
    ms_per_token: tuple[list[float], list[float]] = [], []
    outputs: tuple[list[str], list[str]] = [], []
    for seed in range(1, 2 + options.rounds):
        batches = [[text] for text, _ in generate_pairs(size, size.texts_per_round, seed)]
        for worker, times, lines in zip(workers, ms_per_token, outputs, strict=True):
            seconds, decoded_lines = worker.time_decoding(batches)
            times.append(1000 * seconds / sum(len(line.split()) + 1 for line in decoded_lines))
            lines += decoded_lines
    ptrgen_ms, opennmt_ms = (times[1:] for times in ms_per_token)
    print(
        f"one text, {size.name}, beam {beam}: {median(ptrgen_ms):.2f} against "
        f"{median(opennmt_ms):.2f} ms per token, {_format_ratio(opennmt_ms, ptrgen_ms)}; "
        f"same output for {_format_match_count(*outputs)}"
    )


def compare_file_decoding(size: WorkloadSize, beam: int, options: argparse.Namespace) -> None:
    arguments = "build_decoder", size, _ensure_checkpoint(size, options), beam
    texts = [text for text, _ in generate_pairs(size, _FILE_LINE_COUNT, seed=1)]

    def start_opennmt(batch_size: int) -> Worker:
        return Worker(options.threads, "opennmt", *arguments, batch_size)

    # Batching can change OpenNMT-py's output, so its output at batch size 1 is the reference.
    _, expected = start_opennmt(1).time_decoding([texts])
    best_batch_size = min(
        _OPENNMT_BATCH_SIZES,
        key=lambda batch_size: start_opennmt(batch_size).time_decoding([texts])[0],
    )
    workers = Worker(options.threads, "ptrgen", *arguments), start_opennmt(best_batch_size)
    rounds = [[worker.time_decoding([texts]) for worker in workers] for _ in range(3)]
    ptrgen_seconds, opennmt_seconds = (
        [seconds for seconds, _ in results] for results in zip(*rounds, strict=True)
    )
    print(
        f"{_FILE_LINE_COUNT:,} texts, beam {beam}: {median(ptrgen_seconds):.2f} against "
        f"{median(opennmt_seconds):.2f} s at its best batch size of {best_batch_size}, "
        f"{_format_ratio(opennmt_seconds, ptrgen_seconds)}; same as its unbatched output: "
        f"ptrgen {_format_match_count(rounds[0][0][1], expected)}, "
        f"OpenNMT-py {_format_match_count(rounds[0][1][1], expected)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["training", "text", "file"])
    parser.add_argument("--attention", choices=["mlp", "general"], default="mlp")
    parser.add_argument("--small", action="store_true", help="skip the large size")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for size in SIZES[: 1 if options.small else None]:
        write_dataset(size, _CACHE_DIRECTORY / size.name)
        if options.only in (None, "training"):
            compare_training(size, options)
        for beam in (1, 4) if options.only in (None, "text") else ():
            compare_text_decoding(size, beam, options)
    for beam in (1, 4) if options.only in (None, "file") else ():
        compare_file_decoding(SIZES[0], beam, options)


if __name__ == "__main__":
    main()
