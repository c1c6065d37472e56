import pytest

import ptrgen
from ptrgen import plots
from ptrgen.core.paths import APP_ROOT
from ptrgen.viz.charts.beam_tree import plot_beam_tree
from ptrgen.viz.charts.heatmap import plot_attention_bands
from ptrgen.viz.player.glossary import get_glossary
from tests.support import OPENNMT, make_scripted_model, make_tiny_model

KEYS_WITH_CODE = {
    "encoder", "state", "attention", "coverage", "context", "generator", "pointer", "p_gen",
    "mixture", "copy_share", "loss",
}  # fmt: skip


def test_large_heatmap_labels_every_token_once(headlines):
    trace = headlines.trace("Police closed the road. " * 80, reference="police close road " * 33)
    assert (len(trace.source), len(trace.steps)) == (400, 100)
    specs = [band.to_dict()["layer"][1]["encoding"] for band in plot_attention_bands(trace, 70)]
    columns = [spec["x"]["scale"]["domain"] for spec in specs]
    assert max(map(len, columns)) <= 70
    assert [label[5:] for band in columns for label in band if label[5:]] == list(trace.source_text)
    assert all(len(set(spec["y"]["scale"]["domain"])) == 100 for spec in specs)


@pytest.mark.parametrize("beam", [2, 16])
def test_beam_tree_shows_every_hypothesis_and_marks_output(model, beam):
    trace = model.trace("zorp sat on the mat", beam=beam)
    points = {line.name: line for line in plot_beam_tree(trace).data if line.mode == "markers+text"}
    assert sum(len(line.x) for line in points.values()) == len(trace.beam_tree)
    plotted_probabilities = [values[0] for values in points["the output"].customdata]
    assert plotted_probabilities == pytest.approx(
        [step.probability for step in trace.steps], abs=1e-5
    )


def test_glossary_has_source_code_and_paper_equation_numbers():
    glossary_entries = get_glossary(make_tiny_model(paper=True).trace("the cat"))
    entries = glossary_entries.values()
    with_code = [entry for entry in entries if entry["code"]]
    assert {key for key, entry in glossary_entries.items() if entry["code"]} >= KEYS_WITH_CODE
    for entry in with_code:
        file, name = entry["code"].split(":")
        assert f"def {name.split('.')[-1]}(" in entry["source"].splitlines()[0]
        code = (APP_ROOT / "ptrgen" / file).read_text(encoding="utf-8")
        assert all(line in code for line in entry["source"].splitlines())
    numbers = {number for entry in entries for _, number in entry["equations"]}
    assert numbers >= {"2", "3", "4", "6", "8", "9", "10", "11", "12"}


def test_glossary_equations_match_model_variant(headlines):
    additive, paper, imported = (
        make_tiny_model(),
        make_tiny_model(paper=True),
        ptrgen.load(OPENNMT, "cpu"),
    )
    glossaries = [
        get_glossary(model.trace("the cat")) for model in (additive, headlines, paper, imported)
    ]
    scores = [entries["attention"]["equations"][0][1] for entries in glossaries]
    assert scores == ["11", "in place of 11", "11", "2"]
    generators = [entries["generator"]["equations"][0][1] for entries in glossaries]
    assert generators == ["in place of 4", "in place of 4", "4", "4"]
    assert not glossaries[3]["attention"]["code"]
    assert headlines.inspect().facts["Variant"].startswith("bilinear attention")


@pytest.mark.parametrize("copy_attention", [None, [0.8, 0.2]])
def test_network_diagram_labels_separate_copy_attention(copy_attention):
    model = make_scripted_model(
        {None: {"<eos>": 1.0}}, [0.3, 0.7], 0.6, copy_attention=copy_attention
    )
    svg = plots.network(model.trace("zorp met")).svg
    assert ("a second attention" in svg) == bool(copy_attention) != ("attention by word" in svg)
