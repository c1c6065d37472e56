import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptrgen
from ptrgen import InputError
from ptrgen.core.file_io import read_lines
from ptrgen.data.pairs import read_pairs
from ptrgen.data.table_options import OptionRequiredError, TableOptions
from tests.support import DATA_FIXTURES

EXPECTED = [("Zoë won, twice", "Zoë wins"), ("It rained", "Rain")]
CSV = 'source,target\n"Zoë won, twice",Zoë wins\nIt rained,Rain\n'
JSONL = (
    '{"id": 1, "SRC": "Zoë won, twice", "tgt": "Zoë wins"}\n\n{"tgt": "Rain", "src": "It rained"}'
)


def write_and_read(tmp_path, content, name="pairs.txt", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_pairs(path, TableOptions(**options))


def get_texts(file):
    return [(pair.source, pair.target) for pair in file.pairs]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        JSONL,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "My pairs, 2027\n\n" + CSV + ",\n\n",
        "Headline;n;Text\nZoë wins;1;Zoë won, twice\n;;\nRain;2;It rained",
        '"Article"\t" Summary "\nZoë won, twice\tZoë wins\nIt rained\tRain\n',
    ],
)
def test_read_pairs_accepts_common_text_layouts(tmp_path, content):
    file = write_and_read(tmp_path, content)
    assert get_texts(file) == EXPECTED
    assert file.skipped_row_count == 0


def test_read_pairs_decompresses_gzip(tmp_path):
    assert (
        get_texts(write_and_read(tmp_path, gzip.compress(JSONL.encode()), "pairs.jsonl.GZ"))
        == EXPECTED
    )


def test_columns_are_selected_by_name_ignoring_case(tmp_path):
    assert get_texts(write_and_read(tmp_path, "a,B\nx,y\n", columns=("b", "A"))) == [("y", "x")]


def test_skipped_rows_are_reported_by_line(tmp_path):
    file = write_and_read(
        tmp_path, f'source,target\n"two\nlines",ok\nno target\n{"a " * 1001},x\n,x\n'
    )
    assert len(file.pairs) == 1
    _, empty_notice, too_long_notice = file.format_notices()
    assert "2 rows with an empty side (lines 4, 6)" in empty_notice
    assert "1 row with a source of more than 1,000 tokens (line 5)" in too_long_notice


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "is empty"),
        ("a;b\n1;2\n", "found 'a', 'b'. Pick two .* --columns"),
        ('{"a": "x"}', "expected the columns"),
        (JSONL + '\n{"src": "cut', "line 4: expected a complete JSON object"),
        ('{"src": [{"a": 1}], "tgt": "b"}', "must be text"),
        ("source,target\nwon, twice,wins\n", "line 2: 3 cells under 2 columns"),
        ('source,target\na,b\n"open,c\nd,e\n', "line 3: unexpected end"),
        ("source,target,Source\na,b,c\n", "more than one column named 'source'"),
        ("source,target\n", "no usable rows"),
        (bytes(range(256)), "not text in UTF-8"),
        ("text,title,summary\na,b,c\n", "could be text/summary or text/title"),
        (b"PK\x03\x04 cut short", "is corrupt"),
        (b"PAR1 cut short", "is corrupt"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path, content)


def test_read_pairs_rejects_missing_and_truncated_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_pairs(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="ended before"):
        write_and_read(tmp_path, gzip.compress(CSV.encode())[:-12], "pairs.csv.gz")


def write_and_read_aligned(tmp_path, sources, targets):
    for name, text in [("a.src", sources), ("a.tgt", targets)]:
        (tmp_path / name).write_bytes(text.encode())
    return read_pairs((tmp_path / "a.src", tmp_path / "a.tgt"))


def test_line_aligned_files_keep_their_alignment(tmp_path):
    file = write_and_read_aligned(
        tmp_path, '\ufeffa,"b\r\n\r\nlost\r\nc\u2028d\r\n', "A\n\n\nC\n\n\n"
    )
    assert [pair[:2] for pair in file.pairs] == [('a,"b', "A"), ("c\u2028d", "C")]
    assert file.skipped == {"an empty side": [3]}


def test_line_aligned_files_of_unequal_length_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"a\.src has 3 lines and .*a\.tgt has 2"):
        write_and_read_aligned(tmp_path, "a\nb\nc\n", "A\nC\n")


def test_json_array_is_read_like_json_lines(tmp_path):
    rows = [{"text": s, "headline": t} for s, t in [*EXPECTED, ("", "none")]]
    file = write_and_read(tmp_path, json.dumps(rows, indent=1))
    assert ([pair[:2] for pair in file.pairs], file.skipped) == (EXPECTED, {"an empty side": [10]})
    with pytest.raises(InputError, match="is truncated"):
        write_and_read(tmp_path, json.dumps(rows)[:-1])


