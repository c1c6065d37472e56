"""The bundled models must behave as the app and the docs describe."""

from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

import ptrgen
from ptrgen.analysis import challenges
from ptrgen.analysis.inspection import select_survey_pairs
from ptrgen.analysis.output_errors import classify_output_errors
from ptrgen.analysis.repetition import find_repeated_positions
from ptrgen.analysis.sentences import aggregate_by_sentence, segment_output, split_sentences
from ptrgen.core.paths import ASSETS_DIRECTORY, list_bundled_models
from ptrgen.data.examples import (
    get_comparison_model,
    get_default_example,
    list_examples,
    list_tasks,
    load_default_traces,
    load_examples,
    load_request_pairs,
    load_survey_pairs,
)
from ptrgen.viz.player.payload import find_initial_step


def find_step(trace, text):
    return next(step for step in trace.steps if step.text == text)


def are_copied(trace, *texts):
    return all(find_step(trace, text).kind == "source_only" for text in texts)


def has_repetition(trace):
    return bool(find_repeated_positions([step.token for step in trace.words]))


def retrace(trace, model):
    return ptrgen.load(model, "cpu").trace(trace.typed_text)


def loses_all_names(trace, model):
    output = retrace(trace, model).text.lower()
    return "<unk>" in output and not any(word in output for word in trace.oov_words)


def has_duplicate_sentence(trace):
    sentences = split_sentences(trace.text)
    return len(set(sentences)) < len(sentences)


CLAIMS = {
    "Names it has never seen": lambda trace: (
        trace.steps[find_initial_step(trace)].text == "Zyxtron"
        and sum(step.kind == "source_only" for step in trace.steps) == 3
        and any(0.3 < step.copy_share < 0.7 for step in trace.steps)
    ),
    "A word that the source lacks": lambda trace: (
        find_step(trace, "announces").kind == "vocab_only"
    ),
    "One name, twice": lambda trace: (
        trace.oov_words == ("brightloom",) and trace.source.count("brightloom") == 2
    ),
    "Numbers": lambda trace: are_copied(trace, "4,350"),
    "Accents and spelling": lambda trace: are_copied(trace, "Zoë", "Björklund", "São"),
    "Nonsense words": lambda trace: trace.text == "Flarn wibbled glorpy snazzle",
    "Skipping to the news": lambda trace: trace.text.startswith("man arrested"),
    "A whole paragraph": lambda trace: all(
        step.peak_position <= trace.source.index(".") for step in trace.words
    ),
    "A failure: the denial is lost": lambda trace: trace.text == "mayor of Tromsø resigns",
    "A failure: a word goes missing": lambda trace: (
        "raining" in trace.oov_words and "was so we" in trace.text
    ),
    "Without a pointer": lambda trace: (
        classify_output_errors(trace).count("unknown") == len(trace.oov_words) > 0
    ),
    "An abstract: a new name": lambda trace: (
        are_copied(trace, "Quillbert")
        and find_step(trace, ":").kind == "vocab_only"
        and any(0.3 < step.copy_share < 0.7 for step in trace.steps)
    ),
    "An abstract: repeating without coverage": lambda trace: (
        has_repetition(trace) and not has_repetition(retrace(trace, "titles"))
    ),
    "News: a verb of its own": lambda trace: (
        find_step(trace, "discover").kind == "vocab_only"
        and trace.source[find_step(trace, "discover").peak_position] == "discovered"
    ),
    "News: the future tense": lambda trace: (
        find_step(trace, "to").kind == "vocab_only" and are_copied(trace, "4.2")
    ),
    "News: a place it has never seen": lambda trace: (
        are_copied(trace, "Karsavik")
        and "Tuesday" not in trace.text
        and "officials" not in trace.text
    ),
    "A bridge reopens": lambda trace: (
        len({row.index(max(row)) for row in aggregate_by_sentence(trace)}) > 2
    ),
    "A rescue in the mountains": lambda trace: (
        has_duplicate_sentence(retrace(trace, "articles-no-coverage"))
        and not has_duplicate_sentence(trace)
    ),
    "A football match": lambda trace: (
        are_copied(trace, "Szabados")
        and retrace(trace, "articles-no-pointer").text.startswith("<unk>")
    ),
    "A discovery": lambda trace: any(
        segment.is_jump for parts in segment_output(trace) for segment in parts
    ),
    "A court case": lambda trace: sum(step.token not in trace.source for step in trace.words) <= 2,
    "A failure: the news comes last": lambda trace: (
        trace.text.index("bell") < trace.text.index("ferry") < trace.text.index("close")
    ),
    "News: names it has never seen": lambda trace: (
        trace.steps[find_initial_step(trace)].text == "Zyxtron"
        and sum(step.kind == "source_only" for step in trace.steps) == 3
        and loses_all_names(trace, "news-no-pointer")
    ),
    "News: one name, twice": lambda trace: (
        trace.oov_words == ("brightloom",) and trace.text.count("Brightloom") == 2
    ),
    "News: accents and spelling": lambda trace: are_copied(trace, "Zoë", "Björklund", "São"),
    "News: a failure, the point is lost": lambda trace: trace.text == "It was raining",
    "News: without a pointer": lambda trace: loses_all_names(trace, "news-no-pointer"),
    "Tool call: a message": lambda trace: (
        all(find_step(trace, name).p_gen > 0.9 for name in ("send_message", "contact", "text"))
        and all(
            find_step(trace, value).is_copied
            for value in ("Wojciechowski", "I", "stuck", "Tbilisi")
        )
    ),
    "Tool call: reading backwards": lambda trace: (
        [find_step(trace, word).peak_position for word in ("Monday", "Tbilisi", "Reykjavik")]
        == [8, 6, 4]
    ),
    "Tool call: a function that the request lacks": lambda trace: (
        find_step(trace, "get_weather").kind == "vocab_only"
    ),
    "Tool call: a time": lambda trace: are_copied(trace, "5:20"),
    "Tool call: there and back": lambda trace: (
        [find_step(trace, word).peak_position for word in ("Tuesday", "call", "4")] == [3, 8, 5]
    ),
    "Tool call: nothing to copy": lambda trace: not any(step.is_copied for step in trace.steps),
    "Tool call: a failure, the denial is lost": lambda trace: (
        trace.text == 'make_call(contact="Nakagawa")'
    ),
    "Tool call: without a pointer": lambda trace: loses_all_names(trace, "tool-calls-no-pointer"),
}


