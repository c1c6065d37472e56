import pytest

from ptrgen.analysis.attention_heads import compute_copy_scores
from ptrgen.core.run_options import RunOptions
from ptrgen.server.recordings import load_recorded_source
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.viz.player.panel_data import build_changes_data


class FakeLiveSource:
    """Labels one recorded trace with whatever what-if is requested."""

    recording, can_ablate_heads = None, True

    def __init__(self, trace):
        self._trace = trace

    def trace(self, text, reference, options):
        return self._trace.model_copy(update={"what_if": options.what_if})


@pytest.fixture(scope="module")
def recorded():
    return load_recorded_source("flan-t5-small-recorded")


@pytest.mark.parametrize("is_live", [False, True])
def test_ablation_and_control_are_shown_together(recorded, is_live):
    source = FakeLiveSource(recorded.recording) if is_live else recorded
    scores = compute_copy_scores([recorded.recording])
    top, control = tuple(scores.top(8)), tuple(scores.others(8))
    for heads, counterpart, labels in [
        (top, control, ["What if", "Control"]),
        (control, top, ["Control", "Top heads off"]),
    ]:
        runs = build_trace_set(source, "text", options=RunOptions(heads_off=heads))
        assert runs.counterpart.what_if.heads_off == counterpart
        assert [line["label"] for line in build_changes_data(runs)["changed"]] == labels


def test_ablation_of_most_heads_has_no_control(recorded):
    options = RunOptions(heads_off=tuple(recorded.recording.heads[1:]))
    runs = build_trace_set(FakeLiveSource(recorded.recording), "text", options=options)
    assert runs.counterpart is None
