"""Write what follows from the ops' definitions: their type stubs, and a table of the docs.

Editors and type checkers need the signatures written out. A test checks that they are current.
"""

import inspect
import re
import textwrap
from pathlib import Path

from erased import op_table, ops

ROOT = Path(__file__).parents[1]
KINDS = (op_table.BOOL, op_table.INTEGER, op_table.HALF, op_table.NATIVE_FLOAT, op_table.COMPLEX)
INDENT, LINE_LENGTH = "    ", 100
HEADER = """# Written by tools/write_tables.py.
# fmt: off
from collections.abc import Sequence
from typing import Any

from erased.checks import Axes
from erased.dtypes import Array
from erased.ops.definition import Context
from erased.ops.definition import call as call

"""
SHORT_NAMES = {
    r"(collections\.abc|typing)\.": "",
    r"int \| Sequence\[int\]": "Axes",
    r"erased\.ExecContext \| None": "Context",
    r"-> tuple.*": "-> tuple[Array, Array]",
    r"-> (?!tuple).*": "-> Array",
    "'": '"',
}


def stub(name: str) -> str:
    """One op's signature and docstring."""
    function = getattr(ops, name)
    signature = str(inspect.signature(function))
    for long, short in SHORT_NAMES.items():
        signature = re.sub(long, short, signature)
    unbroken = re.sub(r"(?<!,) ", "~", f"def {name}{signature}:")  # so lines end only at commas
    head = textwrap.fill(
        unbroken, LINE_LENGTH, subsequent_indent=2 * INDENT, break_on_hyphens=False
    ).replace("~", " ")
    doc = " ".join(f'"""{function.__doc__.partition(">>>")[0].strip()}"""'.split())
    body = textwrap.fill(doc, LINE_LENGTH, initial_indent=INDENT, subsequent_indent=INDENT)
    return f"{head}\n{body}\n"


def dtype_table() -> str:
    """Which op is defined for which dtypes, in Markdown."""
    rows = ["| Op | Result | bool | integer | half | float | complex |", "|---" * 7 + "|"]
    for op in op_table.OPS.values():
        marks = " | ".join("yes" if kind[0] in op.dtypes else "" for kind in KINDS)
        summary = op.summary.replace("|", r"\|")
        rows.append(f"| `{op.name}({', '.join(op.operands.split())})` | {summary} | {marks} |")
    return "\n".join(rows) + "\n"


def wanted() -> dict[Path, str]:
    """What each file should hold."""
    page = ROOT / "docs/numerics.md"
    text = re.sub(
        r"\| Op \| Result \|.*\n(\|.*\n)*", lambda _: dtype_table(), page.read_text("utf-8")
    )
    stubs = HEADER + "".join(stub(name) for name in ops.__all__ if name != "call")
    return {ROOT / "erased/ops/__init__.pyi": stubs, page: text}


if __name__ == "__main__":
    for path, text in wanted().items():
        path.write_text(text, "utf-8")
