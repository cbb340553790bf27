"""Write what follows from the op table: the eager functions, their exports and a docs table.

Editors and type checkers need real definitions, so these are written out. A test checks that they
are current.
"""

import ast
import re
import runpy
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = runpy.run_path(str(ROOT / "erased/op_table.py"))
OPS = TABLE["OPS"].values()
KINDS = ("BOOL", "INTEGER", "HALF", "NATIVE_FLOAT", "COMPLEX")
INDENT, LINE_LENGTH = "    ", 100

HEADER = '''"""The element-wise ops. Written by tools/write_tables.py, from the op table."""

from typing import Any

from erased.dtypes import Array
from erased.ops.arithmetic import define_elementwise
from erased.ops.definition import Context
'''
FUNCTION = '''

def {name}({parameters}, *, out: Any = None, ctx: Context = None) -> Array:
    """{summary}"""
    return _{name}.call(({operands}), (), out, ctx)


_{name} = define_elementwise({name})
'''


def functions() -> str:
    """The source of erased/ops/elementwise.py."""
    return HEADER + "".join(
        FUNCTION.format(
            name=op.name,
            summary=op.summary,
            parameters=", ".join(f"{name}: Any" for name in op.operands.split()),
            operands=", ".join(op.operands.split()) + "," * (op.arity == 1),
        )
        for op in OPS
    )


def dtype_table() -> str:
    """Which op is defined for which dtypes, in Markdown."""
    rows = ["| Op | Result | bool | integer | half | float | complex |", "|---" * 7 + "|"]
    for op in OPS:
        marks = " | ".join("yes" if TABLE[kind][0] in op.dtypes else "" for kind in KINDS)
        summary = op.summary.replace("|", r"\|")
        rows.append(f"| `{op.name}({', '.join(op.operands.split())})` | {summary} | {marks} |")
    return "\n".join(rows) + "\n"


def exports(source: str) -> str:
    """erased/ops/__init__.py, importing every row, with all its imports in `__all__`."""
    rows = "".join(f"    {name},\n" for name in sorted(op.name for op in OPS))
    source = re.sub(r"(?<=ops.elementwise import \(\n)[^)]*", rows, source)
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)]
    names = sorted({alias.name for node in imports for alias in node.names} - {"shortcuts"})
    lines = textwrap.wrap(" ".join(f'"{name}",' for name in names), LINE_LENGTH - len(INDENT))
    listing = "".join(f"{INDENT}{line}\n" for line in lines)
    return re.sub(r"(?<=__all__ = \[\n)[^\]]*", listing, source)


def wanted() -> dict[Path, str]:
    """What each file should hold."""
    page = ROOT / "docs/numerics.md"
    text = re.sub(r"\| Op \| Result \|.*\n(\|.*\n)*", lambda _: dtype_table(), page.read_text())
    package = ROOT / "erased/ops/__init__.py"
    return {
        ROOT / "erased/ops/elementwise.py": functions(),
        package: exports(package.read_text()),
        page: text,
    }


if __name__ == "__main__":
    for path, text in wanted().items():
        path.write_text(text)