FIXTURE_PAIRS = [
    ("The café’s mayor resigned on Monday, aides said.", "Mayor resigns"),
    ("Zorp bought Blick.", "Zorp buys Blick"),
]


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("excel-tab.txt", "TSV"),
        ("excel-cp1252.csv", "cp1252"),
        ("excel-unicode.txt", "TSV, in UTF-16"),
        ("pairs.xlsx", "Excel"),
        ("pairs.parquet", "Parquet"),
        ("pairs.csv.zip", "CSV"),
        ("pandas-default.json", "JSON"),
        ("article-highlights.csv", "columns article and highlights"),
    ],
)
@pytest.mark.parametrize("needs_target", [True, False])
def test_every_format_yields_same_pairs(name, description, needs_target):
    file = read_pairs(DATA_FIXTURES / name, needs_target=needs_target)
    assert get_texts(file) == FIXTURE_PAIRS
    (notice,) = file.format_notices()
    assert notice.startswith("Read 2 pairs") and description in notice


def test_ambiguous_quotes_separators_and_headers_are_parsed():
    def read_file(name, columns=None):
        return get_texts(read_pairs(DATA_FIXTURES / name, TableOptions(columns=columns)))

    assert read_file("comma-in-header.csv") == [("The mayor resigned on Monday.", "Mayor resigns")]
    assert [source[0] for source, _ in read_file("stray-quotes.tsv")] == ['"', "Z", "C", "A"]
    assert read_file("opening-quote.tsv")[0][0] == '"We will win," the mayor said.'
    assert read_file("sentence-lists.jsonl") == [("a b. c d.", "a c")]
    assert read_file("no-header.tsv", (1, 2)) == FIXTURE_PAIRS
    assert read_file("no-header.tsv", ("2+1", "2"))[1][0] == "Zorp buys Blick Zorp bought Blick."
    assert read_file("pairs.xlsx", ("1", "2")) == FIXTURE_PAIRS
    assert read_pairs(DATA_FIXTURES / "not-a-number.jsonl").skipped == {"an empty side": [2]}
    assert (
        len(
            read_pairs(
                (DATA_FIXTURES / "stray-return.src", DATA_FIXTURES / "stray-return.tgt")
            ).pairs
        )
        == 3
    )


cells = st.text('ab"\n,;|é ', min_size=1, max_size=8).map(lambda text: f"x{text}y")


@pytest.mark.parametrize("separator", ",;\t")
@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=4))
def test_csv_quoting_round_trips(tmp_path_factory, separator, rows):
    csv_text = pd.DataFrame(rows, columns=["input", "output"]).to_csv(sep=separator, index=False)
    assert get_texts(write_and_read(tmp_path_factory.getbasetemp(), csv_text)) == rows


@given(st.lists(st.text(st.characters(categories=["L", "S", "P", "N"]), min_size=1), min_size=1))
def test_utf_8_is_never_detected_as_another_encoding(tmp_path_factory, lines):
    (path := tmp_path_factory.getbasetemp() / "a.txt").write_text("\n".join(lines), "utf-8")
    assert "".join(read_lines(path)) == "\n".join(lines)


def test_multiple_references_are_grouped_by_source(tmp_path):
    table = write_and_read(tmp_path, "mr,ref\na,x\nb,z\na,y\n")
    from_lists = write_and_read(
        tmp_path, '{"source": "a", "references": ["x", "y"]}\n{"source": "b", "references": ["z"]}'
    )
    assert (
        table.group_references()
        == from_lists.group_references()
        == [("a", ["x", "y"]), ("b", ["z"])]
    )


def test_size_limit_applies_to_decompressed_content(tmp_path):
    table = pd.DataFrame({"source": ["a " * 2_000] * 500, "target": "b"})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_excel(tmp_path / "a.xlsx")
    table.to_csv(tmp_path / "a.csv.zip")
    table.to_csv(tmp_path / "a.csv.xz")
    workbook = openpyxl.Workbook()
    workbook.active.append(["source", "target"])
    workbook.active.cell(1_000_000, 16_000, "far away")
    workbook.save(tmp_path / "sparse.xlsx")
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 100_000
        with pytest.raises(InputError, match="limit of 100,000 bytes"):
            read_pairs(path, limit=100_000)