@pytest.mark.parametrize("example", load_examples(), ids=lambda example: example.title)
def test_example_output_matches_its_description(example):
    assert CLAIMS[example.title](ptrgen.load(example.model, "cpu").trace(example.text))


def test_tool_call_examples_equal_their_references():
    examples = [e for e in load_examples() if e.model == "tool-calls" and "failure" not in e.title]
    outputs = ptrgen.load("tool-calls", "cpu").decode([example.text for example in examples])
    assert outputs == [example.reference for example in examples]


def test_tool_calls_model_meets_targets_on_survey_requests():
    model, pairs = ptrgen.load("tool-calls", "cpu"), load_request_pairs()
    assert select_survey_pairs(model.engine) == pairs
    traces = [model.trace(request) for request, _ in pairs]
    assert fmean(t.text == call for t, (_, call) in zip(traces, pairs, strict=True)) >= 0.75
    copied_positions = ([s.peak_position for s in t.words if s.is_copied] for t in traces)
    assert fmean(positions != sorted(positions) for positions in copied_positions) > 0.25


def test_default_model_is_news_and_has_a_partner_without_pointer():
    assert ptrgen.load(device="cpu").name == next(iter(list_tasks().values())) == "news"
    assert get_comparison_model("news") == "news-no-pointer"


