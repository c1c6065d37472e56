"""Health checks detect injected faults and pass on the bundled models."""

import pytest
import torch

import ptrgen
from ptrgen.analysis.evaluation import summarize_results
from ptrgen.analysis.example_results import evaluate_examples, sort_worst_first
from ptrgen.analysis.tables import build_results_table, to_csv
from ptrgen.core.paths import list_bundled_models
from ptrgen.core.run_options import SearchOptions
from tests.support import make_scripted_model


def get_findings(model, texts=None):
    return {check.finding: check for check in model.inspect(texts).health if check.finding}


@pytest.mark.parametrize("name", list_bundled_models())
def test_bundled_models_have_no_false_positives(name):
    model = ptrgen.load(name, "cpu")
    assert list(get_findings(model)) == ["It repeats itself"] * name.startswith("articles-no")
    expected_checks = {"Weights", "Vocabulary", "Attention", "Repetition", "Unknown words"}
    expected_checks |= {"Length", "Variety"}
    if model.engine.has_pointer:
        expected_checks.add("Switch")
    assert sorted(check.name for check in model.inspect().health) == sorted(expected_checks)


def freeze_attention_query(network):
    network.decoder.weight_ih_l0.zero_()
    network.decoder.weight_hh_l0.zero_()
    network.decoder.bias_ih_l0.fill_(20)
    network.bridge.bias.fill_(50)
    network.attention.coverage.weight.zero_()
    network.attention.coverage.bias.zero_()


def zero_attention_parameters(network):
    for parameter in network.attention.parameters():
        parameter.zero_()


def zero_encoder_parameters(network):
    for parameter in network.encoder.parameters():
        parameter.zero_()
    network.switch.b.add_(5)


@pytest.mark.parametrize(
    ("inject_fault", "finding"),
    [
        (lambda n: n.bridge.weight[0].fill_(torch.nan), "Some weights are not finite"),
        (lambda n: n.switch.b.fill_(40), "The switch is stuck at generating"),
        (lambda n: n.switch.b.fill_(-40), "The switch is stuck at copying"),
        (zero_attention_parameters, "Attention is flat"),
        (freeze_attention_query, "Attention is frozen"),
        (lambda n: n.generator.bias[3].fill_(-100), "It repeats itself"),
        (lambda n: n.generator.bias[1].add_(12), "It writes many <unk>"),
        (zero_encoder_parameters, "It writes the same for every input"),
    ],
)
def test_inspect_detects_injected_fault(inject_fault, finding):
    model = ptrgen.load("headlines", "cpu")
    with torch.no_grad():
        inject_fault(model.engine.network.model)
    check = get_findings(model)[finding]
    assert any(character.isdigit() for character in check.evidence)
    assert check.cause


def test_inspect_reports_high_oov_rate(headlines):
    check = get_findings(headlines, ["Župan Ljubljane je včeraj odprl novo knjižnico the the the"])
    assert check["The vocabulary does not fit the text"].evidence.startswith("70% of")


def get_reference_findings(script, references, **search):
    """Return the findings of the checks that use references, for a scripted model."""
    model = make_scripted_model(script).with_search(SearchOptions(**search))
    findings = get_findings(model, [(f"the cat {i}", text) for i, text in enumerate(references)])
    return {k: v for k, v in findings.items() if v.name in ("Length", "Variety", "Repetition")}


CAT_SAT = {"<sos>": {"cat": 1}, "cat": {"sat": 1}, None: {"<eos>": 1}}


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        (["cat sat"] * 6, []),
        (["cat sat on mat"] * 6, ["Its outputs are too short"]),
        (["cat"] * 6, ["Its outputs are too long"]),
        ([f"cat {i}" for i in range(6)], ["Its outputs collapse onto a few"]),
    ],
)
def test_inspect_compares_length_and_variety_with_references(references, expected):
    assert list(get_reference_findings(CAT_SAT, references)) == expected


def test_inspect_attributes_short_outputs_to_max_length():
    findings = get_reference_findings(CAT_SAT, ["cat sat"] * 6, max_length=1)
    assert findings["Its outputs are too short"].cause == "max_length is 1."


def test_inspect_reports_only_repetition_beyond_the_references():
    loop = {"cat": {"sat": 1}, None: {"cat": 1}}
    assert not get_reference_findings(loop, ["cat sat cat sat cat sat"] * 6)
    assert "It repeats itself" in get_reference_findings(loop, ["the cat sat on a mat"] * 6)


def test_results_sort_worst_first_and_csv_escapes_formulas():
    model = make_scripted_model({"<sos>": {"cat": 1.0}, None: {"<eos>": 0.9, "<unk>": 0.1}})
    table = build_results_table(
        sort_worst_first(
            evaluate_examples(
                model.engine, [("the", ["cat"]), ("=SUM(A1)", ["@mat"]), ("on", ["cat sat"])]
            )
        )
    )
    assert table["ROUGE-1"].round().tolist() == [0, 67, 100]
    assert to_csv(table).decode("utf-8-sig").splitlines()[1].endswith(",cat,'@mat,'=SUM(A1)")


def test_evaluation_without_references_omits_metrics_and_reports_progress(model):
    progress_values = []
    results = evaluate_examples(
        model.engine, [("zorp sat", [])] * 40, on_progress=progress_values.append
    )
    summary = summarize_results(model.engine, results)
    assert (summary.rouge1, summary.loss, summary.unknown_recall, summary.pairs) == (
        None,
        None,
        None,
        40,
    )
    assert "reference" not in build_results_table(results)
    assert progress_values == [0.4, 0.8, 1.0]
