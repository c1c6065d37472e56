"""The lesson expression language: `{{fact}}` substitution and comparisons of facts."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from ptrgen.analysis.formatting import format_number
from ptrgen.core.errors import InputError


class Share(float):
    """A fraction that is formatted as a percentage."""


Value = float | str
# Resolves `run.name(word)` to a value. The arguments are run, name and word.
FactResolver = Callable[[str | None, str, str | None], Value]

_FACT_PATTERN = r"(?:([a-z]+)\.)?([a-z_][a-z_0-9]*)(?:\(([^()\s]+)\))?"
_OPERAND_PATTERN = r'"[^"]*"|“[^”]*”|[^\s"(<>=!]+(?:\([^()\s]+\))?'
_COMPARISON_PATTERN = re.compile(
    rf"\s*({_OPERAND_PATTERN})\s*(<=|>=|!=|==?|<|>|has\b|lacks\b)\s*({_OPERAND_PATTERN})\s*(and\b|$)"
)
_ORDERING_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge,
}  # fmt: skip


def substitute_facts(
    text: str, resolve_fact: FactResolver, wrap_value: Callable[[str], str]
) -> str:
    """Replace each `{{fact}}` in `text` with `wrap_value` applied to the formatted value."""
    parts = re.split(r"\{\{([^{}]*)\}\}", text)
    if any("{{" in part for part in parts[::2]):
        raise InputError("A {{ has no closing }} on the same line.")
    parts[1::2] = (
        wrap_value(format_value(_evaluate_fact(name.strip(), resolve_fact))) for name in parts[1::2]
    )
    return "".join(parts)


def format_value(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        return "infinite"
    text = f"{value:.0%}" if isinstance(value, Share) else format_number(value)
    return "−" + text[1:] if text.startswith("-") else text


def evaluate_condition(condition: str, resolve_fact: FactResolver) -> bool:
    results, start = [], 0
    while match := _COMPARISON_PATTERN.match(condition, start):
        left, right = (_evaluate_operand(match[i], resolve_fact) for i in (1, 3))
        results.append(_compare_values(left, match[2], right))
        if not match[4]:
            return all(results)
        start = match.end()
    raise InputError(
        f'Expected a comparison such as p_gen < 0.5 or word = "in", not {condition[start:][:60]!r}.'
    )


def _evaluate_fact(text: str, resolve_fact: FactResolver) -> Value:
    if not (match := re.fullmatch(_FACT_PATTERN, text)):
        raise InputError(f"{text[:40]!r} is not the name of a fact. Put words in double quotes.")
    return resolve_fact(match[1], match[2], match[3])


def _evaluate_operand(operand: str, resolve_fact: FactResolver) -> Value:
    if operand[0] in '"“':
        return operand[1:-1]
    if re.fullmatch(r"-?\d*\.?\d+%?", operand):
        return float(operand.rstrip("%")) / (100 if operand[-1] == "%" else 1)
    return _evaluate_fact(operand, resolve_fact)


def _compare_values(left: Value, comparison: str, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str) and comparison not in _ORDERING_OPERATORS:
        left, right = left.casefold(), right.casefold()
        matches = right in left if comparison in ("has", "lacks") else left == right
        return not matches if comparison in ("!=", "lacks") else matches
    if isinstance(left, str) or isinstance(right, str) or comparison in ("has", "lacks"):
        raise InputError(
            f"Cannot compare {format_value(left)[:30]!r} {comparison} {format_value(right)[:30]!r}."
        )
    if comparison in _ORDERING_OPERATORS:
        return _ORDERING_OPERATORS[comparison](left, right)
    is_equal = left == right or abs(left - right) < 0.005  # equal to two decimal places
    return not is_equal if comparison == "!=" else is_equal
