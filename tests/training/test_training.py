import json
from statistics import mean
from types import SimpleNamespace

import pytest
import torch
from pytest import approx

import ptrgen
from ptrgen import InputError
from ptrgen.api import Model
from ptrgen.checkpoints.native import load
from ptrgen.core.paths import BEST_CHECKPOINT_FILE
from ptrgen.data.pairs import read_pairs
from ptrgen.text.oov import TARGET_KIND_LABELS
from ptrgen.training import model_factory, trainer, validation
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.data_split import split_by_hash
from ptrgen.training.objective import Losses, compute_batch_losses
from ptrgen.training.options import TrainingOptions
from ptrgen.training.reward import RougeReward
from ptrgen.training.step_runner import TrainingStepRunner
from tests.support import make_pair, make_tiny_checkpoint, write_name_task

SMALL = {"embed_dim": 16, "hidden_dim": 32, "encoder_layers": 1, "batch_size": 32, "device": "cpu"}
LEARN = SMALL | {"steps": 120, "learning_rate": 0.02, "precision": "fp32"}
TEXT = "Today Quux sold the mill."


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_name_task(tmp_path_factory.mktemp("data") / "pairs.jsonl")


@pytest.fixture(scope="module")
def run(pairs):
    ptrgen.train(pairs, pairs.parent / "run", coverage=False, **LEARN)
    return pairs.parent / "run"


def test_the_switch_learns_without_labels(run):
    model = ptrgen.load(run, "cpu")
    trace = model.trace(TEXT)
    assert trace.text == "Quux sells mill"
    assert trace.steps[0].p_gen < 0.2 < 0.8 < trace.steps[1].p_gen
    assert len(model.engine.vocabulary) == 18  # no name is among the words


def test_model_without_pointer_outputs_unk_for_a_name(pairs, tmp_path):
    model = ptrgen.train(pairs, tmp_path, pointer=False, **LEARN)
    assert model.decode([TEXT]) == ["<unk> sells mill"]


def test_early_snapshots_are_kept(run):
    snapshots = sorted((run / "snapshots").iterdir())
    assert [load(path).card.step for path in snapshots] == [10, 25, 50, 100]
    assert load(run / BEST_CHECKPOINT_FILE).card.training["generator_weight"] == 0.3


def test_seed_and_step_count_make_a_run_reproducible(pairs, tmp_path):
    first, again, other = (
        ptrgen.train(pairs, tmp_path / name, steps=5, seed=seed, **SMALL).trace(TEXT).steps
        for name, seed in [("a", 1), ("b", 1), ("c", 2)]
    )
    assert first == again != other


@pytest.mark.parametrize("attention", ["additive", "bilinear"])
def test_coverage_added_late_starts_as_the_same_function(attention):
    base_model = make_tiny_checkpoint(attention=attention, coverage=False)
    options = model_factory.inherit_options(base_model, TrainingOptions(coverage=True))
    widened = model_factory.clone_model(base_model, [make_pair("a", "b")], options)
    before, after = (
        Model(m.build_engine("a")).trace(TEXT, "the mat sat") for m in (base_model, widened)
    )
    assert after.has_coverage and not before.has_coverage
    assert [s.loss for s in after.steps] == approx([s.loss for s in before.steps], abs=1e-6)


def test_coverage_weights_train_after_being_added(pairs, run, tmp_path):
    after = ptrgen.train(pairs, tmp_path, start_from=run, coverage=True, steps=10, device="cpu")
    assert after.engine.network.model.attention.w_cov.abs().sum() > 0
    assert after.card.step > ptrgen.load(run, "cpu").card.step + 1


def test_the_papers_network_learns_and_carries_its_search(pairs, tmp_path):
    model = ptrgen.train(pairs, tmp_path, paper=True, min_length=2, **LEARN)
    assert model.decode([TEXT]) == ["Quux sells mill"]
    assert (model.search.beam, model.search.min_length, model.search.truncate) == (4, 2, 400)
    assert model.card.training["generator_weight"] == 0


def test_characters_and_case_are_stored_with_the_model(tmp_path):
    (file := tmp_path / "a.tsv").write_text("Ab c\tAb cen\nde\tden\n")
    options = {"valid": file, "columns": (1, 2), "min_examples": 1, "steps": 2}
    ptrgen.train(file, tmp_path / "a", tokens="characters", keep_case=True, **options, **SMALL)
    model = ptrgen.load(tmp_path / "a", "cpu")
    trace = model.trace("Ab c", "Ab cen")
    assert (trace.source, trace.text, trace.unit) == (("A", "b", "␣", "c"), "Ab cen", "character")
    assert [check.name for check in model.inspect().health] == ["Weights"]
    with pytest.raises(InputError, match="has tokens characters"):
        ptrgen.train(file, tmp_path / "b", start_from=tmp_path / "a", tokens="words", **options)


