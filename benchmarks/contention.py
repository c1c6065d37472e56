"""Time torch workloads under each OpenMP wait policy, alone and beside a busy process.

Run it on an otherwise idle machine. It takes about 90 seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import ptrgen
from benchmarks.opennmt.ours import build_trainer
from benchmarks.opennmt.workloads import SIZES, write_dataset
from benchmarks.timing import SENTENCES
from ptrgen.data.examples import load_article_pairs

_WAIT_VARIABLES = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME")


class Policy(NamedTuple):
    name: str
    environment: dict[str, str]
    first_import: str = "ptrgen"


_POLICIES = (
    Policy("OpenMP's default", {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}),
    Policy("ptrgen's default", {}),
    Policy("torch imported first", {}, first_import="torch"),
    Policy("PASSIVE", {"OMP_WAIT_POLICY": "PASSIVE"}),
)


def _build_workloads() -> dict[str, Callable[[], object]]:
    summarizer, headlines = ptrgen.load("articles", "cpu"), ptrgen.load("headlines", "cpu")
    article, _ = load_article_pairs()[0]
    size = SIZES[0]._replace(pair_count=640, steps_per_round=1)
    with tempfile.TemporaryDirectory() as directory:
        write_dataset(size, Path(directory))
        train_step = build_trainer(size, Path(directory), "fp32", paper=False)
    return {
        "trace an article": lambda: summarizer.trace(article),
        "decode 100 sentences": lambda: headlines.decode(SENTENCES),
        "training step": train_step,
    }


@contextmanager
def _run_busy_processes(process_count: int) -> Iterator[None]:
    command = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(process_count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _time_workload(workload: Callable[[], object], seconds: float) -> tuple[float, float]:
    """Call `workload` for `seconds`, at least once. Return the median wall and CPU time in ms."""
    wall_times: list[float] = []
    cpu_times: list[float] = []
    while not wall_times or sum(wall_times) < seconds:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        workload()
        wall_times.append(time.perf_counter() - wall_start)
        cpu_times.append(time.process_time() - cpu_start)
    return 1000 * median(wall_times), 1000 * median(cpu_times)


def measure_workloads(seconds: float, busy_count: int) -> None:
    """Print one row per workload. Runs in a child process that has the policy under test."""
    for name, workload in _build_workloads().items():
        workload()  # warm-up
        row = f"  {name:<22}"
        for process_count in (0, busy_count):
            with _run_busy_processes(process_count):
                wall_ms, cpu_ms = _time_workload(workload, seconds)
            row += f"{wall_ms:>12,.0f}{cpu_ms:>12,.0f}"
        print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="duration of each measurement")
    parser.add_argument("--busy", type=int, default=1, help="number of busy processes")
    parser.add_argument(
        "--spin-counts", nargs="+", default=[], help="measure only these GOMP_SPINCOUNT values"
    )
    options = parser.parse_args()
    spin_policies = [
        Policy(f"GOMP_SPINCOUNT={count}", {"GOMP_SPINCOUNT": count})
        for count in options.spin_counts
    ]
    environment = {key: value for key, value in os.environ.items() if key not in _WAIT_VARIABLES}
    print(f"{'ms':<24}{'idle, wall':>12}{'idle, CPU':>12}{'busy, wall':>12}{'busy, CPU':>12}")
    for policy in spin_policies or _POLICIES:
        print(policy.name, flush=True)
        code = (
            f"import {policy.first_import}; from benchmarks.contention import measure_workloads; "
            f"measure_workloads({options.seconds}, {options.busy})"
        )
        command = [sys.executable, "-c", code]
        subprocess.run(command, env=environment | policy.environment, check=True)


if __name__ == "__main__":
    main()
