"""The examples in the manual and in examples/ run, and generated files are current."""

import doctest
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, run_examples

import erased as er

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
    and page.name != "pytorch.md"  # which is run in embed/
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_examples(page):
    run_examples(page)


REFERENCE = runpy.run_path(str(ROOT / "tools/reference.py"))


def test_the_reference_has_every_name_with_its_arguments_and_an_example_that_runs():
    text, runner = (
        "".join(REFERENCE["pages"]().values()),
        doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS),
    )
    names = [x for x in er.__all__ if x != "ops"] + [f"ops.{x}" for x in er.ops.__all__]
    assert [name for name in names if f"\n## {name}\n" not in text] == []
    assert "er.Layout(dtype, shape, strides=None" in text
    parser, imports = doctest.DocTestParser(), {"np": np, "er": er, "ops": er.ops}
    for name, _, doc in REFERENCE["docs"]():
        failed, attempted = runner.run(parser.get_doctest(doc, imports, name, None, 0))[:2]
        assert attempted and not failed, name


def test_the_manual_has_every_public_name():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert [
        name for name in er.__all__ + er.ops.__all__ if not re.search(rf"\b{name}\b", manual)
    ] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_no_cell_of_a_table_splits(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "tools/write_tables.py"))["wanted"]().items():
        assert path.read_text("utf-8") == text, "run tools/write_tables.py"


@pytest.mark.parametrize(
    ("script", "argument", "says"),
    [
        ("gpt2.py", "--random", "logits match"),
        ("statevector.py", "14", "erased"),
        ("spin_chain.py", "6", "exactly"),
        ("tebd.py", "6", "magnetisations match"),
        ("waves.py", "96", "###"),
    ],
)
def test_examples(script, argument, says):
    assert says in subprocess.check_output(
        [sys.executable, ROOT / "examples" / script, argument], text=True
    )
