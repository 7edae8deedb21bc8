"""The leaderboard's tables for a paper: LaTeX, Markdown, CSV and a methods paragraph."""

import csv
import io
import re
from pathlib import Path

from regimebench import __version__
from regimebench.harness.store import slug, unique_slug
from regimebench.leaderboard.board import Leaderboard
from regimebench.leaderboard.ranking import score_rows
from regimebench.leaderboard.sheets import FORMULA, LEGEND, Cell, Sheet, family_sheets, task_sheets
from regimebench.tasks.array_tables import write_file

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "–": "–",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "λ": r"$\lambda$",
    "μ": r"$\mu$",
}


def _latex_text(text: str) -> str:
    """Text as text. A character that pdfLaTeX has no glyph for becomes its code point."""
    escaped = "".join(
        _LATEX.get(c, c if re.match("[ -~À-ÏÑ-Ýß-ïñ-ý]", c) else f"U+{ord(c):04X}") for c in text
    )
    return re.sub("-(?=-)", "-{}", escaped).replace("–", "--")


def _latex_cell(cell: Cell, bold: bool, with_note: bool) -> str:
    power = re.fullmatch(r"(.+)e(-?\d+)", cell.text)
    text = (
        f"{power[1]}$\\times$10\\textsuperscript{{{int(power[2])}}}".replace("-", "$-$")
        if power
        else _latex_text(cell.text)
    )
    note = f"\\,{_latex_text(cell.note)}" if with_note and cell.note else ""
    return (f"\\textbf{{{text}}}" if bold else text) + note


def _headings(sheet: Sheet) -> list[str]:
    return [f"{name} ({case})" if case else name for name, case in sheet.columns]


def to_latex(sheet: Sheet) -> str:
    """A booktabs `tabular` for each case. Scores keep their intervals; errors lose their points."""
    return "\\par\\medskip\n".join(map(_tabular, sheet.by_case().values()))


def _tabular(sheet: Sheet) -> str:
    words = [[*re.split("[-_]", name), *filter(None, [case])] for name, case in sheet.columns]
    stacks = [
        r"\shortstack[r]{" + r"\\".join(rf"\strut {_latex_text(w)}" for w in ws) + "}"
        for ws in words
    ]
    lines = [
        rf"\begin{{tabular}}{{llr{'r' * len(stacks)}}}",
        r"\toprule",
        " & ".join([r"\#", "model", "$n$", *stacks]) + r" \\",
        r"\midrule",
    ]
    for row in sheet.rows:
        cells = [
            _latex_cell(cell, not row.reference and cell.text in sheet.best[k], sheet.higher[k])
            for k, cell in enumerate(row.cells)
        ]
        lines += [r"\midrule"] * (row.reference and len(sheet.rows) > 1)
        names = map(_latex_text, [row.rank, row.model + row.marks, str(row.seeds)])
        lines.append(" & ".join([*names, *cells]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$!#@:])", r"\\\1", " ".join(text.split()))


def to_markdown(sheet: Sheet) -> str:
    """A pipe table, with the best of each column in bold."""
    table = [[r"\#", "model", "n", *map(_markdown_text, _headings(sheet))]]
    table.append(["---", "---", *["--:"] * (1 + len(sheet.columns))])
    for row in sheet.rows:
        cells = [
            (f"**{cell.text}**" if cell.text in bold and not row.reference else cell.text)
            + f" {cell.note}".rstrip()
            for cell, bold in zip(row.cells, sheet.best, strict=True)
        ]
        table.append([row.rank, _markdown_text(row.model + row.marks), str(row.seeds), *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in table)


def to_csv(sheet: Sheet) -> str:
    """The unrounded numbers. Text that a spreadsheet would take for a formula gets a leading '."""

    def text(value: str) -> str:
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["rank", "model", "marks", "seeds", "margin", *map(text, _headings(sheet))])
    for row in sheet.rows:
        numbers = [row.margin, *(cell.value for cell in row.cells)]
        filled = ["" if number != number else float(number) for number in numbers]
        writer.writerow([row.rank.strip("–="), text(row.model), row.marks, row.seeds, *filled])
    return stream.getvalue()


def methods(board: Leaderboard) -> str:
    """A paragraph for a paper's methods section."""
    scores = score_rows(board.runs)
    versions = scores.drop_duplicates(["task", "task_fingerprint"]).sort_values("task")
    tasks = ", ".join(
        f"{run.task} (version {run.task_version}, data {run.task_fingerprint})"
        for run in versions.itertuples()
    )
    fewest, most = int(board.tasks["seeds"].min()), int(board.tasks["seeds"].max())
    seeds = f"{fewest} to {most} seeds (n)" if fewest < most else f"{most} seed{'s' * (most > 1)}"
    return (
        f"Models were scored with regimebench {__version__} on {tasks}, with {seeds}, "
        f"counting from 0. Each error earns {FORMULA}, between frozen anchors; a run's score is "
        "the weighted mean of its points, and a failed run scores 0. Intervals are 95% "
        "t-intervals from the variance over seeds plus a jackknife over blocks of test cases. "
        "Models share a rank until the best of them leads one by more than the paired interval."
    )


def file_stem(sheet: Sheet) -> str:
    return sheet.name if slug(sheet.name) == sheet.name else unique_slug(sheet.name)


def export(board: Leaderboard, folder: Path | str) -> Path:
    """Write each table as `.tex`, `.md` and `.csv` under `tables/`, with `methods.txt`."""
    tables = Path(folder) / "tables"
    for sheet in task_sheets(board) + family_sheets(board):
        for suffix, convert in ("tex", to_latex), ("md", to_markdown), ("csv", to_csv):
            write_file(tables / f"{file_stem(sheet)}.{suffix}", convert(sheet).encode())
    write_file(tables / "methods.txt", f"{methods(board)}\n\n{LEGEND}\n".encode())
    return tables
