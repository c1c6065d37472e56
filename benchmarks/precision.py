"""Compare validation loss and ROUGE-1 after identical training runs in bf16 and fp32.

python -m benchmarks.precision TRAIN VALID
"""

import sys
import tempfile
from pathlib import Path

import ptrgen
from ptrgen.data.pairs import read_pairs

_STEP_COUNT, _SEED_COUNT = 1200, 3


def main(train: str, valid: str) -> None:
    pairs = read_pairs(Path(valid)).pairs
    for seed in range(_SEED_COUNT):
        for precision in ("bf16", "fp32"):
            with tempfile.TemporaryDirectory() as output_directory:
                model = ptrgen.train(
                    train,
                    output_directory,
                    valid=valid,
                    steps=_STEP_COUNT,
                    seed=seed,
                    precision=precision,
                    validations=1,
                )
            result, seconds = model.evaluate(pairs), model.card.curves[-1].seconds
            print(
                f"seed {seed}, {precision}: loss {result.loss:.4f}, "
                f"ROUGE-1 {result.rouge1:.2f}, {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
