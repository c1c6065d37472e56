"""A comparison names planted faults first, and its numbers equal those of `evaluate`."""

import io
import json
import math

import pandas as pd
import pytest
from pytest import approx

import ptrgen
from ptrgen.analysis.comparison.exports import encode_markdown_table
from ptrgen.analysis.comparison.token_alignment import format_token_table
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.examples import load_article_pairs, load_survey_pairs
from ptrgen.text.tokenizer import CharacterTokenizer
from tests.support import make_scripted_model, make_tiny_model, replace_tokenizer, write_name_task

TRAINING_OPTIONS = {"steps": 120, "embed_dim": 16, "hidden_dim": 32, "batch_size": 16}
TRAINING_OPTIONS |= {"learning_rate": 0.02, "validations": 1, "device": "cpu"}


@pytest.fixture(scope="module")
def task_file(tmp_path_factory):
    return write_name_task(tmp_path_factory.mktemp("comparison") / "pairs.jsonl")


@pytest.fixture(scope="module")
def pairs(task_file):
    return ptrgen.read_pairs(task_file)[:60]


def train_model(task_file, name, **options):
    return ptrgen.train(task_file, task_file.with_name(name), **TRAINING_OPTIONS | options)


@pytest.fixture(scope="module")
def sound_model(task_file):
    return train_model(task_file, "sound")


@pytest.fixture(scope="module")
def headline_comparison(headlines):
    return ptrgen.compare_models([headlines, "headlines-no-pointer"], load_survey_pairs()[:30])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"pointer": False}, "it has no pointer"),
        ({"vocab_size": 7}, "its vocabulary has only 7 entries"),
        ({"steps": 5}, "it has had less training"),
    ],
)
def test_first_finding_names_planted_training_fault(task_file, pairs, sound_model, fault, cause):
    faulty_model = train_model(task_file, f"faulty-{next(iter(fault))}", **fault)
    for models in ([sound_model, faulty_model], [faulty_model, sound_model]):
        finding = ptrgen.compare_models(models, pairs).findings[0]
        assert finding.startswith(faulty_model.name) and f"Likely cause: {cause}" in finding


def test_first_finding_names_short_maximum_length(pairs, sound_model):
    short_model = sound_model.with_search(SearchOptions(max_length=2)).with_name("short")
    comparison = ptrgen.compare_models([sound_model, short_model], pairs)
    assert "short has 100% of its outputs cut off" in comparison.findings[0]
    assert "its maximum length is 2" in comparison.findings[0]
    assert list(comparison.settings.index) == ["max_length"]


def test_first_finding_names_missing_coverage_on_articles():
    models = ["articles", "articles-no-coverage"]
    finding = ptrgen.compare_models(models, load_article_pairs(), beam=1).findings[0]
    assert (finding.model, finding.symptom) == ("articles-no-coverage", "repeats")
    assert "it has no coverage" in finding


def test_length_finding_blames_the_model_farther_from_the_references():
    def make_model(*words):
        transitions = zip(("<sos>", *words), (*words, "<eos>"), strict=True)
        return make_scripted_model({a: {b: 1} for a, b in transitions} | {None: {"<eos>": 1}})

    models = make_model("the", "cat", "sat", "on", "mat"), make_model("cat")
    findings = ptrgen.compare_models(models, [("the", "the cat sat on")] * 30).findings
    length_findings = [(f.model, f.symptom) for f in findings if f.symptom in ("short", "long")]
    assert length_findings == [("scripted (2)", "short")]


def test_model_against_itself_has_no_findings(pairs, sound_model):
    comparison = ptrgen.compare_models([sound_model] * 3, pairs)
    assert comparison.names == ["sound", "sound (2)", "sound (3)"]
    assert comparison.findings == [] and comparison.settings.empty
    assert not comparison.differences[["mean", "low", "high"]].to_numpy().any()
    assert "No difference beyond the noise" in comparison.to_html()


def test_difference_on_few_texts_is_noise():
    cat, mat = (make_scripted_model({"<sos>": {w: 1}, None: {"<eos>": 1}}) for w in ("cat", "mat"))
    comparison = ptrgen.compare_models([cat, mat], [("the", "cat")] * 3)
    assert comparison.findings == [] and "†" not in encode_markdown_table(comparison).decode()
    (finding,) = ptrgen.compare_models([cat, mat], [("the", "cat")] * 30).findings
    assert (finding.model, finding.effect) == ("scripted (2)", 100)


def test_scores_and_differences_equal_evaluate(headlines, headline_comparison):
    other = ptrgen.load("headlines-no-pointer", "cpu")
    evaluation = headlines.evaluate(load_survey_pairs()[:30], against=other)
    for name, value in headline_comparison.scores.loc["headlines"].items():
        assert value == approx(getattr(evaluation, name)), name
    for name in ("rouge1", "chrf", "bleu", "loss"):
        row = headline_comparison.differences.loc[name, ["mean", "low", "high"]]
        assert row.to_dict() == approx(dict(evaluation.differences[name]))
        assert row["low"] < row["mean"] < row["high"]


