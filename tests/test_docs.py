"""The examples in the manual and in examples/ run, and generated files are current."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import erased as er

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert "assert" in code
    exec(compile(code, page.name, "exec"), {"__name__": "manual"})


def test_the_manual_has_every_public_name():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [
        name for name in er.__all__ + er.ops.__all__ if not re.search(rf"\b{name}\b", manual)
    ] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_no_cell_of_a_table_splits(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "tools/write_tables.py"))["wanted"]().items():
        assert path.read_text() == text, "run tools/write_tables.py"


@pytest.mark.parametrize(
    ("script", "argument", "says"),
    [
        ("gpt2.py", "--random", "logits match"),
        ("statevector.py", "14", "erased"),
        ("spin_chain.py", "6", "exactly"),
        ("waves.py", "96", "###"),
    ],
)
def test_examples(script, argument, says):
    assert says in subprocess.check_output(
        [sys.executable, ROOT / "examples" / script, argument], text=True
    )
