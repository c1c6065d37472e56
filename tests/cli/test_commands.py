import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import ptrgen
from ptrgen.analysis.formatting import encode_csv
from ptrgen.cli import main
from ptrgen.data.examples import load_survey_pairs
from ptrgen.text.words import WordTokenizer
from tests.support import (
    ATTN_VIS,
    ATULKUM,
    DATA_FIXTURES,
    MARKUP,
    OPENNMT,
    make_scripted_model,
    write_name_task,
)

TEXT = "Dr. Chen announced the results."


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def invoke_main(*arguments):
        if arguments[0] in ("trace", "decode", "evaluate") and "--model" not in arguments:
            arguments += "--model", "headlines"
        monkeypatch.setattr(sys, "argv", ["ptrgen", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return invoke_main


def test_trace_json_matches_api(run_cli, headlines):
    exit_code, stdout, _ = run_cli("trace", TEXT, "--json", "--beam", 3, "--device", "cpu")
    assert exit_code == 0
    assert ptrgen.Trace.from_json(stdout) == headlines.trace(TEXT, beam=3)


def test_trace_table_shows_step_values(run_cli, headlines):
    _, stdout, _ = run_cli("trace", TEXT, "--reference", "Chen flabbergasts")
    chen = headlines.trace(TEXT, "Chen flabbergasts").steps[0]
    rows = {line.split()[0]: line.split() for line in stdout.splitlines() if line.strip()}
    assert rows["Chen"][1:4] == [
        str(chen.id),
        f"{chen.p_gen:.2f}",
        f"{chen.probability:.3g}".ljust(7, "0"),
    ]
    assert rows["flabbergasts"][-3:-1] == ["neither", "miss"]


def test_trace_prints_markup_literally(run_cli):
    text = MARKUP + " [red]x"
    _, stdout, _ = run_cli("trace", text, "--reference", text)
    assert stdout.splitlines()[0].replace(" ", "") == text.replace(" ", "")


def test_decode_prints_one_line_per_input_line(run_cli, headlines, tmp_path):
    lines = [TEXT, "", "Police closed\u2028the road."]
    (tmp_path / "in.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    _, stdout, _ = run_cli("decode", tmp_path / "in.txt")
    assert stdout.split("\n") == [*headlines.decode(lines), ""]


def test_trained_model_can_be_loaded_and_evaluated(run_cli, tmp_path):
    pairs = write_name_task(tmp_path / "pairs.jsonl", 40)
    with pairs.open("a") as file:
        file.write('{"source": "", "target": "x"}\n')
    exit_code, _, stderr = run_cli(
        "train", pairs, f"--out={tmp_path}/run", "--steps", 2, "--no-coverage"
    )
    assert exit_code == 0
    assert "an empty side (line 41)" in stderr
    assert "100%" in stderr
    model = ptrgen.load(tmp_path / "run")
    assert model.card.command == "ptrgen train pairs.jsonl --out=run --steps 2 --no-coverage"
    assert not model.trace(TEXT).has_coverage

    result = json.loads(run_cli("evaluate", pairs, "--model", tmp_path / "run", "--json")[1])
    assert (result["pairs"], result["kinds"]["source_only"]["targets"]) == (40, 40)
    table = run_cli("evaluate", pairs, "--model", tmp_path / "run")[1]
    (row,) = (line for line in table.splitlines() if "Loss per" in line)
    assert float(row.split()[-1]) == approx(result["loss"], abs=1e-3)


def test_inspect_reports_health_of_checkpoints_and_recordings(run_cli, tmp_path):
    exit_code, stdout, _ = run_cli("inspect", OPENNMT)
    assert exit_code == 0  # a finding is not an error
    assert "--data" in stdout and "does not fit" not in stdout  # the bundled texts do not suit it

    (tmp_path / "texts.txt").write_text(
        "zorblat said on monday that quenby will build the bridge\n\n"
    )
    result = json.loads(run_cli("inspect", OPENNMT, "--data", tmp_path / "texts.txt", "--json")[1])
    assert (result["card"]["step"], result["checked_on"][:7]) == (900, "1 given")
    assert not any(check["finding"] for check in result["health"])

    (tmp_path / "vis.json").write_text(json.dumps(ATTN_VIS))
    assert "33% of its output words are <unk>" in run_cli("inspect", tmp_path / "vis.json")[1]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["trace", ""], "empty"),
        (["trace", "a", "--device", "tpu"], "no device 'tpu'"),
        (["decode", "absent.txt"], "No such file"),
        (["evaluate", "."], "Cannot read"),
        (["train", "absent.csv", "--out", "unused", "--minutes", "-1"], "minutes"),
        (["app", "--model", "absent"], "no model at absent"),
    ],
)
def test_invalid_arguments_exit_with_specific_message(run_cli, arguments, expected_message):
    message, stdout, _ = run_cli(*arguments)
    assert expected_message in message
    assert stdout == ""


