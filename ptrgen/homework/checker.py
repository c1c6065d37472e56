"""Run a user's functions on the exercise cases and diagnose their failures."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from ptrgen.core.errors import InputError, format_user_exception
from ptrgen.homework.cases import EXERCISES, Case
from ptrgen.homework.mistakes import FAULTY_IMPLEMENTATIONS, MISTAKES
from ptrgen.homework.report import CheckReport, Finding

_Function = Callable[..., Any]
_DISTRIBUTION_INPUTS = ("p_vocab", "attention", "final")
_MAX_COMBINED_MISTAKES = 3  # largest combination of mistakes that is tried


def check(
    *,
    attention: _Function | None = None,
    mixture: _Function | None = None,
    loss: _Function | None = None,
    coverage_loss: _Function | None = None,
    switch: _Function | None = None,
    extended_ids: _Function | None = None,
) -> CheckReport:
    """Test your functions on small cases and identify common mistakes. Pass any subset.

    attention(scores, mask)                               -> (batch, source)
    mixture(p_gen, p_vocab, attention, source_ids, n_oov) -> (batch, vocab + n_oov)
    loss(final, targets, mask)                            -> the mean over the real tokens
    coverage_loss(attention)                              -> (batch, steps)
    switch(context, state, x, w_c, w_s, w_x, b)           -> (batch, 1)
    extended_ids(tokens, vocab)                           -> ids, and the unknown words
    """
    arguments = attention, switch, extended_ids, mixture, loss, coverage_loss
    functions = {name: f for name, f in zip(EXERCISES, arguments, strict=True) if f is not None}
    if not functions:
        raise InputError(f"check requires at least one function: {', '.join(EXERCISES)}.")
    report = CheckReport([], {})
    for name, function in functions.items():
        if not callable(function):
            raise InputError(
                f"{name} must be a function, not {function!r:.40}. Pass it without calling it."
            )
        # Gradients are checked even if the caller has disabled autograd.
        with torch.inference_mode(False), torch.enable_grad():
            findings = list(_iter_findings(name, function))
        report.findings.extend(findings)
        if not findings:
            report.passed[name] = len(EXERCISES[name].cases)
    return report


class _UserFunctionError(Exception):
    """The user's function raised an exception on `case`."""

    def __init__(self, case: Case, message: str) -> None:
        self.case, self.message = case, message


def _iter_findings(name: str, function: _Function) -> Iterator[Finding]:
    """Yield at most one finding for wrong values or gradients, and one for extreme inputs."""
    reference_function, cases = EXERCISES[name]
    regular_cases = [case for case in cases if not case.non_finite_mistake]
    failing_cases = [
        case for case in regular_cases if not _is_same_result(function, reference_function, case)
    ]
    try:
        if failing_cases:
            yield _diagnose_wrong_value(name, function, failing_cases[0], regular_cases)
        elif finding := _check_gradients(name, function, regular_cases):
            yield finding
        for case in (case for case in cases if case.non_finite_mistake):
            if finding := _check_extreme_case(
                name, function, case, values_are_correct=not failing_cases
            ):
                yield finding
                return
    except _UserFunctionError as error:
        if not failing_cases or error.case is failing_cases[0]:
            expected = _call_on_case(reference_function, error.case)
            yield _make_finding(name, error.case, expected, error.message)._replace(
                mistake="an exception"
            )


def _diagnose_wrong_value(name: str, function: _Function, case: Case, cases: list[Case]) -> Finding:
    expected, actual = _call_on_case(EXERCISES[name].expected, case), _call_on_case(function, case)
    faulty_function, candidate_keys = FAULTY_IMPLEMENTATIONS[name]
    for count in range(1, _MAX_COMBINED_MISTAKES + 1):
        for mistake_keys in combinations(candidate_keys, count):
            if all(
                _is_same_result(
                    function, lambda *inputs, keys=mistake_keys: faulty_function(keys, *inputs), c
                )
                for c in cases
            ):
                return _make_finding(name, case, expected, actual, *mistake_keys)
    finding = _make_finding(name, case, expected, actual)
    if isinstance(expected, Tensor) and not isinstance(actual, Tensor):
        return finding._replace(mistake="no tensor", advice="Return a torch tensor.")
    if isinstance(expected, Tensor) and actual.shape != expected.shape:
        if name == "mixture" and actual.shape == case.inputs["p_vocab"].shape:
            return _make_finding(name, case, expected, actual, "clamp_to_last")
        shapes = f"The shape is {tuple(actual.shape)}, and should be {tuple(expected.shape)}."
        return finding._replace(mistake="a wrong shape", advice=shapes)
    if (rows := _split_batch(case)) and all(
        _is_same_result(function, EXERCISES[name].expected, r) for r in rows
    ):
        return _make_finding(name, case, expected, actual, "mixed_rows")
    return finding


