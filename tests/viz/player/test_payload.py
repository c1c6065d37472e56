import json
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from ptrgen.analysis.explanations import get_trace_notices, summarize_step
from ptrgen.analysis.formatting import format_number
from ptrgen.core.run_options import RunOptions
from ptrgen.data.examples import load_examples
from ptrgen.server.trace_sets import build_trace_set
from ptrgen.viz.charts.diagrams import plot_network
from ptrgen.viz.player.panels import PANELS
from ptrgen.viz.player.payload import build_payload
from ptrgen.viz.player.schema import PlayerPayload

TEXT = "Okonkwo met the mayor of Tromsø.\nShe signed a deal."


@pytest.fixture(scope="module")
def payload(headlines):
    options = RunOptions(hide=(1,), watch="mayor", reliance=True)
    runs = build_trace_set(headlines.source, TEXT, "Okonkwo meets mayor", options)
    return build_payload(runs._replace(other=runs.free), list(PANELS))


def test_every_panel_has_valid_data(payload):
    expected = {name for name, panel in PANELS.items() if panel.build_data} - {"heads", "origins"}
    assert set(json.loads(json.dumps(payload))["details"]) == expected


def test_renamed_nested_key_is_rejected(payload):
    renamed = json.loads(json.dumps(payload).replace('"fed_back"', '"next_input"'))
    with pytest.raises(ValidationError, match=r"(?s)fed_back.*next_input"):
        PlayerPayload.model_validate(renamed)


def test_format_number_matches_the_browser_cases():
    cases = json.loads(Path("frontend/test/number-formats.json").read_text())
    assert [format_number(value, digits) for value, digits, _ in cases] == [c[2] for c in cases]


@pytest.mark.parametrize(
    ("text", "is_unreadable"),
    [
        ("Le président a annoncé hier une nouvelle réforme des retraites.", True),
        ("Die Regierung hat gestern eine neue Reform angekündigt.", True),
        ("政府は昨日、新しい改革を発表した。", True),
        ("Okonkwo met Zyxtron, Blick and Tromsø in 2031.", False),
    ],
)
def test_notice_for_text_in_another_language(headlines, text, is_unreadable):
    notices = get_trace_notices(headlines.trace(text))
    assert any("cannot read this text" in notice for notice in notices) == is_unreadable


def test_captions_explain_copying_and_end_token(headlines):
    trace = headlines.trace("Okonkwo met the mayor.")
    assert "“Okonkwo” is not in the vocabulary" in summarize_step(trace, 0)
    assert "“<eos>” means “end of sequence”" in summarize_step(trace, len(trace.steps) - 1)


def test_network_diagram_has_every_token_and_no_rounded_zero(headlines):
    trace = headlines.trace(load_examples()[0].text, hide=[2])
    labels = re.findall(r"<text[^>]*>([^<]*)</text>", plot_network(trace).svg)
    assert set(trace.source_text) <= set(labels)
    assert labels.count("hidden") == 1
    assert not {"0.00", "&lt;0.01"} & set(labels)
    assert format_number(trace.steps[0].candidates[2].probability) in labels
