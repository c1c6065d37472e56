import pytest
from pytest import approx

import ptrgen
from ptrgen.analysis import switch_survey
from ptrgen.analysis.inspection import select_survey_pairs
from ptrgen.analysis.output_diff import diff_tokens, find_first_divergence
from ptrgen.analysis.output_errors import classify_output_errors
from ptrgen.analysis.switch_survey import run_switch_survey, summarize_survey
from ptrgen.analysis.word_classes import classify_word, find_names
from ptrgen.data.examples import load_article_pairs, load_survey_pairs
from tests.support import make_scripted_model, split

eos_model = make_scripted_model(
    {None: {"<eos>": 0.9, "<unk>": 0.02, "the": 0.02, "cat": 0.02, "sat": 0.02, "mat": 0.02}}
)


def trace_forced_output(text, output):
    """Force `output` as the prefix, with all attention on the first token of `text`."""
    return eos_model.trace(text, start=output.split(), hide=range(1, len(split(text))))


def test_classify_word_distinguishes_names_numbers_and_function_words():
    text_names = find_names(split('Then Chen and I met. Later, The Hague said: "Go".'))
    assert text_names == {"chen", "hague"}
    classes = [
        classify_word(token, text_names) for token in ["the", "chen", "4.2", "later", ",", "<unk>"]
    ]
    assert classes == ["function words", "names", "numbers", "other words", None, None]


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Zorp sat", "<unk> sat", ["unknown", None]),
        ("Zorp sat", "cat the sat", ["not in the source", None, None]),
        ("42 sat", "cat", ["not in the source"]),
        ("zorp sat cheerfully", "cat", ["not in the source"]),
        ("Zorp Sat", "sat", [None]),
        ("zorp !", "<unk> ! <unk> !", ["unknown", None, "unknown", None]),
        ("the cat sat", "the cat sat the cat", [None, None, None, "repeat", "repeat"]),
    ],
)
def test_output_errors_are_classified_per_token(text, output, expected):
    assert classify_output_errors(trace_forced_output(text, output)) == expected


def test_diff_finds_changed_tokens_and_first_divergence():
    before, after = (
        trace_forced_output("zorp", "the cat sat"),
        trace_forced_output("zorp", "the mat sat sat"),
    )
    deleted, inserted = diff_tokens(*([step.token for step in t.steps] for t in (before, after)))
    assert deleted == {1}
    assert sorted(after.steps[t].token for t in inserted) == ["mat", "sat"]
    assert find_first_divergence(before, eos_model.trace("zorp", "the cat sat")) is None
    assert find_first_divergence(before, eos_model.trace("zorp", "the cat")) == 2
    assert (
        find_first_divergence(trace_forced_output("zorp", "<unk>"), eos_model.trace("zorp", "quux"))
        == 0
    )


def test_survey_samples_p_gen_of_each_word(headlines, monkeypatch):
    text, reference = (
        "Yesterday the mayor of Tromsø hired 40 nurses.",
        "Mayor of Tromsø hires quux to 40",
    )
    monkeypatch.setattr(switch_survey, "select_survey_pairs", lambda _: [(text, reference)])
    samples = run_switch_survey(headlines)
    free_samples = [(s.word, s.p_gen) for s in samples if s.run == "running free"]
    assert free_samples == [
        (s.token, approx(s.p_gen, abs=1e-5)) for s in headlines.trace(text).words
    ]
    forced_samples = [s for s in samples if s.run == "teacher forcing"]
    assert [(s.word, s.word_class, s.in_source) for s in forced_samples] == [
        ("mayor", "other words", True),
        ("of", "function words", True),
        ("tromsø", "names", True),
        ("hires", "other words", False),
        ("to", "function words", False),
        ("40", "numbers", True),
    ]
    assert forced_samples[1].examples > forced_samples[0].examples > forced_samples[2].examples == 0


def test_survey_summary_reports_measured_rates(monkeypatch):
    model = make_scripted_model({None: {"the": 0.5, "<eos>": 0.5}}, p_gen=0.5)
    monkeypatch.setattr(
        switch_survey, "select_survey_pairs", lambda _: [("on Zorp", "the Zorp on")]
    )
    samples = run_switch_survey(model)
    assert summarize_survey([s for s in samples if s.run == "teacher forcing"]) == [
        "p_gen is below 0.2 for 0% of 1 names.",
        "p_gen is above 0.8 for 0% of 2 function words.",
        "Its mean is 0.50 for the function words that the source holds, and 0.50 for the others.",
    ]


def test_survey_uses_articles_for_article_model(headlines):
    assert select_survey_pairs(ptrgen.load("articles", "cpu").engine) == load_article_pairs()
    assert select_survey_pairs(headlines.engine) == load_survey_pairs()
