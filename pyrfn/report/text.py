"""Tables of text cells for a terminal, Markdown and LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Iterable, Sequence

Cells = Sequence[Sequence[str]]

# An underscore inside a word and a bracket that opens no link are already text.
MARKDOWN_SPECIALS = re.compile(r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|#$")
LATEX_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after \\, a bracket or a star would be read as its argument
        "*": "{*}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "λ": r"$\lambda$",
        "ε": r"$\varepsilon$",
        "†": r"\dag{}",
        "–": "--",
    }
)


def markdown_text(text: str) -> str:
    return MARKDOWN_SPECIALS.sub(r"\\\g<0>", _one_line(text))


def markdown_code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}sh\n{text}\n{fence}"


def latex_text(text: str) -> str:
    return _one_line(text).translate(LATEX_ESCAPES)


def plain_table(cells: Cells, text_columns: int) -> str:
    rows = _aligned([[_one_line(cell) for cell in row] for row in cells], text_columns)
    return "\n".join("  ".join(row).rstrip() for row in rows)


def markdown_table(cells: Cells, text_columns: int) -> str:
    escaped = [[markdown_text(cell) for cell in row] for row in cells]
    header, *body = _aligned(escaped, text_columns, least=2)  # a rule is at least "-:"
    rule = ["-" * (len(c) - 1) + ("-" if n < text_columns else ":") for n, c in enumerate(header)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def latex_table(cells: Cells, text_columns: int, bold: Iterable[tuple[int, int]] = ()) -> str:
    escaped = [[latex_text(cell) for cell in row] for row in cells]
    for line, column in bold:
        escaped[line][column] = rf"\textbf{{{escaped[line][column]}}}"
    rows = _aligned(escaped, text_columns)
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    columns = "l" * text_columns + "r" * (len(cells[0]) - text_columns)
    start, rule = rf"\begin{{tabular}}{{{columns}}}", r"\hline"
    return "\n".join([start, rule, header, rule, *body, rule, r"\end{tabular}"])


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading the cell as a formula."""
    line = _one_line(text)
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def _one_line(text: str) -> str:
    return "".join(mark if mark.isprintable() else " " for mark in text).strip()


def _aligned(cells: Cells, text_columns: int, least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(len, column)) for column in zip(*cells, strict=True)]
    return [
        [c.ljust(widths[n]) if n < text_columns else c.rjust(widths[n]) for n, c in enumerate(row)]
        for row in cells
    ]