def test_default_model_can_solve_every_challenge():
    model, text = ptrgen.load(device="cpu"), get_default_example("news").text
    original = model.trace(text)
    assert challenges.check_lost_name(model.trace(text, hide=[0]), original).is_solved
    assert challenges.check_unk_output(model.trace(text, vocab_size=4)).is_solved
    forced = model.trace(text, "Zyxtron to open new factory in Ljubljana")
    assert challenges.check_cheap_reference(original, forced).is_solved
    assert any(
        challenges.check_invented_word(model.trace(e.text, p_gen=1), model.trace(e.text)).is_solved
        for e in list_examples("news")
    )


def test_stored_default_traces_match_live_model():
    for (name, text, reference), stored in load_default_traces().items():
        live = ptrgen.load(name, "cpu").trace(text, reference)
        float_fields = {"steps", "encoder_states"}
        assert stored.model_dump(exclude=float_fields) == live.model_dump(exclude=float_fields)
        assert sum(stored.encoder_states, ()) == approx(sum(live.encoder_states, ()), abs=1e-4)
        for stored_step, live_step in zip(stored.steps, live.steps, strict=True):
            assert [w.id for w in (stored_step, *stored_step.candidates[:4])] == [
                w.id for w in (live_step, *live_step.candidates[:4])
            ]
            assert (
                stored_step.p_gen,
                stored_step.p_vocab,
                stored_step.loss,
                *stored_step.attention,
            ) == approx(
                (live_step.p_gen, live_step.p_vocab, live_step.loss, *live_step.attention), abs=1e-4
            )


def test_headlines_model_copies_name_and_generates_verb(headlines):
    trace = headlines.trace("Dr. Chen announced the results.")
    assert trace.text == "Dr. Chen announces results"
    assert (find_step(trace, "Chen").copy_share, find_step(trace, "announces").copy_share) == (1, 0)


@pytest.mark.parametrize("name", ["headlines", "news"])
def test_typical_input_gives_no_repetition_or_unk(name):
    texts = (Path(__file__).parent / "data" / "everyday.txt").read_text("utf-8").splitlines()
    assert len(texts) == 50  # as tests/data/README.md states
    for trace in map(ptrgen.load(name, "cpu").trace, texts):
        assert trace.words
        assert not trace.cut_off
        assert "<unk>" not in trace.text
        assert not has_repetition(trace) or find_repeated_positions(trace.source), trace.text


def test_p_gen_separates_copied_from_generated_targets(headlines):
    kinds = headlines.evaluate(load_survey_pairs()).kinds
    assert kinds["source_only"].p_gen < 0.2 < 0.8 < kinds["vocab_only"].p_gen


@pytest.mark.parametrize(
    ("name", "pointer", "coverage"),
    [
        ("headlines", True, True),
        ("headlines-no-pointer", False, True),
        ("titles", True, True),
        ("titles-no-coverage", True, False),
        ("news", True, True),
        ("news-no-pointer", False, True),
        ("tool-calls", True, True),
        ("tool-calls-no-pointer", False, True),
        ("articles", True, True),
        ("articles-no-coverage", True, False),
        ("articles-no-pointer", False, False),
    ],
)
def test_model_variant_matches_its_name_and_has_complete_card(name, pointer, coverage):
    model, base_model = (ptrgen.load(n, "cpu") for n in (name, name.partition("-no-")[0]))
    settings, card = model.engine.network.model.settings, model.card
    differences = {"pointer": pointer, "coverage": coverage}
    assert settings == base_model.engine.network.model.settings.model_copy(update=differences)
    assert model.engine.vocabulary.words == base_model.engine.vocabulary.words
    assert all([card.description, card.data, card.terms, card.targets, card.command])
    assert list_bundled_models()[name].stat().st_size < 6e6
    docs = (ASSETS_DIRECTORY.parent / "docs" / "models.md").read_text("utf-8")
    assert f"| `{name}` | {card.scores['valid.jsonl']['rouge1']:.2f} |" in docs


def test_assets_stay_within_size_budget():
    assert sum(file.stat().st_size for file in ASSETS_DIRECTORY.rglob("*") if file.is_file()) < 70e6
