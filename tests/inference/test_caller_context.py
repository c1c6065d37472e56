"""A run is independent of its caller's torch settings, and its caller can cancel it."""

import pytest
import torch
from pytest import approx

import ptrgen
from ptrgen.core.run_options import RunOptions
from ptrgen.core.step_hook import step_callback
from tests.support import ATULKUM, CHECKPOINT_FIXTURES, OPENNMT

TEXT = "the mayor of zorp said the hotel will open"
MODELS = ["headlines", OPENNMT, ATULKUM, CHECKPOINT_FIXTURES / "opennmt_transformer"]


class CancelledError(BaseException):
    pass


def compute_results(path):
    model = ptrgen.load(path, "cpu")
    trace = model.trace(TEXT, beam=2, max_length=5, reliance=True)
    loss = model.evaluate([(TEXT, "hotel will open"), ("zorp", "zorp")], max_length=5).loss
    return [loss, *(value for s in trace.steps for value in (s.id, s.probability, s.reliance))]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: str(path)[-12:])
def test_results_ignore_autocast_and_default_dtype(path):
    expected = compute_results(path)
    with torch.autocast("cpu", torch.bfloat16):
        assert compute_results(path) == expected
    torch.set_default_dtype(torch.float64)
    try:
        assert compute_results(path) == approx(expected, abs=1e-5)
    finally:
        torch.set_default_dtype(torch.float32)


def test_step_callback_runs_before_each_step_and_can_cancel(model):
    calls = []
    with step_callback.set(lambda: calls.append(1)):
        expected = model.trace("zorp sat", min_length=6, max_length=6)
    assert len(calls) == 6

    def cancel_during_occlusion():
        calls.append(1)
        if len(calls) > 14:
            raise CancelledError

    with step_callback.set(cancel_during_occlusion), pytest.raises(CancelledError):
        model.trace("zorp sat", min_length=6, max_length=6, occlusion=True)
    assert model.trace("zorp sat", min_length=6, max_length=6) == expected


def test_search_settings_are_accepted_by_position_or_keyword(model):
    trace = model.trace("zorp sat", None, 3, 2, 5, truncate=1)
    assert trace == model.source.trace("zorp sat", None, RunOptions(**trace.search.model_dump()))
    assert (trace.beam, trace.search.min_length, trace.search.max_length) == (3, 2, 5)
    assert model.decode(["zorp"], 3, 2, 5) == [trace.text]
    with pytest.raises(ptrgen.InputError, match="each search setting once"):
        model.decode(["zorp"], 3, beam=2)
    with pytest.raises(ptrgen.InputError, match="beem"):
        model.decode(["zorp"], beem=2)
