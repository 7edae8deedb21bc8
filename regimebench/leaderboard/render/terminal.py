"""The leaderboard as tables in a terminal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table

from regimebench.harness.progress import plain
from regimebench.leaderboard.board import ORIGIN, Leaderboard
from regimebench.leaderboard.render.legend import FORMULA, LEGEND
from regimebench.leaderboard.render.sheets import family_sheets, task_sheets
from regimebench.leaderboard.render.table import Sheet


def _heading(name: str, letters: int) -> str:
    words = re.split("[-_]", name)
    return "\n".join(word if len(word) <= letters else f"{word[: letters - 1]}." for word in words)


def _columns(sheet: Sheet, gap: str, letters: int) -> list[list[str]]:
    """The heading and the cells of each numeric column."""
    columns = [["n", *(str(row.seeds) for row in sheet.rows)]]
    several = len({case for _, case in sheet.columns[1:]}) > 1
    for k, (name, case) in enumerate(sheet.columns):
        cells = [f"{row.cells[k].text}{gap}{row.cells[k].note}".strip() for row in sheet.rows]
        heading = _heading(name, letters) + f"\n{case}" * bool(case and several)
        columns.append([plain(heading).plain, *cells])
    return columns + [["≈", *(row.close_ranks for row in sheet.rows)]] * sheet.has_close


def _side_by_side(cells: Sequence[str], widths: list[int], at_bottom: bool = False) -> str:
    """Cells of one line or several, each set to the right of its width."""
    order = -1 if at_bottom else 1
    lines = zip_longest(*(cell.split("\n")[::order] for cell in cells), fillvalue="")
    return "\n".join(
        "  ".join(" " * (width - cell_len(text)) + text for text, width in zip(line, widths))  # noqa: B905
        for line in list(lines)[::order]
    )


def _tables(sheet: Sheet, width: int) -> Iterator[Table]:
    """A sheet in the roomiest layout that fits. Names may fold, but a number never does."""
    names = [("" if row.published else "> ") + row.model + row.marks for row in sheet.rows]
    longest, rank_width = max(map(len, [*names, "model"])), max(len(r.rank) for r in sheet.rows) + 1
    for gap, letters in (" ", 20), ("\n", 20), ("\n", 7):
        columns = _columns(sheet, gap, letters)
        widths = [max(map(cell_len, "\n".join(column).splitlines())) for column in columns]
        room = width - rank_width - 2 - sum(widths) - 2 * len(widths)
        if room >= min(longest, 32):
            break
    if room < min(longest, 14) and len(sheet.columns) > 2:
        first, second = np.array_split(range(1, len(sheet.columns)), 2)
        bare = replace(sheet, rows=sheet.without_close)
        yield from _tables(bare.subset(first.tolist()), width)
        yield from _tables(sheet.subset(second.tolist()), width)
        return
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    table.add_column("#", no_wrap=True)
    table.add_column("model", overflow="fold", max_width=max(room, 5))
    # As one column, since Rich takes long over each cell.
    heading, *lines = zip(*columns, strict=True)
    numbers = _side_by_side(heading, widths, at_bottom=True)
    table.add_column(plain(numbers), no_wrap=True, width=sum(widths) + 2 * len(widths) - 2)
    for row, name, cells in zip(sheet.rows, names, lines, strict=True):
        style = "dim" if row.reference else "" if row.published else "bold"
        table.add_row(*map(plain, [row.rank, name, _side_by_side(cells, widths)]), style=style)
    yield table


def _by_case(sheet: Sheet, width: int) -> Iterator[RenderableType]:
    for case, part in sheet.by_case().items():
        yield plain(f"\n{sheet.title}" + (f", with the metrics at {case}" if case else ""), "bold")
        yield from _tables(part, width)


def _sheets(board: Leaderboard, everything: bool) -> Iterator[Sheet]:
    """Those with runs of the user's, declined ones too; or else all."""
    own = board.runs[~board.runs["published"]]
    fingerprints = set(own["task_fingerprint"].unique())
    for sheet in task_sheets(board):
        if everything or sheet.column[1] in fingerprints:
            yield sheet
    for sheet in family_sheets(board):
        # A family of one task would only repeat that task's scores.
        if len(sheet.columns) > 2 and (everything or not all(r.published for r in sheet.rows)):
            yield sheet


def render(board: Leaderboard, width: int, everything: bool) -> Iterator[RenderableType]:
    """Each task's table and then each family's. Unless `everything`, only those with own runs.

    An earlier version of a task comes last, and only if it has runs of the user's or nothing
    else is there.
    """
    older = list(_sheets(board.older, board.scores.empty)) if board.older else []
    everything = everything or (bool(board.runs["published"].all()) and not older)
    for sheet in [*_sheets(board, everything), *older]:
        own = [row for row in sheet.rows if not row.published]
        yield from _by_case(sheet, width)
        yield from [plain(" ".join(sheet.remarks), "dim")] * bool(sheet.remarks)
        yield from (plain(f"{row.model}, {r}", "yellow") for row in own for r in row.reasons)
        yield from (
            plain(f"{r.model} has no rank: {r.left_out}.", "dim") for r in own if r.left_out
        )
    yield plain(f"\n{LEGEND} > marks your runs.\n{FORMULA}", "dim")
    if board.superseded:
        names = ", ".join(board.superseded)
        yield plain(f"Left out: runs of earlier versions of {names}.", "dim")


def summary(runs: pd.DataFrame, width: int) -> Iterator[RenderableType]:
    """The tables of some runs on their own. Where the board has published rivals, with no ranks."""
    board = Leaderboard(runs.assign(**ORIGIN | {"published": True}))
    on_board = set(runs.loc[runs["public"] & (runs["split"] == "test"), "task"])
    for sheet in task_sheets(board):
        if sheet.column[0] in on_board or len(sheet.rows) == 1:
            sheet = replace(sheet, rows=[replace(row, rank="", close=[]) for row in sheet.rows])
        yield from _by_case(sheet, width)
        if notes := sheet.notes:
            yield plain(" ".join(notes), "dim")