def test_read_pairs_rejects_zip_with_multiple_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("a.csv", "b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, CSV)
    with pytest.raises(InputError, match="contains 2 files"):
        read_pairs(tmp_path / "a.zip")


def read_references(name, **options):
    return read_pairs(DATA_FIXTURES / name, TableOptions(**options)).group_references()


@pytest.mark.parametrize(
    ("encoding", "source"),
    [
        ("cp1251", "Мэр ушёл в отставку"),
        ("cp1250", "Burmistrz złożył rezygnację w poniedziałek"),
        ("cp1252", "São Paulo não é a capital"),
        ("cp1252", "Zoë won"),
        ("gb18030", "市长于周一辞职"),
        ("utf-8", "a NUL \0 in Zoë"),
        ("utf-8", "a NUL \0 in ASCII"),
    ],
)
def test_encoding_is_detected(tmp_path, encoding, source):
    content = f"source,target\n{source},x\n".encode(encoding)
    assert get_texts(write_and_read(tmp_path, content)) == [(source, "x")]


def test_turkish_code_page_is_not_read_as_western():
    assert read_references("turkish-cp1254.csv")[0][1] == ["Başkan istifa etti"]


def test_encoding_option_overrides_detection(tmp_path):
    content = CSV.encode("mac_roman")
    assert get_texts(write_and_read(tmp_path, content, encoding="mac_roman")) == EXPECTED
    with pytest.raises(OptionRequiredError, match=r"line 2 has the byte 0x91.*--encoding"):
        write_and_read(tmp_path, content, encoding="utf-8")
    for name in ("klingon", "zip"):
        with pytest.raises(OptionRequiredError, match=f"no text encoding '{name}'"):
            write_and_read(tmp_path, content, encoding=name)


def test_list_of_several_targets_needs_target_list(tmp_path):
    with pytest.raises(OptionRequiredError, match="--target-list sentences or --target-list ref"):
        read_references("target-list.jsonl")
    ((_, references),) = read_references("target-list.jsonl", target_list="references")
    assert (len(references), references[0]) == (3, "Mayor of Tarnow resigns")
    ((_, sentences),) = read_references("target-list.jsonl", target_list="sentences")
    assert sentences == [" ".join(references)]
    assert get_texts(write_and_read(tmp_path, '{"source": "a", "target": ["b"]}')) == [("a", "b")]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": ("dialogue", "summary")},
        {"columns": (1, "2+3"), "target_list": "references"},
    ],
)
def test_numbered_columns_are_references(options):
    assert [texts for _, texts in read_references("numbered-references.csv", **options)] == [
        ["Mayor of Tarnow resigns", "Town loses its leader"],
        ["Ferry to Orvik cancelled", "No boat to Orvik"],
    ]


def test_workbook_with_several_sheets_of_pairs_needs_sheet():
    for options in ({}, {"sheet": "absent"}):
        with pytest.raises(OptionRequiredError, match=r"'dev', 'test'.*--sheet"):
            read_references("two-sheets.xlsx", **options)
    expected = pd.read_excel(DATA_FIXTURES / "two-sheets.xlsx", "test")["source"].tolist()
    assert [text for text, _ in read_references("two-sheets.xlsx", sheet="test")] == expected


def test_nested_fields_are_selected_by_dotted_name(tmp_path):
    pd.read_json(DATA_FIXTURES / "nested.jsonl", lines=True).to_parquet(tmp_path / "a.parquet")
    for path in ("nested.jsonl", tmp_path / "a.parquet"):
        with pytest.raises(OptionRequiredError, match=r"'translation\.en'"):
            read_references(path)
        pairs = read_references(path, columns=("translation.en", "translation.de"))
        assert pairs[1:] == [("The ferry left.", ["Die Fähre fuhr ab."])]


@pytest.mark.parametrize("orient", ["split", "index", "columns", "table", "records"])
def test_every_pandas_json_layout_is_read(tmp_path, orient):
    content = pd.DataFrame(EXPECTED, columns=["source", "target"]).to_json(orient=orient)
    assert get_texts(write_and_read(tmp_path, content, "a.json")) == EXPECTED


@pytest.mark.parametrize(
    "lines",
    [
        ["One.", "It has a date, text, title, and author.", "Three."],
        ["It has a date, text, title, and author.", "Two."],
        ["One.", "source,target", "a,b"],
        ["PKK leaders met, aides said.", "Two."],
    ],
)
def test_file_of_texts_loses_no_line(tmp_path, lines):
    (path := tmp_path / "a.txt").write_text("\n".join(lines))
    assert [pair.source for pair in read_pairs(path, needs_target=False).pairs] == lines


def test_single_column_keeps_unquoted_commas(tmp_path):
    (path := tmp_path / "a.csv").write_text('text\nWon, twice\n"Lost; ""once"""\n')
    assert ptrgen.read_pairs(path) == [("Won, twice", []), ('Lost; "once"', [])]
