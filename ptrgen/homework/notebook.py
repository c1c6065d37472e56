"""Convert assets/course/homework.md to a Jupyter notebook, with or without solutions."""

import json
import random
import re
from pathlib import Path

from ptrgen.core.errors import InputError
from ptrgen.core.file_io import write_file_atomically
from ptrgen.core.paths import ASSETS_DIRECTORY
from ptrgen.course.calculator import evaluate_calculator
from ptrgen.course.calculator_inputs import CalculatorInputs

_CODE_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)```\n", re.MULTILINE | re.DOTALL)
_SOLUTION_PATTERN = re.compile(r"    # The solution:\n.*", re.DOTALL)
_CODE_CELL: dict[str, object] = {"cell_type": "code", "outputs": [], "execution_count": None}
_OOV_WORDS = ("blick", "quux", "zorp", "flarn", "snazzle", "wibble")


def write_notebook(output_directory: Path, solutions: bool, seed: int) -> Path:
    stem = "solutions" if solutions else "homework"
    path = output_directory / (f"{stem}-{seed}.ipynb" if seed else f"{stem}.ipynb")
    if path.exists():
        raise InputError(
            f"{path} already exists and is not overwritten. Move it or choose another directory."
        )
    text = (ASSETS_DIRECTORY / "course" / "homework.md").read_text(encoding="utf-8")
    for name, value in _generate_paper_exercise(seed, solutions).items():
        text = text.replace(f"{{{{{name}}}}}", value)
    cells: list[dict[str, object]] = []
    for i, part in enumerate(_CODE_BLOCK_PATTERN.split(text)):
        if i % 2:
            code = part.replace("    # The solution:\n", "")
            if not solutions:
                code = _SOLUTION_PATTERN.sub("    raise NotImplementedError", part)
            cells.append(_CODE_CELL | {"source": code.strip()})
        else:
            sections = re.split(r"\n(?=## |\*\*Answers)", part)
            cells += [{"cell_type": "markdown", "source": s.strip()} for s in sections if s.strip()]
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
        },
        "cells": [cell | {"id": f"cell-{i}", "metadata": {}} for i, cell in enumerate(cells)],
    }
    write_file_atomically(path, json.dumps(notebook, indent=1).encode())
    return path


def _generate_paper_exercise(seed: int, with_solutions: bool) -> dict[str, str]:
    """Return the template values of the pen-and-paper exercise, with calculator answers.

    Probabilities are multiples of 0.1, so that they are easy to multiply by hand.
    """
    rng = random.Random(seed)
    repeated_word, single_word, absent_word = rng.sample(_OOV_WORDS, 3)
    source = rng.sample([repeated_word, repeated_word, single_word, "met", "met"], 5)
    cut_points = [0, *sorted(rng.sample(range(1, 10), 4)), 10]
    attention = ", ".join(f"{(cut_points[i + 1] - cut_points[i]) / 10}" for i in range(5))
    met_tenths, sat_tenths = rng.randint(3, 6), rng.randint(1, 3)
    p_vocab = (
        f"met {met_tenths / 10}, sat {sat_tenths / 10}, <unk> {(10 - met_tenths - sat_tenths) / 10}"
    )
    p_gen = str(rng.choice([0.2, 0.3, 0.4, 0.6, 0.7, 0.8]))
    inputs = CalculatorInputs(
        vocabulary="the said met sat",
        text=" ".join(source),
        attention=attention,
        p_gen=p_gen,
        p_vocab=p_vocab,
    )
    result = evaluate_calculator(inputs)
    met = next(word for word in result.words if word.word == "met")
    rows = [
        f"| `{w.word}` | {w.id} | {w.probability:.2f} | {w.loss:.2f} |"
        for w in result.words
        if w.probability > 1e-9
    ]
    copy_share, push = met.copy_share or 0, met.switch_push or 0
    effect = "raises" if push > 0 else "lowers" if push < 0 else "does not move"
    answers = [
        f"1. The ids are {result.source_ids}. The encoder embeds {result.encoder_ids}.",
        "2. The table has the probabilities, which add up to 1.",
        f"3. It has the losses too. `{absent_word}` is scored as `<unk>`.",
        f"4. The copy share is {copy_share:.0%}. The generator's share is {1 - copy_share:.0%} "
        f"against a `p_gen` of {p_gen}, so learning {effect} `p_gen`.",
        "\n| Word | Id | Probability | Loss |\n|---|---|---|---|",
        *rows,
    ]
    return {
        "seed": str(seed),
        "source": inputs.text,
        "attention": attention,
        "p_gen": p_gen,
        "p_vocab": p_vocab,
        "twice": repeated_word,
        "absent": absent_word,
        "answers": "\n".join(answers) if with_solutions else "Write yours here.",
    }
