import pytest
from pytest import approx

from ptrgen.analysis import sentences
from tests.support import make_scripted_model, split

TEXT = "aa bb cc dd. ee ff."


def make_one_hot_trace(positions, output):
    """Build a trace whose step `t` has all its attention on `positions[t]`."""
    trace = make_scripted_model({None: {"cat": 0.5, "<eos>": 0.5}}, p_gen=0.5).trace(TEXT, output)
    rows = [tuple(float(i == position) for i in range(len(split(TEXT)))) for position in positions]
    steps = (
        s.model_copy(update={"attention": row}) for s, row in zip(trace.steps, rows, strict=True)
    )
    return trace.model_copy(update={"steps": tuple(steps)})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Dr. Li left. "Why?" he asked.', ["Dr. Li left.", '"Why?"', "he asked."]),
        ("one line\nand another", ["one line", "and another"]),
        ("下雨了。他走了。", ["下雨了。", "他走了。"]),
    ],
)
def test_split_sentences_handles_quotes_newlines_and_cjk(text, expected):
    assert sentences.split_sentences(text) == expected


def test_attention_is_aggregated_by_sentence():
    trace = make_one_hot_trace([0, 1, 5, 7, 6, 7], "aa bb ee. ff")
    assert sentences.aggregate_by_sentence(trace) == [approx([0.5, 0.5]), approx([0, 1])]


def test_segments_mark_copied_spans_generated_tokens_and_jumps():
    trace = make_one_hot_trace([0, 1, 2, 3, 6, 7, 5, 7], "aa bb cat dd ff. ee")
    assert [[tuple(segment) for segment in parts] for parts in sentences.segment_output(trace)] == [
        [
            (range(2), range(2), False),
            (range(2, 3), None, False),
            (range(3, 4), range(3, 4), False),  # "cat" substitutes for "cc", so no jump
            (range(4, 6), range(6, 8), True),
        ],
        [(range(6, 7), range(5, 6), False)],
    ]