def test_findings_are_sorted_and_index_their_examples(headline_comparison):
    findings, examples = headline_comparison.findings, headline_comparison.examples
    assert [f.effect for f in findings] == sorted((f.effect for f in findings), reverse=True)
    (unk_finding,) = (finding for finding in findings if finding.symptom == "unk")
    has_unk = examples["headlines-no-pointer output"].str.contains("<unk>")
    assert set(unk_finding.examples) == set(examples.index[has_unk])
    assert examples["difference"].is_monotonic_decreasing
    assert examples.loc[3, "text"] == load_survey_pairs()[3][0]


def test_breakdowns_partition_the_data(headlines, headline_comparison):
    totals = {
        name: table.xs("headlines", level="model").iloc[:, 0].sum()
        for name, table in headline_comparison.breakdowns.items()
    }
    word_count = sum(len(headlines.trace(*pair).words) for pair in load_survey_pairs()[:30])
    assert (totals["kind"], totals["frequency"], totals["length"]) == (word_count, word_count, 30)
    unknown_words = headline_comparison.breakdowns["kind"].loc[
        "source only", "headlines-no-pointer"
    ]
    assert (unknown_words["writable"], unknown_words["recall"]) == (0, 0)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("switch", {"p_gen": 0.9}),
        ("pointer", {"attention": [0.1, 0.9]}),
        ("generator", {"p_vocab": {None: {"cat": 0.1, "<eos>": 0.9}}}),
    ],
)
def test_loss_gap_is_attributed_to_the_changed_part(part, change):
    settings = {"p_vocab": {None: {"cat": 0.5, "<eos>": 0.5}}, "attention": [0.8, 0.2]}
    models = [make_scripted_model(**settings | {"p_gen": 0.5} | c) for c in ({}, change)]
    gap = ptrgen.compare_models(models, [("cat on", "cat")]).breakdowns["loss_gap"].iloc[0]
    expected = models[0].trace("cat on", "cat").loss - models[1].trace("cat on", "cat").loss
    shares = dict.fromkeys(["switch", "pointer", "generator"], 0) | {part: expected}
    assert gap[list(shares)].to_dict() == approx(shares, abs=1e-5)


def test_loss_gap_parts_sum_to_the_gap():
    models = [make_tiny_model(seed=seed) for seed in (0, 1)]
    gap = ptrgen.compare_models(models, [("zorp met the cat", "zorp sat quux")]).breakdowns[
        "loss_gap"
    ]
    assert gap["tokens"].item() == 3  # quux is a miss
    assert gap[["switch", "pointer", "generator"]].to_numpy().sum() == approx(
        gap["gap"].item(), abs=1e-5
    )


def test_different_tokenizers_get_a_notice_and_aligned_tokens(model):
    other = replace_tokenizer(model, CharacterTokenizer()).with_name("letters")
    comparison = ptrgen.compare_models([model, other], [("the cat", "cat on")])
    assert "not comparable" in comparison.notices[0] and comparison.breakdowns["loss_gap"].empty
    rows = format_token_table(comparison.trace_example(0))
    assert [row[0] for row in rows[1:4]] == ["cat / c", "a", "t"]


def test_texts_without_references_are_compared(model):
    comparison = ptrgen.compare_models([model, make_tiny_model(seed=1)], ["the cat", "zorp sat"])
    assert (
        math.isnan(comparison.scores["rouge1"].iloc[0])
        and "unk_rate" in comparison.differences.index
    )
    assert len(json.loads(comparison.to_json())["examples"]) == 2
    assert "zorp sat" in comparison.to_html()


def test_exports_are_numeric_and_escape_model_names(model, tmp_path):
    models = [model.with_name("=a_b|<i>%"), make_tiny_model(seed=1)]
    comparison = ptrgen.compare_models(models, [("<b> the cat", "<b> cat"), ("on mat", "mat")])
    texts = {}
    for suffix in ("csv", "tex", "md"):
        comparison.save_table(path := tmp_path / f"table.{suffix}")
        texts[suffix] = path.read_text("utf-8-sig")
    table = pd.read_csv(io.StringIO(texts["csv"]), index_col="model")
    assert list(table.index) == ["'=a_b|<i>%", "tiny"]
    assert table.to_numpy(float) == approx(comparison.scores.to_numpy(), nan_ok=True)
    assert r"=a\_b" in texts["tex"] and r"\%" in texts["tex"]
    assert r"| =a\_b\|\<i\>% |" in texts["md"]
    assert "<b> " not in comparison.to_html() and "|<i>" not in comparison.to_html()


@pytest.mark.parametrize(
    ("model_count", "data", "message"),
    [(1, [("a", "b")], "at least two"), (2, [], "no pairs"), (2, "pairs.csv", "read_pairs")],
)
def test_invalid_arguments_are_rejected(model, model_count, data, message):
    with pytest.raises(ptrgen.InputError, match=message):
        ptrgen.compare_models([model] * model_count, data)
