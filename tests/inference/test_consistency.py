"""Single, batched, search and training code paths give the same values."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from ptrgen.inference.batching import score_target_tokens
from ptrgen.inference.incremental_decoder import IncrementalDecoder
from ptrgen.inference.search import run_beam_search
from ptrgen.training.batches import EncodedDataset
from ptrgen.training.objective import compute_batch_losses
from tests.support import WORDS, make_pair

texts = st.lists(
    st.sampled_from([*WORDS[4:], "zorp", "blick", "quux"]), min_size=1, max_size=9
).map(" ".join)
LONG_TEXTS = [
    "blick met quux on the mat the cat sat on zorp",
    "the cat met the cat on the mat on a mat",
]


def get_step_values(step):
    return step.id, step.p_gen, step.probability, step.copy_share, step.loss, *step.attention


@given(texts, texts)
def test_output_is_independent_of_batch(any_model, text, reference):
    engine = any_model.engine
    single_trace = any_model.trace(text, reference)
    sources = [engine.encode_source(t) for t in [LONG_TEXTS[0], text, LONG_TEXTS[1]]]
    ids = engine.codec.encode_reference(reference, sources[1]).ids
    with torch.inference_mode():
        scores = score_target_tokens(engine, sources, [[4] * 11, ids, [5]])[1]
        decoder = IncrementalDecoder(engine, sources)
        batch_steps = list(decoder.run_teacher_forcing(decoder.pad_rows([ids] * 3)))
    for step, batch_score, batch_step in zip(single_trace.steps, scores, batch_steps, strict=True):
        assert batch_score[2:5] == approx((step.p_gen, step.copy_share, step.loss), abs=1e-5)
        attention, length = batch_step.log_attention[1].exp().tolist(), len(single_trace.source)
        assert attention[:length] == approx(step.attention, abs=1e-5)
        assert not any(attention[length:])


@pytest.mark.parametrize("beam", [1, 3])
@settings(max_examples=15)
@given(text=texts)
def test_batched_search_equals_single_search(any_model, beam, text):
    batch = [text, *LONG_TEXTS, "mat", "zorp on the"]
    assert any_model.decode(batch, beam) == [any_model.trace(t, beam=beam).text for t in batch]


@pytest.mark.parametrize("beam", [1, 4])
@given(text=texts)
def test_teacher_forcing_own_output_reproduces_steps(any_model, beam, text):
    free_trace = any_model.trace(text, beam=beam)
    with torch.inference_mode():
        engine = any_model.engine.with_search_settings(beam=beam)
        (final_beam,) = run_beam_search(
            engine,
            [engine.encode_source(text)],
            IncrementalDecoder(engine, [engine.encode_source(text)]),
        )
    for hypothesis, step in zip(final_beam.best.get_path(), free_trace.steps, strict=True):
        # Greedy search returns a lower bound once a token's copy probability exceeds 0.5.
        is_lower_bound = beam == 1 and 0.5 < hypothesis.probability <= step.probability
        assert is_lower_bound or hypothesis.probability == approx(step.probability, abs=1e-5)
    assert all(step.id != free_trace.eos_id for step in free_trace.steps[:-1])
    if free_trace.words:
        forced_trace = any_model.trace(text, reference=free_trace.text)
        for free_step, forced_step in zip(free_trace.steps, forced_trace.steps, strict=False):
            assert get_step_values(free_step) == approx(get_step_values(forced_step), abs=1e-5)


@given(texts, texts)
def test_trace_loss_equals_training_loss(any_model, text, reference):
    engine = any_model.engine
    examples = EncodedDataset(
        [make_pair(text, reference), make_pair(*LONG_TEXTS)], engine.vocabulary
    )
    losses = compute_batch_losses(engine.network.model, next(examples.iter_sorted_batches(2)))
    steps = any_model.trace(text, reference).steps + any_model.trace(*LONG_TEXTS).steps
    assert losses.target.tolist() == approx([step.loss for step in steps], abs=1e-5)
    assert losses.coverage.tolist() == approx([step.coverage_loss for step in steps], abs=1e-5)


@given(texts)
def test_greedy_search_selects_most_probable_token(any_model, text):
    for step in any_model.trace(text).steps:
        assert step.rank == 1
        assert step.generated + step.copied == approx(step.probability, abs=1e-6)
        assert sum(step.attention) == approx(1, abs=1e-5)


def test_threads_can_share_a_model(model):
    inputs = [*LONG_TEXTS, "zorp sat", "the mat"] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.trace, inputs)) == [model.trace(text) for text in inputs]
