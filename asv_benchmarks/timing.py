"""What the comparisons share."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"


def row(*cells):
    return f"| {' | '.join(cells)} |"


def table(*headings):
    return [row(*headings), "|---|" + "--:|" * (len(headings) - 1)]


def replace_table(rows):
    """Puts the rows in the place of the page's table that has the same first heading."""
    heading = re.escape(rows[0].split(" | ")[0])
    table = "\n".join(rows) + "\n"
    text, count = re.subn(rf"(?m)^{heading} \|.*\n(\|.*\n)*", table, PAGE.read_text("utf-8"))
    assert count == 1, rows[0]
    PAGE.write_text(text, "utf-8")
