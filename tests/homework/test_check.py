import pytest
import torch
import torch.nn.functional as functional

import ptrgen
from tests.homework.faulty_functions import FAULTY_FUNCTIONS, compute_mixture


def compute_renormalized_attention(scores, mask):
    weights = scores.softmax(1) * mask
    return weights / weights.sum(1, keepdim=True)


def compute_mixture_with_loops(p_gen, p_vocab, attention, source_ids, n_oov):
    final = torch.zeros(len(p_gen), p_vocab.size(1) + n_oov)
    final[:, : p_vocab.size(1)] = p_gen * p_vocab
    for row, ids in enumerate(source_ids.tolist()):
        for i, word in enumerate(ids):
            if word:  # skips padding, whose id is 0
                final[row, word] = final[row, word] + (1 - p_gen[row, 0]) * attention[row, i]
    return final


def compute_coverage_with_loop(attention):
    coverage, losses = torch.zeros_like(attention[:, 0]), []
    for step in attention.unbind(1):
        losses.append(torch.min(step, coverage).sum(1))
        coverage = coverage + step
    return torch.stack(losses, 1)


def compute_normalized_mixture(*arguments):
    final = compute_mixture(*arguments)
    return final / final.sum(1, keepdim=True)


CORRECT_FUNCTIONS = [
    ("attention", compute_renormalized_attention),
    ("attention", lambda s, m: s.masked_fill_(m == 0, -1e9).softmax(-1)),
    ("attention", lambda s, m: (s.double() + m.double().log()).log_softmax(1).exp()),
    ("mixture", compute_mixture),
    ("mixture", compute_mixture_with_loops),
    ("mixture", compute_normalized_mixture),
    ("loss", lambda f, t, m: functional.nll_loss(f.clamp(min=1e-9).log().mT, t, ignore_index=0)),
    (
        "loss",
        lambda f, t, m: (-(f + 1e-6).log().gather(2, t[..., None])[..., 0] * m).sum() / m.sum(),
    ),
    ("coverage_loss", compute_coverage_with_loop),
]


@pytest.mark.parametrize(("name", "function"), CORRECT_FUNCTIONS)
def test_check_accepts_equivalent_implementations(name, function):
    with torch.no_grad():
        report = ptrgen.check(**{name: function})
    assert (report.ok, report.findings, list(report.passed)) == (True, [], [name])


@pytest.mark.parametrize(
    ("name", "mistake", "function"), FAULTY_FUNCTIONS, ids=lambda x: str(x)[:20]
)
def test_check_identifies_known_mistake(name, mistake, function):
    report = ptrgen.check(**{name: function})
    assert not report.ok and report.findings[0].mistake == mistake
    assert mistake in repr(report)


def test_finding_has_smallest_failing_case_and_both_results():
    faulty_mixture = next(
        function for _, mistake, function in FAULTY_FUNCTIONS if "scatter" in mistake
    )
    (finding,) = ptrgen.check(mixture=faulty_mixture).findings
    assert (finding.case, finding.inputs["source_ids"]) == (
        "a word that occurs twice",
        "[[2, 3, 2]]",
    )
    # Id 2 should get 0.25 * 0.3 + 0.75 * (0.5 + 0.3); scatter keeps only its last position.
    assert finding.expected == "[[0.025, 0.05, 0.675, 0.25]]"
    assert finding.got == "[[0.025, 0.05, 0.3, 0.25]]"


def test_exception_is_reported_with_source_line():
    def compute_attention(scores, mask):
        return scores.softmax(dim=7)

    (finding,) = ptrgen.check(attention=compute_attention).findings
    assert (
        f"line {compute_attention.__code__.co_firstlineno + 1} (return scores.softmax"
        in finding.got
    )
    assert "IndexError" in finding.got


@pytest.mark.parametrize(
    ("function", "mistake"),
    [
        (lambda a: None, "no tensor"),
        (lambda a: compute_coverage_with_loop(a).sum(1), "a wrong shape"),
        (lambda a: compute_coverage_with_loop(a).flip(0), "rows that affect each other"),
        (lambda a: 2 * compute_coverage_with_loop(a), None),
        (lambda: 0, "an exception"),
    ],
)
def test_other_failures_are_not_reported_as_known_mistakes(function, mistake):
    assert [f.mistake for f in ptrgen.check(coverage_loss=function).findings] == [mistake]


def test_report_html_escapes_exception_message():
    def raise_error(*_):
        raise ValueError("<img src=x>")

    html = ptrgen.check(loss=raise_error)._repr_html_()
    assert "&lt;img src=x&gt;" in html and "<img" not in html


@pytest.mark.parametrize("functions", [{}, {"loss": torch.ones(1)}])
def test_check_rejects_missing_or_non_callable_argument(functions):
    with pytest.raises(ptrgen.InputError, match="function"):
        ptrgen.check(**functions)


def test_loss_with_oov_accepts_custom_special_token_ids():
    rows, targets = torch.tensor([[0.1, 0, 0, 0, 0.2, 0.7]] * 3), torch.tensor([5, 0, 1])
    assert ptrgen.compute_loss_with_oov(rows, targets, 4, pad_id=1, unk_id=0) == pytest.approx(
        1.3296, abs=1e-4
    )
    out_of_range_loss = ptrgen.compute_loss_with_oov(
        rows, torch.tensor([9, -100, -100]), 4, pad_id=-100, unk_id=0
    )
    assert out_of_range_loss == pytest.approx(2.3026, abs=1e-4)
