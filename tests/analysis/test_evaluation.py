import math

import pytest
import sacrebleu
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer

from ptrgen import InputError
from ptrgen.analysis import overlap_metrics, paper_metrics
from ptrgen.analysis.bootstrap import Statistic, estimate_differences
from ptrgen.analysis.example_results import evaluate_examples, parse_cases
from ptrgen.analysis.overlap_metrics import OverlapScorer
from ptrgen.analysis.repetition import find_repeated_positions, find_repeated_words
from ptrgen.core.run_options import SearchOptions
from ptrgen.data.examples import load_survey_pairs
from ptrgen.data.pairs import read_pairs
from ptrgen.text.words import WORD_TOKENIZER
from tests.support import DATA_FIXTURES, make_scripted_model


@pytest.mark.parametrize(
    ("text", "positions"),
    [("a b a c", set()), ("a a b", {1}), ("a b c a b", {3, 4}), ("a a a", {1, 2}), ("", set())],
)
def test_repeated_positions_include_repeated_tokens_and_bigrams(text, positions):
    assert find_repeated_positions(text.split()) == positions


def test_syntax_of_a_tool_call_is_not_repetition():
    call = WORD_TOKENIZER.tokenize('remind(contact="Mike", date="today", time="9am")')
    assert find_repeated_positions(call) and not find_repeated_words(call)
    assert find_repeated_words("a . . . . .".split()) == {2, 3, 4, 5}
    assert find_repeated_words("a , b a ,".split()) == {3, 4}


@pytest.mark.parametrize(
    "reference",
    [
        "<t> cats -lrb- 2 -RRB- sat </t> <t> dogs ran </t>",
        "<s> cats ( 2 ) sat </s> <s> dogs ran </s>",
        "cats ( 2 ) sat<n>dogs ran",
    ],
)
def test_sentence_tags_end_sentences_and_are_not_words(reference):
    scorer, output = OverlapScorer(WORD_TOKENIZER), "cats ( 2 ) sat dogs ran"
    assert set(scorer.score_example(output, [reference]).values()) == {100}
    assert scorer.score_example("dogs ran\ncats 2 sat", [reference])["rougeLsum"] == 100
    statistics = overlap_metrics.CorpusScorer(WORD_TOKENIZER, [[reference]]).collect_statistics(
        [output]
    )
    assert [statistic.value for statistic in statistics.values()] == approx([100, 100])


def test_corpus_scores_equal_sacrebleu_and_skip_texts_without_references():
    outputs, references = zip(*load_survey_pairs(), strict=True)
    scorer = overlap_metrics.CorpusScorer(WORD_TOKENIZER, [[], *([text] for text in references)])
    statistics = scorer.collect_statistics(["no reference", *outputs])
    for name, metric in [("bleu", sacrebleu.BLEU), ("chrf", sacrebleu.CHRF)]:
        expected = metric(lowercase=True).corpus_score(outputs, [references]).score
        assert statistics[name].value == approx(expected)


def test_batched_scores_equal_traces_for_ragged_references(any_model):
    cases = [("zorp met the cat", ["cat", "zorp met the quux sat"]), ("on", []), ("a mat", ["a a"])]
    for result in evaluate_examples(any_model.engine, cases):
        steps = [s for text in result.references for s in any_model.trace(result.text, text).steps]
        assert [t.loss for t in result.reference_tokens] == approx(
            [s.loss for s in steps], abs=1e-4
        )
        words = any_model.trace(result.text).words
        assert [t.p_gen for t in result.output_tokens] == approx([s.p_gen for s in words], abs=1e-4)


def test_evaluate_against_reports_truncation_of_second_model(model):
    other = model.with_name("other").with_search(SearchOptions(truncate=1))
    (notice,) = model.evaluate([("the cat sat", "cat")], against=other).notices
    assert notice.startswith("other, 1 of 1 texts: The model read only the first 1 ")


def test_rouge_stems_and_ignores_case():
    # 2 of 2 output words and 2 of 3 reference words match: F1 = 0.8.
    scores = OverlapScorer(WORD_TOKENIZER).score_example(
        "Chen announces", ["chen announced results"]
    )
    expected = {"rouge1": 80, "rouge2": 200 / 3, "rougeL": 80, "rougeLsum": 80, "exact_match": 0}
    assert scores == approx(expected)


def test_rouge_equals_rouge_score_on_plain_english():
    reference_scorer = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)
    pairs = [pair for pair in load_survey_pairs() if "".join(pair).isascii()]
    pairs.append(
        ("It rained.\nThe U.S. team's 4,350 fans left.", "The fans left.\nIt rained hard.")
    )
    assert len(pairs) > 50
    scorer = OverlapScorer(WORD_TOKENIZER)
    for output, reference in pairs:
        expected = {
            name: 100 * s.fmeasure for name, s in reference_scorer.score(reference, output).items()
        }
        actual = scorer.score_example(output, [reference])
        assert {name: actual[name] for name in expected} == approx(expected)


def test_rouge_lsum_finds_sentences_in_any_order():
    scores = OverlapScorer(WORD_TOKENIZER).score_example(
        "Cats sat. Dogs ran.", ["Dogs ran. Cats sat."]
    )
    assert (scores["rougeL"], scores["rougeLsum"]) == approx((50, 100))


