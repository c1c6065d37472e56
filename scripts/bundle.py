"""Save a trained model to assets/ in half precision, with its card from cards.toml and scores.

python -m scripts.bundle NAME RUN [TEST_PAIRS...]

Without TEST_PAIRS the stored scores are kept, which renews only the card's text.
"""

import sys
import tomllib
from pathlib import Path

import ptrgen
from ptrgen.analysis import paper_metrics
from ptrgen.analysis.evaluation import summarize_results
from ptrgen.analysis.example_results import evaluate_examples
from ptrgen.checkpoints import native
from ptrgen.checkpoints.loader import find_model_file
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.data.pairs import read_pairs


def compute_scores(path: Path, pairs_file: Path) -> dict[str, float | None]:
    engine = ptrgen.load(path, device="cpu").engine
    results = evaluate_examples(
        engine, read_pairs(pairs_file, truncate=engine.search.truncate).group_references()
    )
    summary = summarize_results(engine, results)
    best_baseline = max(summary.baselines.values(), key=lambda scores: scores.rouge1 or 0)
    return (
        {name: value for name, value in summary if isinstance(value, int | float)}
        | {f"p_gen_{kind}": row.p_gen for kind, row in summary.kinds.items() if row.written}
        | {"baseline_rouge1": best_baseline.rouge1, "baseline_rouge2": best_baseline.rouge2}
        | paper_metrics.compute_paper_metrics(engine, results)
    )


def main(name: str, run_directory: str, *test_files: str) -> None:
    cards = tomllib.loads(Path(__file__).with_name("cards.toml").read_text(encoding="utf-8"))
    path = ASSETS_DIRECTORY / "models" / f"{name}.safetensors"
    card_fields = cards["data"][name.partition("-no-")[0]] | cards["model"][name]
    checkpoint = native.load(find_model_file(Path(run_directory)))
    native.save(checkpoint, path, half=True)
    # Evaluate the half-precision file that is distributed, not the float32 original.
    scores = {
        Path(test_file).name.removesuffix(".gz"): compute_scores(path, Path(test_file))
        for test_file in test_files
    }
    checkpoint = checkpoint.with_card(**card_fields, scores=scores or checkpoint.card.scores)
    native.save(checkpoint, path, half=True)
    print(checkpoint.card.model_dump_json(include={"step", "scores"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
