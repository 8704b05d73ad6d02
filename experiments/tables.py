"""Rows of text as a Markdown or a LaTeX table. The first row is the header, and cells are never markup."""

import re
from collections.abc import Sequence

Rows = Sequence[Sequence[str]]

_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"\\{word}{{}}" for character, word in _LATEX_WORDS.items()}
    | {"[": "{[}", "*": "{*}", "\n": " "}  # After a row's \\, the first two would be read as its options.
)


def markdown_table(rows: Rows) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"[\\|<`*\[&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split()))

    header, *body = (f"| {' | '.join(map(escape, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body, ""])


def latex_table(rows: Rows) -> str:
    """A `tabular` that needs the booktabs package."""
    header, *body = (" & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