@pytest.mark.parametrize("name", ["russian.jsonl", "chinese.jsonl", "german.jsonl"])
def test_perfect_output_scores_100_in_every_script(name):
    target = read_pairs(DATA_FIXTURES / name).pairs[0].target
    assert OverlapScorer(WORD_TOKENIZER).score_example(target, [target]) == dict.fromkeys(
        overlap_metrics.EXAMPLE_METRICS, 100
    )
    assert OverlapScorer(WORD_TOKENIZER).score_example("других слов 他们", [target])["rouge1"] == 0


def test_evaluate_reports_baselines_and_signatures_for_multiple_references():
    model = make_scripted_model({"<sos>": {"cat": 1}, "cat": {"sat": 1}, None: {"<eos>": 1}})
    result = model.evaluate([("the cat sat on", ["the mat", "Cat sat"]), ("on the mat", "on the")])
    assert (result.pairs, result.rouge1, result.exact_match, result.reference_length) == (
        2,
        50,
        50,
        2,
    )
    streams = [["the mat", "on the"], ["cat sat", None]]
    assert result.chrf == approx(sacrebleu.corpus_chrf(["cat sat"] * 2, streams).score)
    assert result.signatures["bleu"].startswith("nrefs:var|case:lc")
    assert list(result.baselines) == ["source unchanged", "first 2 words"]
    assert result.baselines["first 2 words"].exact_match == 50
    assert result.baselines["source unchanged"].rouge1 == approx((200 / 3 + 80) / 2)


def test_lead_baseline_uses_three_sentences_for_multi_sentence_references():
    baseline_outputs = overlap_metrics.build_baseline_outputs(
        ['We go. "So be." Oh no! It is.'], [["Xx.\nZz."]], WORD_TOKENIZER
    )
    assert baseline_outputs["first 3 sentences"] == ['We go. "So be." Oh no!']


def test_paired_bootstrap_cancels_example_difficulty():
    first = Statistic.from_fractions((10 * i + 2 + (-1) ** i, 1) for i in range(100))
    second = Statistic.from_fractions((10 * i, 1) for i in range(100))
    (difference,) = estimate_differences({"rouge1": (first, second)}).values()
    assert (difference.mean, difference.low, difference.high) == approx(
        (2, 2 - 0.196, 2 + 0.196), abs=0.02
    )


def test_evaluate_against_reports_score_difference():
    cat, mat = (make_scripted_model({"<sos>": {w: 1}, None: {"<eos>": 1}}) for w in ("cat", "mat"))
    result = cat.evaluate([("the", "cat")] * 3, against=mat)
    assert result.build_scores_table()[1][-1] == "+100.0 (+100.0 to +100.0)"


@pytest.mark.parametrize("invalid_value", [b"cat", None, math.nan])
def test_non_string_input_error_includes_row_number(model, invalid_value):
    for call in (
        lambda: model.evaluate([("a", "b"), (invalid_value, "b")]),
        lambda: model.evaluate([("a", "b"), ("a", invalid_value)]),
        lambda: model.evaluate([("a", "b"), invalid_value]),
        lambda: model.decode(["a", invalid_value]),
        lambda: model.inspect(["a", invalid_value]),
    ):
        with pytest.raises(InputError, match=r"^(Row|Line) 2: "):
            call()


def test_paper_metrics_match_precomputed_values():
    model = make_scripted_model({"cat": {"sat": 1}, None: {"cat": 1}}, p_gen=0.75)
    results = evaluate_examples(
        model.engine.with_search_settings(max_length=5), parse_cases([("the cat", "the cat sat")])
    )
    assert results[0].output.text == "cat sat cat sat cat"
    metrics = paper_metrics.compute_paper_metrics(model.engine, results)
    assert [metrics[f"repeated_{n}"] for n in (1, 2, 3, 4)] == approx([3 / 5, 2 / 4, 1 / 3, 0])
    assert (metrics["new_1"], metrics["reference_new_1"], metrics["reference_new_2"]) == approx(
        (0.4, 1 / 3, 0.5)
    )
    assert (metrics["p_gen_free"], metrics["p_gen_fed"]) == approx((0.75, 0.75))


def test_evaluate_matches_expected_metrics_of_scripted_model():
    # The pointer gives "zorp" 0.4, so it is output once no generated token has a higher
    # probability.
    script = {
        "<sos>": {"met": 1.0},
        "met": {"met": 0.5, "sat": 0.5},
        None: {"<eos>": 0.8, "<unk>": 0.2},
    }
    result = make_scripted_model(script, p_gen=0.6).evaluate([("zorp", "met zorp quux")])
    assert result.output_length == 2
    assert (result.rouge1, result.unknown_recall) == (approx(80), 1)
    assert (result.copy_rate, result.new_word_rate) == (0.5, 0.5)
    assert (result.repeat_rate, result.unk_rate, result.cut_off_rate) == (0, 0, 0)
    assert {kind: (row.targets, row.loss) for kind, row in result.kinds.items()} == {
        "both": (0, None),
        "vocab_only": (2, approx(-math.log(0.6 * 0.48) / 2)),
        "source_only": (1, approx(-math.log(0.4))),
        "neither": (1, approx(-math.log(0.12))),
    }
    assert result.kinds["source_only"].p_gen == approx(0.6)


def test_looping_model_has_maximal_error_rates():
    result = make_scripted_model({None: {"<unk>": 0.9, "<eos>": 0.1}}).evaluate([("zorp", "quux")])
    assert (result.repeat_rate, result.unk_rate, result.cut_off_rate) == (1, 1, 1)
