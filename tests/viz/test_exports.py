import csv
import io
import re
from xml.etree import ElementTree

import altair as alt
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image
from pytest import approx

from ptrgen import InputError, plots
from ptrgen.analysis import tables
from ptrgen.analysis.formatting import encode_csv
from ptrgen.checkpoints.card import CurvePoint, ModelCard
from ptrgen.text.tokenizer import WhitespaceTokenizer
from ptrgen.viz.charts.export import export_figure
from tests.support import MARKUP, make_scripted_model, make_tiny_model, replace_tokenizer


def get_svg_labels(chart):
    texts = ElementTree.fromstring(export_figure(chart, "svg")).iter(
        "{http://www.w3.org/2000/svg}text"
    )
    return [text.text for text in texts]


def test_figures_show_hand_computed_values():
    model = make_scripted_model({None: {"met": 0.4, "<eos>": 0.6}}, [0.5, 0.2, 0.3], 0.25)
    trace = model.trace("zorp met zorp", "zorp met quux")
    (rows,) = plots.mixture(trace, 0).to_dict()["datasets"].values()
    assert [row["end"] for row in rows[:4]] == approx([0, 0.6, 0.1, 0.25])
    assert {"0.51  source only", "1.39  both", "impossible  neither, a miss"} <= set(
        get_svg_labels(plots.loss(trace))
    )
    assert get_svg_labels(plots.switch(trace)).count("0.25") == 4
    assert "overlap 0.50" in get_svg_labels(plots.coverage(trace, 1))


@pytest.mark.parametrize(
    "draw", [plots.attention, plots.switch, plots.loss, lambda t: plots.coverage(t, 0)]
)
def test_labels_preserve_original_text(model, draw):
    text = MARKUP + ' " \\ & the the'
    trace = model.trace(text, text)
    chart = draw(trace)
    assert isinstance(chart, alt.TopLevelMixin)
    expected_labels = [
        "*" * (token in trace.oov_words) + text
        for token, text in zip(trace.source, trace.source_text, strict=True)
    ]
    assert "\n".join(expected_labels) in "\n".join(filter(None, get_svg_labels(chart)))


def test_png_is_high_resolution_on_white_and_large_heatmap_exports(model):
    image = Image.open(io.BytesIO(export_figure(plots.switch(model.trace("zorp sat")), "png")))
    assert image.width > 1000 and image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    uniform_trace = make_scripted_model({None: {"cat": 1}}).trace("cat " * 100, "cat " * 60)
    assert (
        export_figure(plots.attention(uniform_trace, columns=100), "svg").count(b"attention: 0.0")
        == 6100
    )


def test_unsupported_plots_raise_descriptive_errors(model, headlines):
    trace = model.trace("zorp sat")
    for draw, message in [
        (lambda: plots.switch(make_tiny_model(pointer=False).trace("a")), "no pointer"),
        (lambda: plots.mixture(trace, 99), "no step 99"),
        (lambda: plots.beam_tree(trace), "beam of 2 or more"),
        (lambda: plots.curves(headlines), "does not hold the curves"),
    ]:
        with pytest.raises(InputError, match=message):
            draw()


@pytest.mark.parametrize(
    "table", [tables.build_steps_table, tables.build_attention_table, tables.build_vocabulary_table]
)
def test_csv_escapes_formulas_in_cells_and_headers(model, table):
    whitespace_model = replace_tokenizer(model, WhitespaceTokenizer(keep_case=True))
    text = tables.to_csv(table(whitespace_model.trace("=SUM(A1) @x", "=SUM(A1)"))).decode(
        "utf-8-sig"
    )
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert "'=SUM(A1)" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_control_characters_are_replaced_in_svg(model):
    trace = replace_tokenizer(model, WhitespaceTokenizer(keep_case=True)).trace("a\x01b")
    assert "*a\ufffdb" in get_svg_labels(plots.attention(trace))
    assert "a\ufffdb" in get_svg_labels(plots.network(trace))


def test_csv_quotes_carriage_return():
    text = tables.to_csv(pd.DataFrame({"text": ["a\r=1+1"]})).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["text"], ["a\r=1+1"]]


def test_export_raises_on_timeout(model):
    with pytest.raises(InputError, match="takes more than"):
        export_figure(plots.switch(model.trace("zorp sat")), "png", timeout_seconds=0.001)