def test_merit_prefers_higher_accuracy_to_lower_loss(monkeypatch):
    """Nine tokens right and one confidently wrong have a higher loss than ten doubtful ones."""

    def validate_probabilities(probabilities):
        loss, no = -torch.tensor(probabilities).log(), torch.zeros(10, dtype=torch.bool)
        losses = Losses(loss, loss, 0 * loss, no, loss, ~no, ~no, loss)
        monkeypatch.setattr(validation, "compute_batch_losses", lambda *_: losses)
        model = make_tiny_checkpoint()
        return validation.validate(
            model.network,
            EncodedDataset([make_pair("a", "b")], model.vocabulary),
            TrainingOptions(),
        )

    accurate, cautious = (
        validate_probabilities([0.9] * 9 + [1e-9]),
        validate_probabilities([0.3] * 10),
    )
    assert (accurate.loss > cautious.loss, accurate.merit, cautious.merit) == (
        True,
        approx(0.81),
        approx(0.3),
    )


def test_fine_tuning_never_selects_its_first_step(pairs, run, tmp_path):
    harmful = {"learning_rate": 1.0, "steps": 5, "device": "cpu"}
    assert (
        ptrgen.train(pairs, tmp_path, start_from=run, **harmful).card.step
        > load(run / BEST_CHECKPOINT_FILE).card.step + 1
    )


def test_dropout_is_off_in_a_trace_during_and_after_training(pairs, tmp_path):
    saved = []

    def record_progress(_):
        model = ptrgen.load(tmp_path, "cpu")
        saved.append((model.trace(TEXT), model.trace(TEXT)))

    done = ptrgen.train(pairs, tmp_path, steps=3, dropout=0.5, on_progress=record_progress, **SMALL)
    live = make_tiny_checkpoint(dropout=0.5)
    live.network.train()
    for model in (done, Model(live.build_engine("live"))):
        saved.append((model.trace(TEXT), model.trace(TEXT)))
    assert len(saved) > 2
    assert all(first == second for first, second in saved)


