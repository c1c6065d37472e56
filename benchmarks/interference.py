"""Latency of ordinary requests while one other visitor repeats a worst-case request.

The targets are 500 ms for a sentence and 2,000 ms for an article. The server runs on loopback.
"""

import asyncio
import json
import random
from statistics import median

import psutil

from benchmarks.timing import generate_text
from benchmarks.websocket_client import generate_article, visit_page
from scripts.browser import Server, serve_classroom

_REQUEST_COUNT = 6
_LONG_SEARCH = {"beam": 16, "min_length": 1000, "max_length": 1000, "truncate": 0}
_OCCLUSION = {"occlusion": True, "truncate": 0}
# By label: page name, source tokens, what-ifs, and the download button to press.
_WORST_REQUESTS: dict[str, tuple[str, int, dict[str, int], str]] = {
    "8 tokens, beam 16, 1,000 steps": ("step_through", 8, _LONG_SEARCH, ""),
    "1,000 tokens, beam 16, 1,000 steps": ("step_through", 1000, _LONG_SEARCH, ""),
    "occlusion of 400 tokens": ("attention", 400, _OCCLUSION, ""),
    "occlusion of 1,000 tokens": ("attention", 1000, _OCCLUSION, ""),
    "a heatmap of 60 x 200 as PNG": (
        "attention",
        60,
        {"min_length": 200, "max_length": 200},
        "PNG",
    ),
}


async def _repeat_request(server: Server, label: str) -> None:
    page_name, token_count, what_if, download_label = _WORST_REQUESTS[label]
    while True:
        query = {"text": generate_text(token_count), "what_if": json.dumps(what_if)}
        model = "headlines" if download_label else "articles"
        async with visit_page(server, page_name, model=model, **query) as visitor:
            if download_label:
                await visitor.download(download_label)


async def _measure_latencies(server: Server) -> dict[str, list[float]]:
    latencies: dict[str, list[float]] = {"sentence": [], "article": [], "CSV download": []}
    async with (
        visit_page(server, "step_through", model="news") as sentence_visitor,
        visit_page(server, "step_through", model="articles") as article_visitor,
        visit_page(server, "vocabulary", model="news") as download_visitor,
    ):
        for _ in range(_REQUEST_COUNT):
            await asyncio.sleep(random.uniform(0.1, 0.6))
            latencies["sentence"].append(await sentence_visitor.run_page(generate_text(20)))
            await asyncio.sleep(random.uniform(0.1, 0.6))
            latencies["article"].append(await article_visitor.run_page(generate_article()))
            latencies["CSV download"].append(await download_visitor.download("CSV"))
    return latencies


def _print_latencies(label: str, latencies: dict[str, list[float]], suffix: str = "") -> None:
    cells = (f"{kind} {median(ms):,.0f} ({max(ms):,.0f})" for kind, ms in latencies.items())
    print(f"{label:<36}{'; '.join(cells)}{suffix}", flush=True)


async def main() -> None:
    random.seed(0)
    print("Median (maximum) latency in ms, beside:")
    with serve_classroom() as server:
        process = psutil.Process(server.pid)
        await _measure_latencies(server)  # warm-up: loads the models
        _print_latencies("nobody", await _measure_latencies(server))
        for label in _WORST_REQUESTS:
            task = asyncio.create_task(_repeat_request(server, label))
            latencies = await _measure_latencies(server)
            if not task.cancel():
                task.result()  # the task ended early: raise its exception
            departure_seconds = process.cpu_times().user
            await asyncio.sleep(3)
            wasted_ms = 1000 * (process.cpu_times().user - departure_seconds)
            _print_latencies(label, latencies, f"; {wasted_ms:,.0f} of CPU after it leaves")


if __name__ == "__main__":
    asyncio.run(main())
