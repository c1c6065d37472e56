"""Files of every released format version must always load in full. Never regenerate them."""

import json
import re
import shutil

from pytest import approx

import ptrgen
from ptrgen.analysis import tables
from ptrgen.core import migrations
from ptrgen.core.run_options import RunOptions
from ptrgen.course import progress
from ptrgen.course.card_renderer import render_card
from ptrgen.course.parser import read_lesson
from ptrgen.server import links
from ptrgen.server.cached_model import CachedModel
from ptrgen.server.view_state import ViewState
from tests.support import CHECKPOINT_FIXTURES, DATA_FIXTURES, write_name_task

FORMAT_1 = CHECKPOINT_FIXTURES.with_name("format-1")


def drop_added_keys(new, old):
    """Return `new` without the keys that are absent from `old`."""
    if isinstance(old, dict):
        return {key: drop_added_keys(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [drop_added_keys(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_v1_trace_keeps_every_field():
    stored = json.loads((FORMAT_1 / "trace.json").read_text("utf-8"))
    loaded = json.loads(ptrgen.load(FORMAT_1 / "trace.json").recording.to_json())
    assert (stored.pop("format_version"), loaded["format_version"]) == (1, 2)
    assert drop_added_keys(loaded, stored) == stored
    assert (loaded["typed_text"], loaded["source_spans"][1]) == ("Zorp sat on the mat", [5, 8])
    assert loaded["variant"] == ["bilinear-coverage", "tied"]


def test_v1_recording_drops_only_synthetic_ids():
    trace = ptrgen.load(FORMAT_1 / "recording.json").recording
    assert (trace.text, trace.oov_words) == ("zorp meets [UNK]", ("zorp",))
    assert [step.p_gen for step in trace.steps] == [0.1, 0.9, 0.7, 0.99]
    assert (trace.source_ids, trace.steps[0].id, trace.steps[0].probability) == (None, None, None)
    assert "id" not in tables.build_steps_table(
        trace
    ) and "copied as" not in tables.build_vocabulary_table(trace)


def test_v1_links_restore_same_state():
    link = "model=titles&text=Zorp+sat&reference=Zorp&step=2&run=fed&what_if=%7B%22beam%22%3A4%7D"
    state, problems = links.decode_state(links.parse_query(link), ["headlines", "titles"])
    assert (state.model, state.reference, state.step, state.run) == ("titles", "Zorp", 1, "fed")
    assert (state.options.beam, problems) == (4, [])

    card = ViewState("titles", "Zorp sat", step=0, options=RunOptions(hide=(0,)))
    old = links.parse_query("lesson=ids&card=2&model=titles&text=Zorp+sat&step=3")
    migrated, _ = links.decode_state(migrations.migrate_lesson_link(old), ["headlines", "titles"])
    assert (migrated.model, migrated.page.card) == ("headlines", 1)
    assert progress.restore_card_view(migrated, card) == ViewState("titles", "Zorp sat", step=2)


def test_v1_chinese_run_resumes_with_original_tokenization(tmp_path):
    run_directory = shutil.copytree(FORMAT_1 / "stopped-chinese", tmp_path / "run")
    model = ptrgen.train(DATA_FIXTURES / "chinese.jsonl", run_directory, resume=True, device="cpu")
    assert model.card.curves[-1].step == 4


def test_v1_checkpoint_reproduces_stored_trace():
    model, stored = (
        ptrgen.load(FORMAT_1 / name, "cpu") for name in ("tiny.safetensors", "trace.json")
    )
    assert (model.card.description, model.card.step) == ("Random weights.", 7)
    steps = model.trace("Zorp sat on the mat", beam=2, hide=[1]).steps
    for step_now, stored_step in zip(steps, stored.recording.steps, strict=True):
        assert (step_now.id, step_now.p_gen, step_now.loss, *step_now.attention) == approx(
            (stored_step.id, stored_step.p_gen, stored_step.loss, *stored_step.attention), abs=1e-5
        )


def test_v1_stopped_run_resumes(tmp_path):
    run_directory = shutil.copytree(FORMAT_1 / "stopped", tmp_path / "run")
    initial_curves = ptrgen.load(run_directory / "last.safetensors", "cpu").card.curves
    model = ptrgen.train(
        write_name_task(tmp_path / "p.jsonl", 40), run_directory, resume=True, device="cpu"
    )
    assert [point.step for point in model.card.curves] == [1, 4, 8]
    assert model.card.curves[: len(initial_curves)] == initial_curves


def test_v1_lesson_renders_same_cards():
    tiny = CachedModel("tiny", lambda: ptrgen.load(FORMAT_1 / "tiny.safetensors", "cpu"))
    model_card, calculator_card = (
        render_card(card, {"tiny": tiny}) for card in read_lesson(FORMAT_1 / "lesson.md").cards
    )
    assert (
        model_card.display.state.step,
        model_card.display.state.run,
        model_card.display.state.options.hide,
    ) == (
        1,
        "fed",
        (0,),
    )
    assert re.findall("<bdi>(.*?)</bdi>", model_card.body + calculator_card.explanation) == [
        "sat",
        "10",
        "60%",
    ]
    assert (model_card.correct_index, calculator_card.correct_index) == (0, 1)
