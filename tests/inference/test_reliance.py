import pytest
from pytest import approx

from ptrgen import InputError, Trace
from ptrgen.analysis.reliance import compute_part_dependence, compute_reliance_agreement
from ptrgen.inference.reliance import MAX_SOURCE_PARTS
from tests.support import make_scripted_model


@pytest.fixture(scope="module")
def scripted():
    """Each of n source positions gets 0.5 / n of the probability, whatever the encoder reads."""
    return make_scripted_model(
        {None: {"cat": 0.4, "mat": 0.2, "<unk>": 0.3, "<eos>": 0.1}}, p_gen=0.5
    )


def test_reliance_matches_manual_calculation(scripted):
    progress = []
    trace = scripted.trace(
        "cat zorp cat sat", "cat zorp mat", reliance=True, on_progress=progress.append
    )
    # "cat" falls from 0.2 + 0.25 to 0.2. "zorp" falls to 0, not to the probability of <unk>.
    assert [step.reliance for step in trace.steps] == approx([0.25 / 0.45, 1, 0, 0])
    assert progress == sorted(progress) and progress[-1] == 1
    assert compute_reliance_agreement([trace]) == approx((2, 1, 0, 1), abs=1e-6)
    assert Trace.from_json(trace.to_json()) == trace


def test_reliance_is_absent_unless_requested(scripted):
    trace = scripted.trace("cat\nsat")
    assert not trace.has_reliance and "reliance" not in trace.to_json()
    assert compute_part_dependence(trace) == []
    assert compute_reliance_agreement([trace]).token_count == 0


def test_each_part_of_the_output_depends_on_its_line(scripted):
    trace = scripted.trace("zorp quux\r\n  blip sat ", "zorp quux mat blip", reliance=True)
    assert [trace.typed_text[a:b] for a, b in trace.source_parts] == ["zorp quux", "blip sat"]
    dependence = [(p.start, p.end, p.parts) for p in compute_part_dependence(trace)]
    assert dependence == [(0, 2, [0]), (2, 3, []), (3, 4, [1])]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a\nb\n \nc\n", {}, ["a\nb", "c"]),
        ("a b\n\n", {}, []),
        ("a\nb c\nd", {"truncate": 2}, ["a", "b"]),
        ("a\n" * 2 * MAX_SOURCE_PARTS, {}, ["a\na"] * MAX_SOURCE_PARTS),
    ],
    ids=["paragraphs", "one line", "truncated", "merged"],
)
def test_source_is_split_into_paragraphs_or_lines(scripted, text, options, expected):
    trace = scripted.trace(text, reliance=True, **options)
    assert [text[a:b] for a, b in trace.source_parts] == expected


def test_inconsistent_stored_reliance_is_rejected(scripted):
    trace = scripted.trace("cat\nsat", reliance=True)
    with pytest.raises(InputError, match="part_reliance must be as long"):
        Trace.from_json(trace.model_copy(update={"source_parts": ()}).to_json())


def test_induction_scores_need_heads(scripted):
    with pytest.raises(InputError, match="no attention heads"):
        scripted.compute_induction_scores()
