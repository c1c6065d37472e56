"""Time a paper-size pointer_summarizer checkpoint with random weights and optimizer state."""

import tempfile
from pathlib import Path

import torch

import ptrgen
from benchmarks.interfaces import time_text_actions
from benchmarks.timing import generate_text, report_timing
from ptrgen.checkpoints.importers.pointer_summarizer.network import (
    PointerSummarizerNetwork,
    PointerSummarizerSettings,
)
from ptrgen.checkpoints.importers.pointer_summarizer.reader import WEIGHT_PREFIXES
from ptrgen.checkpoints.weights import rename_weights
from scripts.browser import launch_chromium, serve_app, wait_for_page

_SETTINGS = PointerSummarizerSettings(
    vocab_size=50_000, emb_dim=128, hidden_dim=256, pointer_gen=True, is_coverage=True
)


def write_checkpoint(directory: Path) -> Path:
    torch.manual_seed(0)
    state_dict = PointerSummarizerNetwork(_SETTINGS).state_dict()
    state_dict["target_embedding.weight"] = state_dict["source_embedding.weight"]  # tied embeddings
    checkpoint: dict[str, dict[str, torch.Tensor]] = {
        "optimizer": {n: t.clone() for n, t in state_dict.items()}
    }
    for name, tensor in rename_weights(
        state_dict, {new: old for old, new in WEIGHT_PREFIXES.items()}
    ).items():
        module_name, _, parameter_name = name.partition(".")
        checkpoint.setdefault(f"{module_name}_state_dict", {})[parameter_name] = tensor
    torch.save(checkpoint, directory / "model")
    words = dict.fromkeys([*generate_text(1000).split(), *(f"w{i}" for i in range(200_000))])
    (directory / "vocab").write_text("".join(f"{word} 1\n" for word in words), encoding="utf-8")
    return directory / "model"


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = write_checkpoint(Path(directory))
        model, text = ptrgen.load(path, "cpu"), generate_text(400)
        trace = model.trace(text)
        print(
            f"File {path.stat().st_size / 1e6:.0f} MB; {len(trace.steps)} steps; "
            f"trace {len(trace.to_json()) / 1e6:.1f} MB as JSON"
        )
        report_timing("Python: load", lambda: ptrgen.load(path, "cpu"), 3)
        report_timing("Python: trace, 400 tokens", lambda: model.trace(text), 3)
        report_timing("Python: inspect", model.inspect, 1)
        with serve_app(["--model", str(path)]) as address, launch_chromium() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(address)
            wait_for_page(page)
            time_text_actions(page, 400, repeat_count=3)


if __name__ == "__main__":
    main()