FIGURES = {
    "attention": plots.attention,
    "beam_tree": plots.beam_tree,
    "flow": plots.flow,
    "network": plots.network,
    "switch": plots.switch,
    "loss": plots.loss,
    "mixture": lambda trace, **size: plots.mixture(trace, 0, **size),
    "coverage": lambda trace, **size: plots.coverage(trace, 1, **size),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figure_saves_all_formats_at_requested_width_and_displays_offline(
    headlines, tmp_path, name
):
    figure = FIGURES[name](headlines.trace("Zorp met Blick in Oslo.", beam=2), width=345)
    for extension, magic_bytes in {"svg": b"<svg", "pdf": b"%PDF", "png": b"\x89PNG"}.items():
        figure.save(tmp_path / f"figure.{extension}")
        assert (tmp_path / f"figure.{extension}").read_bytes().startswith(magic_bytes)
    assert 250 < float(ElementTree.parse(tmp_path / "figure.svg").getroot().get("width")) <= 345
    assert any("Zorp" in text for text in get_svg_labels(figure) if text)
    assert set(DisplayFormatter().format(figure)[0]) == {"image/png", "text/plain"}


def test_long_heatmap_fits_width_legibly_and_accepts_source_range(model):
    trace = model.trace(" ".join(f"word{i}" for i in range(85)) + " cat", "cat word7")
    svg = export_figure(plots.attention(trace, width=345), "svg").decode()
    assert float(ElementTree.fromstring(svg).get("width")) <= 345
    assert min(map(float, re.findall(r'font-size="([\d.]+)', svg))) >= 7
    assert all(f">*word{i}<" in svg for i in range(85)) and f">{trace.steps[0].p_gen:.2f}<" in svg
    range_labels = get_svg_labels(plots.attention(trace, source=(83, 99)))
    assert {"*word83", "cat", "source (* out of vocabulary)", "p_gen"} <= set(
        range_labels
    ) and "*word82" not in range_labels


def test_network_diagram_shows_step_values(headlines):
    trace = headlines.trace("Dr. Chen announced the results.")
    step = trace.steps[2]
    context = [
        sum(a * h[k] for a, h in zip(step.attention, trace.encoder_states, strict=True))
        for k in range(8)
    ]
    assert list(step.context) == approx(context, abs=1e-5)
    svg_labels = get_svg_labels(plots.network(trace, 2))
    assert {
        f"× {step.p_gen:.2f}",
        f"{step.p_vocab:.2f}",
        f"{max(step.attention):.2f}",
        "announces",
    } <= set(svg_labels)
    assert {"<", "b", "&"} <= set(get_svg_labels(plots.network(headlines.trace("<b> & x"))))


def test_report_html_has_tables_and_lists_findings_first():
    repeating_model = make_scripted_model({None: {"cat": 1}})
    html = repeating_model.inspect(["the <b> cat sat on the mat zorp", "the cat sat"])._repr_html_()
    assert html.index("It repeats itself") < html.index("✓") < html.index("What it is")
    assert ">ROUGE-1</td>" in repeating_model.evaluate([("the cat", "cat")])._repr_html_()


def test_heatmap_at_column_width_fits_a_page_with_whole_labels(model):
    words = ["international", "parliamentary", *(f"word{i}" for i in range(32))]
    figure = plots.attention(model.trace(" ".join(words), " ".join(words[:24])), width=220)
    root = ElementTree.fromstring(export_figure(figure, "svg"))
    assert float(root.get("width")) <= 220 and float(root.get("height")) <= 650
    assert {f"*{word}" for word in words} <= set(labels := get_svg_labels(figure))
    assert not any("…" in label for label in labels if label)


def test_heatmap_of_two_models_names_each(model):
    models = model.with_name("first"), make_tiny_model(pointer=False).with_name("second")
    labels = get_svg_labels(
        plots.attention([m.trace("zorp sat", "sat") for m in models], width=240)
    )
    assert {"first", "second"} <= set(labels) and labels.count("*zorp") == 2


def test_curves_of_several_models_are_overlaid(model):
    values = {"seconds": 1, "train_loss": 2, "valid_loss": 3, "probability": 0.1}
    point = CurvePoint(step=1, **values, loss_by_kind={"both": 1}, p_gen_by_kind={"both": 0.5})
    models = [
        type(model)(model.with_name(name).engine, ModelCard(curves=(point,)))
        for name in ("a<b>", "other")
    ]
    for figure in plots.curves(*models).values():
        assert {"a<b>", "other"} <= set(get_svg_labels(figure))


@pytest.mark.parametrize("draw", [plots.attention, plots.network])
def test_pdf_exports_with_emoji(model, draw):
    assert export_figure(draw(model.trace("zorp 🙂")), "pdf").startswith(b"%PDF")


def test_vocabulary_table_has_copy_ids_only_with_a_pointer(model):
    assert "copied as" in tables.build_vocabulary_table(model.trace("zorp"))
    assert "copied as" not in tables.build_vocabulary_table(
        make_tiny_model(pointer=False).trace("a")
    )


def test_csv_keeps_signed_numbers_numeric():
    rows = [["-1.5", "+5.7", -2.0, "-1+1", "+5.7 (+3.3 to +8.2)"]]
    assert encode_csv(rows).decode("utf-8-sig") == "-1.5,+5.7,-2.0,'-1+1,'+5.7 (+3.3 to +8.2)\r\n"
