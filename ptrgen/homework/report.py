"""The result of `check`, formatted as text for a terminal and as HTML for a notebook."""

from html import escape
from typing import NamedTuple

from ptrgen.analysis.formatting import render_html_table


class Finding(NamedTuple):
    function: str
    case: str  # description of the smallest failing case
    inputs: dict[str, str]
    expected: str
    got: str  # the actual result, or the exception and its source line
    mistake: str | None = None  # display name, if the result matches a known mistake
    advice: str = ""

    @property
    def headline(self) -> str:
        return f"{self.function}: {self.mistake or 'a wrong result'}"

    def to_rows(self) -> list[tuple[str, str]]:
        return [
            ("case", self.case),
            *self.inputs.items(),
            ("expected", self.expected),
            ("got", self.got),
        ]

    def __str__(self) -> str:
        rows = (f"    {name:<11}{value}" for name, value in self.to_rows())
        return "\n".join([f"✕ {self.headline}. {self.advice}".rstrip(), *rows])


class CheckReport(NamedTuple):
    findings: list[Finding]
    passed: dict[str, int]  # case count of each function that has no finding

    @property
    def ok(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.ok

    def _format_passed_lines(self) -> list[str]:
        return [f"✓ {name} is right in all {count} cases." for name, count in self.passed.items()]

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), *self._format_passed_lines()])

    def _repr_html_(self) -> str:
        findings = (
            f"<p><b>✕ {escape(finding.headline)}.</b> {escape(finding.advice)}</p>"
            + render_html_table(finding.to_rows(), header=False)
            for finding in self.findings
        )
        return "".join(
            [*findings, *(f"<p>{escape(line)}</p>" for line in self._format_passed_lines())]
        )
