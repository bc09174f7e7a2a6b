"""A table of the page as LaTeX, for a document that loads booktabs and longtable."""

from evenhand.report.blocks import Table
from evenhand.report.wording import printable

_WIDEST_CELL = 32  # characters; a wider column wraps
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After a row's closing \\, a bare [ or * would be read as its argument.
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "\N{NO-BREAK SPACE}": "~",
        "×": r"$\times$",
        "²": "$^2$",
    }
)


def escape(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def as_latex(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return " & ".join(map(escape, texts)) + r" \\"

    columns, rows = table.laid_out(table.frame.height)
    widths = [max((len(row[at].text) for row in rows), default=0) for at in range(len(columns))]
    alignment = "".join(
        "r" if column.numeric else "l" if width <= _WIDEST_CELL else "p{4cm}"
        for column, width in zip(columns, widths, strict=True)
    )
    caption = " ".join([f"{table.title}.", table.note]).strip()
    lines = [
        r"% Needs \usepackage{booktabs,longtable}",
        r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\begin{longtable}{" + alignment + "}",
        r"\caption{" + escape(caption) + r"} \\",
        r"\toprule",
        line([column.title for column in columns]),
        r"\midrule",
        r"\endhead",
        *(line([cell.text for cell in row]) for row in rows),
        r"\bottomrule",
        r"\end{longtable}\endgroup",
    ]
    return "\n".join(lines) + "\n"
