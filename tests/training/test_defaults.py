import random
import shlex

import pytest

import ptrgen
from ptrgen.training.data_split import split_by_hash
from ptrgen.training.defaults import choose_options, get_budget_warning
from ptrgen.training.options import TrainingOptions
from tests.support import make_pair, write_name_task


def make_pairs(source_length, target_length, count=40):
    rng, words = random.Random(0), [f"w{index}" for index in range(50)]
    sources = [rng.choices(words, k=source_length) for _ in range(count)]
    return [make_pair(" ".join(s), " ".join(s[:target_length])) for s in sources]


def choose_values(pairs, **options):
    return choose_options(TrainingOptions(**options), pairs, pairs[:5])[0]


def test_network_and_batch_grow_with_the_budget():
    pairs = make_pairs(30, 10)
    short, long = choose_values(pairs, minutes=1), choose_values(pairs, minutes=600)
    assert (short["hidden_dim"], short["batch_size"], short["learning_rate"]) == (128, 32, 0.008)
    assert (long["hidden_dim"], long["batch_size"], long["learning_rate"]) == (256, 128, 0.004)


def test_batch_has_fewer_rows_for_longer_pairs():
    assert choose_values(make_pairs(700, 60), minutes=1)["batch_size"] == 8


@pytest.mark.parametrize(("target_length", "expected"), [(5, 0.5), (28, 0)])
def test_coverage_loss_applies_only_to_compression(target_length, expected):
    assert choose_values(make_pairs(30, target_length))["coverage_weight"] == expected


def test_explicit_options_are_kept_and_inform_the_others():
    values = choose_values(make_pairs(30, 10), minutes=1, hidden_dim=512, batch_size=7)
    assert not {"hidden_dim", "batch_size"} & values.keys()
    assert values["learning_rate"] == 0.002


def test_step_budget_is_independent_of_device_speed():
    pairs, options = make_pairs(30, 10), TrainingOptions(steps=3_000)
    assert choose_options(options, pairs, pairs, 1) == choose_options(options, pairs, pairs, 50)


@pytest.mark.parametrize(("minutes", "expects_warning"), [(1, True), (60, False)])
def test_budget_with_too_few_steps_gives_a_warning(minutes, expects_warning):
    pairs, options = make_pairs(700, 60), TrainingOptions(minutes=minutes)
    _, step_count = choose_options(options, pairs, pairs)
    assert bool(get_budget_warning(options, step_count)) == expects_warning


def test_printed_options_reproduce_the_run(tmp_path):
    pairs, notices = write_name_task(tmp_path / "pairs.jsonl"), []
    first = ptrgen.train(pairs, tmp_path / "a", steps=3, device="cpu", on_notice=notices.append)
    arguments = shlex.split(notices.pop().partition(": ")[2])
    names = [flag.removeprefix("--").replace("-", "_") for flag in arguments[::2]]
    printed = dict(zip(names, arguments[1::2], strict=True))
    second = ptrgen.train(
        pairs, tmp_path / "b", steps=3, device="cpu", on_notice=notices.append, **printed
    )
    assert not any(notice.startswith("Chose") for notice in notices)
    assert first.card.training == second.card.training
    assert first.trace("Quux sold it").steps == second.trace("Quux sold it").steps


def test_grown_file_never_validates_on_a_trained_source():
    pairs = [make_pair(f"text {index}", "title") for index in range(3_000)]
    for size in (2, 10, 1_200):
        trained = {pair.source for pair in split_by_hash(pairs[:size]).training}
        assert trained and not trained & {pair.source for pair in split_by_hash(pairs).validation}


def test_split_keeps_equal_sources_together_and_holds_out_a_twentieth():
    pairs = [make_pair(f"text {index % 2_000}", f"title {index}") for index in range(4_000)]
    training, validation = split_by_hash(pairs)
    assert len(training) + len(validation) == 4_000
    assert len(validation) == pytest.approx(200, abs=60)  # three standard deviations
    assert not {pair.source for pair in training} & {pair.source for pair in validation}
    assert split_by_hash(pairs, max_sources=10).training == training
    with pytest.raises(ptrgen.InputError, match="at least 2"):
        split_by_hash(pairs[:1])


@pytest.mark.parametrize(("pointer", "expected"), [(True, 0.1), (False, 1)])
def test_miss_weight_is_lowered_for_frequent_unwritable_targets(pointer, expected):
    pairs = [make_pair(f"the text {index}", f"the rare{index}") for index in range(40)]
    assert choose_values(pairs, pointer=pointer)["miss_weight"] == expected
    assert choose_values(make_pairs(30, 10), pointer=pointer)["miss_weight"] == 1
