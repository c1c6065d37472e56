import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from pytest import approx

import ptrgen
from ptrgen.core.paths import APP_ROOT
from ptrgen.homework.cases import EXERCISES
from ptrgen.homework.driver import write_with
from ptrgen.homework.notebook import write_notebook
from tests.homework.faulty_functions import FAULTY_FUNCTIONS
from tests.support import CHECKPOINT_FIXTURES

TEXT = "Zyxtron will open a new factory in Ljubljana, the company said."


def read_code_cells(path):
    return [
        c["source"]
        for c in json.loads(path.read_text("utf-8"))["cells"]
        if c["cell_type"] == "code"
    ]


@pytest.fixture(scope="module")
def solutions(tmp_path_factory):
    namespace = {}
    for code in read_code_cells(write_notebook(tmp_path_factory.mktemp("solved"), True, 0))[:-1]:
        exec(code, namespace)
    return {name: namespace[name] for name in EXERCISES}


def test_solutions_pass_check_and_match_bundled_model(solutions):
    assert ptrgen.check(**solutions).ok
    actual, expected = write_with(TEXT, **solutions), ptrgen.load("news", "cpu").trace(TEXT)
    assert actual.text == expected.text
    for field in ("probability", "p_gen", "copied", "loss", "coverage_loss"):
        assert [getattr(s, field) for s in actual.steps] == approx(
            [getattr(s, field) for s in expected.steps], abs=1e-4
        )


def test_notebook_of_earlier_release_runs():
    namespace = {}
    *cells, last_cell = read_code_cells(CHECKPOINT_FIXTURES.parent / "course" / "solutions-7.ipynb")
    for code in cells:
        exec(code, namespace)
    exec(last_cell.replace("write_with(", "trace = write_with("), namespace)
    assert ptrgen.check(**namespace["mine"]).ok
    assert namespace["trace"].text == ptrgen.load("news", "cpu").trace(TEXT).text


def test_faulty_function_changes_output_or_raises_input_error(solutions):
    swapped_gate_mixture = next(
        function for _, mistake, function in FAULTY_FUNCTIONS if mistake == "a swapped gate"
    )
    assert (
        write_with(TEXT, **solutions | {"mixture": swapped_gate_mixture}).text
        != write_with(TEXT, **solutions).text
    )
    with pytest.raises(ptrgen.InputError, match=r"Your switch failed: .*ZeroDivisionError"):
        write_with(TEXT, **solutions | {"switch": lambda *_: 1 / 0})


def test_student_notebook_has_no_solutions_and_is_not_overwritten(tmp_path):
    path = write_notebook(tmp_path, False, 0)
    nbformat.validate(nbformat.read(path, 4))
    assert (
        sum(code.endswith("):\n    raise NotImplementedError") for code in read_code_cells(path))
        == 6
    )
    assert not re.search(r"solution|\{\{|\| Id \|", path.read_text("utf-8"))
    with pytest.raises(ptrgen.InputError, match="exists"):
        write_notebook(tmp_path, False, 0)


def test_each_seed_gives_distinct_exercise_with_correct_answers(tmp_path):
    questions = set()
    for seed in range(20):
        cells = nbformat.read(write_notebook(tmp_path, True, seed), 4).cells
        question, answers = cells[2].source, cells[3].source
        assert nbformat.read(write_notebook(tmp_path, False, seed), 4).cells[2].source == question
        source, weights, p_gen, p_vocab = re.search(
            r"source is `(.*?)`.* attention is (.*?), and `p_gen` is (.*?)\. .*`met (.*?),",
            question,
        ).groups()
        p_pointer = sum(
            float(w)
            for w, word in zip(weights.split(","), source.split(), strict=True)
            if word == "met"
        )
        expected = float(p_gen) * float(p_vocab) + (1 - float(p_gen)) * p_pointer
        assert float(re.search(r"`met` \| 6 \| (\S+)", answers)[1]) == approx(expected, abs=0.006)
        questions.add((source, weights))
    assert len(questions) == 20


@pytest.mark.slow
def test_solution_notebook_executes_and_reports_each_known_mistake(tmp_path):
    notebook = nbformat.read(write_notebook(tmp_path, True, 0), 4)
    original_cell_count = len(notebook.cells)
    cell_template = (
        "from tests.homework.faulty_functions import *\n"
        "n,_,f = FAULTY_FUNCTIONS[{}]\n"
        "ptrgen.check(**{{n: f}})"
    )
    notebook.cells += [
        nbformat.v4.new_code_cell(cell_template.format(i)) for i in range(len(FAULTY_FUNCTIONS))
    ]
    NotebookClient(notebook, resources={"metadata": {"path": APP_ROOT}}).execute()
    html_outputs = [
        [o.data["text/html"] for o in cell.get("outputs", []) if "data" in o]
        for cell in notebook.cells
    ]
    *checks, player = (html for outputs in html_outputs[:original_cell_count] for html in outputs)
    assert [re.match(r"<p>✓ (\w+) is right", html)[1] for html in checks] == list(EXERCISES)
    assert "<iframe" in player and "data:image/png" in player
    for (name, mistake, _), (html,) in zip(
        FAULTY_FUNCTIONS, html_outputs[original_cell_count:], strict=True
    ):
        assert f"✕ {name}: {mistake}".replace("<", "&lt;").replace(">", "&gt;") in html