def test_error_is_printed_to_stderr_with_exit_code_1():
    process = subprocess.run(
        [sys.executable, "-m", "ptrgen", "decode", "absent.txt"], capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.startswith("Error: Cannot read absent.txt")


def test_cli_import_and_initial_render_do_not_import_torch():
    script = (
        "import sys, ptrgen.cli, ptrgen.ui.input_bar, ptrgen.ui.player, ptrgen.ui.shell;"
        "from ptrgen.data.examples import load_default_traces;"
        "traces = ptrgen.ui.player.TraceSet(*load_default_traces().values());"
        "ptrgen.ui.player.build_payload(traces, ['flow']);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_trace_html_matches_api(run_cli, headlines, tmp_path):
    exit_code, stdout, _ = run_cli(
        "trace", TEXT, "--html", tmp_path / "player.html", "--device", "cpu"
    )
    assert (exit_code, "announces" in stdout) == (0, True)
    assert (tmp_path / "player.html").read_text("utf-8") == headlines.trace(TEXT).to_html()
    assert "Cannot write" in run_cli("trace", TEXT, "--html", tmp_path)[0]


def test_app_exits_on_invalid_lesson(run_cli, tmp_path):
    (tmp_path / "a.md").write_text("---\ntitle: A\ntext: Zorp won.\n---\n## One\nword: lost\n")
    assert "a.md, line 6: No step has the word 'lost'" in run_cli("app", "--lessons", tmp_path)[0]


def test_search_flags_apply_to_trace_decode_and_evaluate(run_cli, headlines, tmp_path):
    flags = "--min-length", 7, "--max-length", 9, "--no-repeat-ngram", 2, "--truncate", 4
    expected = headlines.trace(TEXT, min_length=7, max_length=9, no_repeat_ngram=2, truncate=4)
    assert ptrgen.Trace.from_json(run_cli("trace", TEXT, "--json", *flags)[1]) == expected
    assert "is blocked by min_length" in run_cli("trace", TEXT, *flags)[1]
    (file := tmp_path / "a.csv").write_text(f"text,title\n{TEXT},Chen\n,lost\n")
    _, stdout, stderr = run_cli("decode", file, *flags)
    assert (stdout, "only the first 4 tokens" in stderr) == (f"{expected.text}\n\n", True)
    result = json.loads(run_cli("evaluate", file, "--json", *flags)[1])
    assert (result["output_length"], result["left_out"]) == (len(expected.words), 1)
    assert "above the maximum length" in run_cli("trace", TEXT, "--min-length", 99)[0]


@pytest.mark.parametrize("name", ["excel-tab.txt", "pairs.xlsx", "excel-unicode.txt"])
def test_commands_read_tables_and_report_columns(run_cli, name):
    for arguments in (["decode"], ["evaluate"], ["inspect", "headlines", "--data"]):
        exit_code, _, stderr = run_cli(*arguments, DATA_FIXTURES / name)
        assert (exit_code, stderr[:7], "columns source and target" in stderr) == (
            0,
            "Read 2 ",
            True,
        )


def test_evaluate_accepts_column_numbers_and_baseline_model(run_cli):
    file, flags = DATA_FIXTURES / "no-header.tsv", ("--against", "headlines-no-pointer", "--json")
    assert "--columns 1 2" in run_cli("evaluate", file)[0]
    result = json.loads(run_cli("evaluate", file, "--columns", 1, 2, *flags)[1])
    assert (result["pairs"], result["differences"]["rouge1"]["mean"] > 0) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes and symlinks")
def test_trace_html_preserves_symlink_and_file_mode(run_cli, tmp_path):
    (target_file := tmp_path / "real.html").touch(mode=0o600)
    (link := tmp_path / "link.html").symlink_to(target_file)
    run_cli("trace", TEXT, "--html", link)
    assert (link.is_symlink(), target_file.stat().st_mode & 0o777) == (True, 0o600)
    assert "announces" in target_file.read_text("utf-8")


def test_program_search_uses_defaults_of_original_program(run_cli):
    flags = "--program-search", "--min-length", 2, "--json"
    search = json.loads(run_cli("trace", "zorp said", "--model", ATULKUM, *flags)[1])["search"]
    assert (search["beam"], search["min_length"], search["truncate"]) == (4, 2, 400)
    assert "not from another program" in run_cli("trace", TEXT, *flags)[0]


def test_trace_does_not_import_unused_modules():
    command = [sys.executable, "-X", "importtime", "-m", "ptrgen", "trace", "Zorp won."]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    unused = {"pandas", "altair", "plotly", "streamlit", "sacrebleu", "nltk", "transformers"}
    unused |= {
        "ptrgen.analysis.evaluation",
        "ptrgen.checkpoints.importers.opennmt.network",
        "ptrgen.checkpoints.importers.abisee.network",
    }
    assert "torch" in imported and not unused & imported


@pytest.mark.parametrize(
    ("name", "content", "blank_lines"),
    [
        ("a.jsonl", '{"source": "a", "references": ["x", "y"]}\n{"source": "b"}', [False, False]),
        ("a.jsonl", '{"source": ""}\n{"source": "b", "target": ["x", "y"]}', [True, False]),
        ("a.csv", 'text\na\n""\nb\n\n', [False, True, False]),
        ("a.csv", "text,title\na,x\n\n,\nb,y\n,\n", [False, True, False]),
    ],
)
def test_decode_writes_one_line_per_record(run_cli, tmp_path, name, content, blank_lines):
    (tmp_path / name).write_text(content)
    _, stdout, _ = run_cli("decode", tmp_path / name, "--min-length", 1)
    assert [not line for line in stdout.splitlines()] == blank_lines


def test_decode_replaces_line_breaks_in_an_output(run_cli, tmp_path, monkeypatch):
    model = make_scripted_model({"<sos>": {"cat": 1}, None: {"<eos>": 1}})
    monkeypatch.setattr(WordTokenizer, "join", lambda *_: "one\ntwo\r\nthree")
    monkeypatch.setattr(ptrgen, "load", lambda *_: model)
    (tmp_path / "a.txt").write_text("a\nb\n")
    assert run_cli("decode", tmp_path / "a.txt")[1] == "one two three\n" * 2


def test_decode_keeps_earlier_chunks_and_names_the_failing_line(run_cli, headlines, tmp_path):
    rows = [TEXT] * 200 + ["a " * 1001]
    (tmp_path / "a.csv").write_text("text\n" + "\n".join(rows))
    message, stdout, stderr = run_cli("decode", tmp_path / "a.csv", "--output", tmp_path / "out")
    assert message.startswith("Error: Line 202: The text has 1,001 tokens") and not stdout
    outputs = (tmp_path / "out").read_text().splitlines()
    assert set(outputs) == set(headlines.decode([TEXT]))
    assert f"Stopped after writing {len(outputs)} of 201" in stderr


def test_decode_refuses_to_overwrite_its_input(run_cli, tmp_path):
    (path := tmp_path / "a.txt").write_text(TEXT)
    assert "would overwrite" in run_cli("decode", path, "--output", path)[0]
    assert path.read_text() == TEXT


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_decode_reports_full_disk(run_cli, tmp_path, monkeypatch):
    (path := tmp_path / "a.txt").write_text(TEXT)
    assert "No space left" in run_cli("decode", path, "--output", "/dev/full")[0]
    with Path("/dev/full").open("w") as full_device, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full_device)
        assert "No space left" in run_cli("decode", path)[0]


@pytest.mark.parametrize(
    "command",
    [
        ["decode"],
        ["evaluate"],
        ["inspect", "headlines", "--data"],
        ["compare", "headlines", "headlines", "--data"],
    ],
    ids=lambda command: command[0],
)
def test_table_flags_apply_to_every_command(run_cli, command):
    workbook = DATA_FIXTURES / "two-sheets.xlsx"
    assert "--sheet" in run_cli(*command, workbook)[0]
    flags = "--sheet", "test", "--encoding", "utf-8", "--target-list", "references"
    exit_code, _, stderr = run_cli(*command, workbook, *flags)
    assert (exit_code, "sheet test" in stderr) == (0, True)


def test_compare_prints_findings_and_saves_exports(run_cli, tmp_path):
    data = tmp_path / "a.csv"
    data.write_bytes(encode_csv([("source", "target"), *load_survey_pairs()[:30]]))
    command = "compare", "headlines", "headlines-no-pointer", "--data", data
    flags = ["--table", tmp_path / "a.tex", "--html", tmp_path / "a.html"]
    exit_code, stdout, _ = run_cli(*command, *flags, "--examples", tmp_path / "examples.csv")
    assert (exit_code, "it has no pointer" in " ".join(stdout.split())) == (0, True)
    assert "headlines-no-pointer &" in (tmp_path / "a.tex").read_text()
    assert 'id="finding-1"' in (tmp_path / "a.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "examples.csv")) == 30
    result = json.loads(run_cli(*command, "--json", "--max-length", 2)[1])
    assert [row["output_length"] for row in result["scores"]] == [2, 2]
    assert "must be .csv, .tex or .md" in run_cli(*command, "--table", "a.xlsx")[0]


def test_compare_on_one_text_shows_tokens(run_cli):
    arguments = "--text", TEXT, "--reference", "Chen flabbergasts"
    _, stdout, _ = run_cli("compare", "headlines", "headlines-no-pointer", *arguments)
    assert "looks at" in stdout and "miss" in stdout