def _check_gradients(name: str, function: _Function, cases: list[Case]) -> Finding | None:
    for case in cases:
        expected, actual = (
            _compute_gradients(EXERCISES[name].expected, case),
            _compute_gradients(function, case),
        )
        for key in expected:
            if not _is_close(actual[key], expected[key]):
                case = case._replace(description=f"{case.description}; the gradient for {key}")
                return _make_finding(name, case, expected[key], actual[key], "cut_gradient")
    return None


def _check_extreme_case(
    name: str, function: _Function, case: Case, values_are_correct: bool
) -> Finding | None:
    expected, actual = _call_on_case(EXERCISES[name].expected, case), _call_on_case(function, case)
    if not isinstance(actual, Tensor):
        return None
    if not actual.isfinite().all():
        expected_display = expected if case.is_exact else "any large, finite number"
        return _make_finding(name, case, expected_display, actual, case.non_finite_mistake)
    for key, gradient in _compute_gradients(function, case).items():
        if not gradient.isfinite().all():
            case = case._replace(description=f"{case.description}; the gradient for {key}")
            return _make_finding(name, case, "finite numbers", gradient, case.non_finite_mistake)
    if values_are_correct and case.is_exact and not _is_close(actual, expected):
        return _make_finding(name, case, expected, actual)
    return None


def _call_on_case(function: _Function, case: Case, **overrides: Tensor) -> Any:
    """Call `function` on copies of the case's inputs, because it may modify them in place."""
    try:
        return function(*(deepcopy(case.inputs) | overrides).values())
    except Exception as error:  # the user's code can raise anything
        raise _UserFunctionError(case, format_user_exception(error)) from None


def _compute_gradients(function: _Function, case: Case) -> dict[str, Tensor]:
    """Return the gradient of a fixed weighted sum of the result for each floating-point input.

    A distribution is perturbed only within the probability simplex, because correct implementations
    can differ outside it.
    """
    tensors = {
        k: v for k, v in case.inputs.items() if isinstance(v, Tensor) and v.is_floating_point()
    }
    perturbations = {
        key: torch.zeros_like(value, requires_grad=True) for key, value in tensors.items()
    }
    perturbed_inputs = {}
    for key, value in tensors.items():
        scaled = value * perturbations[key].exp()
        perturbed_inputs[key] = (
            (scaled / scaled.sum(-1, keepdim=True)).clone()
            if key in _DISTRIBUTION_INPUTS
            else value + perturbations[key]
        )
    result = _call_on_case(function, case, **perturbed_inputs)
    if isinstance(result, Tensor) and result.requires_grad:
        output_weights = torch.arange(1, result.numel() + 1).sqrt()
        try:
            (result.flatten() * output_weights).sum().backward()
        except RuntimeError as error:  # e.g. a tensor was modified in place
            raise _UserFunctionError(case, f"backward() raised: {error}") from None
    return {k: torch.zeros_like(m) if m.grad is None else m.grad for k, m in perturbations.items()}


def _split_batch(case: Case) -> list[Case]:
    """Split a batch into single-row cases. Returns [] if the batch size is 1."""
    first_input = next(iter(case.inputs.values()))
    if not isinstance(first_input, Tensor) or len(first_input) < 2:
        return []

    def slice_row(value: Any, i: int) -> Any:
        return value[i : i + 1] if isinstance(value, Tensor) and value.dim() > 1 else value

    return [
        Case("", {k: slice_row(v, i) for k, v in case.inputs.items()})
        for i in range(len(first_input))
    ]


def _is_same_result(function: _Function, other: _Function, case: Case) -> bool:
    try:
        return _is_close(_call_on_case(function, case), _call_on_case(other, case))
    except _UserFunctionError:
        return False


def _is_close(actual: Any, expected: Any) -> bool:
    if not isinstance(expected, Tensor):
        return isinstance(actual, tuple | list) and _to_builtin(actual) == _to_builtin(expected)
    if not isinstance(actual, Tensor):
        return False
    actual = actual.reshape(()) if actual.numel() == 1 and expected.dim() == 0 else actual
    return actual.shape == expected.shape and torch.allclose(
        actual.detach().float().cpu(), expected, rtol=1e-3, atol=1e-4, equal_nan=True
    )


def _to_builtin(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_to_builtin(item) for item in value]
    return value.tolist() if isinstance(value, Tensor) else value


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return value
    text = str(_to_builtin(value))
    rounded = re.sub(r"\d+\.\d+(e-\d+)?", lambda number: f"{round(float(number[0]), 4):g}", text)
    return rounded[:600]


def _make_finding(name: str, case: Case, expected: Any, actual: Any, *mistake_keys: str) -> Finding:
    advice_by_mistake = dict(MISTAKES[key] for key in mistake_keys)
    inputs = {key: _format_value(value) for key, value in case.inputs.items()}
    mistake, advice = (
        ", and ".join(advice_by_mistake) or None,
        " ".join(dict.fromkeys(advice_by_mistake.values())),
    )
    return Finding(
        name,
        case.description,
        inputs,
        _format_value(expected),
        _format_value(actual),
        mistake,
        advice,
    )