def test_a_run_is_never_overwritten(pairs, run):
    before = (run / "model.safetensors").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        ptrgen.train(pairs, run, steps=1)
    assert (run / "model.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"minutes": 0}, "minutes"),
        ({"hidden_dim": 7}, "hidden_dim: .* multiple of 2"),
        ({"start_from": "headlines", "hidden_dim": 8}, "has hidden_dim 256"),
        ({"learning_rate": 1e30, "steps": 9}, "diverged"),
    ],
)
def test_invalid_options_are_rejected(pairs, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        ptrgen.train(pairs, tmp_path, **{"steps": 1, "device": "cpu"} | options)


def test_skip_repeats_removes_repetitive_targets(tmp_path):
    (tmp_path / "pairs.csv").write_text("src,tgt\na,b b\nc,d e d e\nf,g h g\n")
    notices, file = [], tmp_path / "pairs.csv"
    options = {"valid": file, "steps": 1, "skip_repeats": True, "on_notice": notices.append}
    assert ptrgen.train(file, tmp_path / "run", **options, **SMALL).card.data.startswith("1 pairs")
    assert notices[-2] == "Left out 2 pairs whose target repeats itself."


def test_the_curves_are_what_evaluation_measures(pairs, tmp_path):
    valid = tmp_path / "valid.csv"
    valid.write_text(
        "src,tgt\nQuux sold the mill.,Quux sells old mill\nZorp closed the farm,farm\n"
    )
    model = ptrgen.train(pairs, tmp_path / "run", valid=valid, validations=3, **LEARN)
    curves = {point.step: point for point in model.card.curves}
    assert list(curves) == [1, 10, 25, 40, 50, 80, 100, 120]
    assert curves[120].train_loss < curves[10].train_loss / 5
    kept, rows = curves[model.card.step], read_pairs(valid).pairs
    steps = [step for row in rows for step in model.trace(row.source, row.target).steps]
    assert kept.valid_loss == approx(mean(step.loss for step in steps), abs=1e-5)
    assert kept.probability == approx(mean(s.probability * (not s.miss) for s in steps), abs=1e-5)
    for kind in TARGET_KIND_LABELS:
        kind_steps = [step for step in steps if step.kind == kind]
        assert kept.loss_by_kind[kind] == approx(mean(step.loss for step in kind_steps), abs=1e-5)
        assert kept.p_gen_by_kind[kind] == approx(mean(step.p_gen for step in kind_steps), abs=1e-5)


def test_line_aligned_files_train_like_one_file(pairs, tmp_path):
    files = tmp_path / "train.src", tmp_path / "train.tgt"
    for side, file in enumerate(files):
        file.write_text("\n".join(row[side] for row in read_pairs(pairs).pairs))
    one, two = (
        ptrgen.train(data, tmp_path / name, steps=3, **SMALL)
        for name, data in [("one", pairs), ("two", files)]
    )
    assert one.trace(TEXT).steps == two.trace(TEXT).steps
    pair_count = len(split_by_hash(read_pairs(pairs).pairs).training)
    assert two.card.data == f"{pair_count} pairs from train.src and train.tgt"


def test_slow_validation_leaves_most_of_a_timed_run_for_training(pairs, tmp_path, monkeypatch):
    clock = [0.0]

    def with_duration(seconds, work):
        def run_with_fake_clock(*arguments):
            clock[0] += seconds
            return work(*arguments)

        return run_with_fake_clock

    monkeypatch.setattr(
        trainer, "time", SimpleNamespace(monotonic=lambda: clock[0], process_time=lambda: clock[0])
    )
    monkeypatch.setattr(trainer, "validate", with_duration(5, trainer.validate))
    monkeypatch.setattr(
        TrainingStepRunner, "run_step", with_duration(1, TrainingStepRunner.run_step)
    )
    curves = ptrgen.train(pairs, tmp_path, minutes=1, **SMALL).card.curves
    assert [point.step for point in curves] == [1, 16, 31, 45]
    assert len(list(tmp_path.glob("snapshots/*"))) == 2


def test_timed_run_excludes_suspended_time(pairs, tmp_path, monkeypatch):
    clock, run_step = {"wall": 0.0, "work": 0.0}, TrainingStepRunner.run_step

    def run_with_fake_clock(self, rate):
        clock["work"] += 1
        clock["wall"] += 3600 if self._step == 5 else 1
        return run_step(self, rate)

    fake = SimpleNamespace(monotonic=lambda: clock["wall"], process_time=lambda: clock["work"])
    monkeypatch.setattr(trainer, "time", fake)
    monkeypatch.setattr(TrainingStepRunner, "run_step", run_with_fake_clock)
    assert ptrgen.train(pairs, tmp_path, minutes=0.5, **SMALL).card.curves[-1].step == 30


def test_rouge_reward_matches_hand_computed_values():
    plain, strict = (
        RougeReward(make_tiny_checkpoint(), TrainingOptions(skip_repeats=s)) for s in (False, True)
    )
    # Two of three words, and one of two pairs. <eos> and padding do not count.
    assert plain.compute_reward([4, 5, 6, 3, 0], [4, 5, 7, 3]) == approx(2 / 3 + 1 / 2)
    assert plain.compute_reward([1], [1]) == 0
    assert (plain.compute_reward([4, 4], [4]), strict.compute_reward([4, 4], [4])) == (
        approx(2 / 3),
        -1,
    )


def test_reward_loss_alone_increases_mean_reward():
    model = make_tiny_checkpoint(max_length=4)
    options = TrainingOptions(rouge_weight=1, samples=8, batch_size=2)
    data = EncodedDataset(
        [make_pair("cat sat on", "sat on"), make_pair("the zorp met", "zorp met")], model.vocabulary
    )
    reward, optimiser = (
        RougeReward(model, options),
        torch.optim.Adam(model.network.parameters(), 0.02),
    )
    before, (batch,) = reward.compute_mean_reward(data), data.iter_sorted_batches(2)
    assert torch.allclose(
        reward.compute_losses(batch)[0].target,
        compute_batch_losses(model.network, batch).target,
        atol=1e-5,
    )
    for _ in range(60):
        optimiser.zero_grad()
        reward.compute_losses(batch)[1].backward()
        optimiser.step()
    assert before < 0.7 and reward.compute_mean_reward(data) > 1.2


def test_metrics_file_holds_the_curves(run):
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert rows == [point.model_dump() for point in load(run / BEST_CHECKPOINT_FILE).card.curves]


def test_examples_are_validation_pairs_and_stay_out_of_the_checkpoint(pairs, run):
    examples = read_pairs(run / "examples.jsonl").pairs
    assert examples and set(examples) <= set(split_by_hash(read_pairs(pairs).pairs).validation)
    name = examples[0].target_tokens[0]
    assert name.encode() not in (run / BEST_CHECKPOINT_FILE).read_bytes()


@pytest.mark.slow
def test_tensorboard_events_hold_the_validation_loss(pairs, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    curves = ptrgen.train(pairs, tmp_path, steps=3, tensorboard=True, **SMALL).card.curves
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("valid_loss")
    assert [(e.step, e.value) for e in events] == [(p.step, approx(p.valid_loss)) for p in curves]
