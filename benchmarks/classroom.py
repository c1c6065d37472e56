"""Load test on loopback: 60 clients each submit a new text every 10 seconds.

A tenth of them submit articles, and the others sentences.

Latency is the time from sending the text to receiving the whole page.
"""

import asyncio
import random
import sys
from collections.abc import Sequence
from statistics import median, quantiles

import psutil

from benchmarks.timing import generate_text
from benchmarks.websocket_client import generate_article, visit_page
from scripts.browser import Server, serve_classroom

_CLIENT_COUNT, _INTERVAL_SECONDS, _SENTENCE_TOKEN_COUNT = 60, 10.0, 20


async def _simulate_client(
    server: Server, request_count: int, interval: float, token_count: int = _SENTENCE_TOKEN_COUNT
) -> list[float]:
    """Submit `request_count` texts; return the latencies in ms. `token_count=0` sends articles."""
    await asyncio.sleep(random.uniform(0, interval))
    latencies = []
    model = "news" if token_count else "articles"
    async with visit_page(server, "step_through", model=model) as visitor:
        for _ in range(request_count):
            text = generate_text(token_count) if token_count else generate_article()
            latencies.append(await visitor.run_page(text))
            await asyncio.sleep(interval - latencies[-1] / 1000)
    return latencies


def _compute_p95(latencies: Sequence[float]) -> float:
    return quantiles(latencies, n=20)[-1]


def _print_latencies(
    label: str, latencies: Sequence[float], baseline: Sequence[float], server: Server
) -> None:
    print(
        f"{label}: {len(latencies):,} texts, median {median(latencies):.0f} ms, 95th percentile "
        f"{_compute_p95(latencies):.0f} ms "
        f"({_compute_p95(latencies) / _compute_p95(baseline):.1f}x a single client's); "
        f"server {psutil.Process(server.pid).memory_info().rss / 1e6:,.0f} MB",
        flush=True,
    )


async def main(minutes: int) -> None:
    random.seed(0)
    with serve_classroom() as server:
        await _simulate_client(server, 5, 1)  # warm-up: loads the model
        baseline = await _simulate_client(server, 60, 0.5)
        _print_latencies("alone", baseline, baseline, server)
        for minute in range(1, minutes + 2):
            # In the last minute, three extra clients send maximum-length texts back to back.
            flooding_tasks = [
                asyncio.create_task(_simulate_client(server, 10**6, 0, 1000))
                for _ in range(3 if minute > minutes else 0)
            ]
            sizes = [
                _SENTENCE_TOKEN_COUNT if i >= _CLIENT_COUNT // 10 else 0
                for i in range(_CLIENT_COUNT)
            ]
            latencies = await asyncio.gather(
                *(_simulate_client(server, 6, _INTERVAL_SECONDS, size) for size in sizes)
            )
            label = "with 3 flooding clients" if flooding_tasks else f"class {minute}"
            for kind, size in (("sentences", _SENTENCE_TOKEN_COUNT), ("articles", 0)):
                group_latencies = [
                    latency
                    for client_latencies, client_size in zip(latencies, sizes, strict=True)
                    if client_size == size
                    for latency in client_latencies
                ]
                _print_latencies(f"{label}, {kind}", group_latencies, baseline, server)
            for task in flooding_tasks:
                if not task.cancel():
                    task.result()  # the task ended early: raise its exception


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 7))
