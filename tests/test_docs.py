import re
import shlex

import pytest
import typer

from ptrgen.cli import app
from ptrgen.core.paths import APP_ROOT
from tests.support import load_hub_model

PAGES = [APP_ROOT / "README.md", APP_ROOT / "CONTRIBUTING.md", *sorted(APP_ROOT.glob("docs/*.md"))]
SNIPPETS = [
    code
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
]


@pytest.mark.parametrize(
    "code",
    [pytest.param(code, marks=[pytest.mark.slow] if "hf:" in code else []) for code in SNIPPETS],
    ids=range(len(SNIPPETS)),
)
def test_python_snippet_runs(code, tmp_path, monkeypatch):
    for name in re.findall(r'"hf:(.*?)"', code):
        load_hub_model(name)
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                heading.lower().replace(" ", "-").replace("'", "") for heading in headings
            ]


def test_equation_table_references_existing_definitions():
    page = (APP_ROOT / "docs" / "mathematics.md").read_text("utf-8")
    references = re.findall(r"`([\w/]+\.py)`: ([`\w, ]+)", page)
    _, _, *rows = re.search(r"^\| Equation \|.*?(?=\n\n)", page, re.M | re.S)[0].splitlines()
    assert rows and len(references) == len(rows)  # one code reference per row
    for file, names in references:
        source = (APP_ROOT / "ptrgen" / file).read_text("utf-8")
        assert all(
            re.search(rf"(def|class) {name}\b", source) for name in re.findall(r"\w+", names)
        )


def test_documented_commands_parse():
    blocks = (re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES)
    lines = [line for page_blocks in blocks for block in page_blocks for line in block.splitlines()]
    commands = [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]
    group = typer.main.get_command(app)
    invocations = [command[1:] for command in commands if command[:1] == ["ptrgen"] and command[1:]]
    assert {name for name, *_ in invocations} == set(group.commands)
    for name, *arguments in invocations:
        group.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_developer_pages_name_existing_files(page):
    text = (APP_ROOT / page).read_text("utf-8")
    references = re.findall(r"`([a-z_]+/[a-z_/]+\.(?:py|ts))`(?:: `(\w+)`)?", text)
    assert references
    for file, name in references:
        path = APP_ROOT / file if file.startswith("frontend/") else APP_ROOT / "ptrgen" / file
        assert name in path.read_text("utf-8")
