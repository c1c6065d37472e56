"""Write the training pairs of `tool-calls`, with rare functions oversampled.

python -m scripts.select_tool_calls TRAIN.jsonl.gz OUT.jsonl
"""

import sys

import pandas as pd

_TARGET_ROW_COUNT = 800  # rows of a function are repeated until it has about this many
_MAX_COPIES = 8


def main(input_file: str, output_file: str) -> None:
    pairs = pd.read_json(input_file, lines=True)
    functions = pairs.target.str.partition("(")[0]
    copies = (_TARGET_ROW_COUNT // functions.map(functions.value_counts())).clip(1, _MAX_COPIES)
    selected = pairs.loc[pairs.index.repeat(copies), ["source", "target"]]
    selected.to_json(output_file, orient="records", lines=True)
    print(f"{len(pairs):,} distinct pairs, {len(selected):,} rows in all")


if __name__ == "__main__":
    main(*sys.argv[1:])
