import codecs
import io
import re
import shutil
import subprocess
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from regimebench import (
    UsageError,
    build_leaderboard,
    compare,
    evaluate,
    generate,
    load_results,
    published_results,
)
from regimebench.leaderboard.board import ORIGIN, Leaderboard
from regimebench.leaderboard.exports import export
from regimebench.leaderboard.render.sheets import task_sheets
from regimebench.leaderboard.render.terminal import render
from regimebench.tasks import TASKS

NAME = "[red]=1+1 <b> ../x"


class Broken:
    def find_thresholds(self, system, rng):
        raise ValueError("\x1b[2J[bold]no luck")


def text(board):
    console = Console(file=io.StringIO(), width=200)
    console.print(*render(board, 200, everything=False))
    return console.file.getvalue()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    here = partial(evaluate, "continuation", results=folder, in_process=True, quiet=True)
    here("equilibrium-paper", 2, name=NAME)
    # A last seed that fails, as a time-out does.
    for name, seeds in ("flaky", 1), ("crashed", 4):
        here("equilibrium-paper", seeds, name=name)
        here("equilibrium-paper", seeds + 1, name=name, in_process=False, timeout=0.01, reuse=True)
    here("equilibrium-paper", name="tuning", split="dev")
    generate("equilibrium-paper", 9, folder / "data")
    here(name="flaky", data=folder / "data")
    evaluate(Broken, "equilibrium-paper", results=folder, quiet=True)
    return folder


def test_a_failed_seed_counts_as_zero_and_private_and_dev_runs_stay_apart(results):
    board = build_leaderboard(results, tasks="equilibrium-paper")
    public, private = (
        board.tasks[board.tasks["current"] == flag].set_index("model") for flag in (True, False)
    )
    assert public.loc[[NAME, "flaky", "Broken"], "score"].tolist() == [100, 50, 0]
    assert public.loc[NAME, "rank"] == public.loc["continuation", "rank"] == 1
    assert public.loc[NAME, "margin"] == 0
    assert pd.isna(public.loc["Broken", "margin"])
    assert pd.isna(public.loc["truth", "rank"])
    assert private["score"].to_dict() == {"flaky": 100}
    assert "tuning" not in set(board.runs["model"])


def test_a_model_without_all_of_a_familys_tasks_is_listed_with_its_gaps(results):
    families = build_leaderboard(results).families.set_index(["family", "model"]).loc["equilibrium"]
    assert families.loc[NAME, "missing"] == "equilibrium-catalogue"
    assert families.loc[NAME, ["score", "rank"]].isna().all()
    assert families.loc["continuation", ["score", "rank"]].tolist() == [100, 1]


def test_the_terminal_shows_names_and_reasons_as_plain_text(results):
    shown = text(build_leaderboard(results))
    assert f"> {NAME}" in shown
    assert "[2J[bold]no luck" in shown
    assert "\x1b" not in shown
    assert "time limit" in shown
    assert "on other data" in shown
    assert "holstein" not in shown
    flaky = next(line for line in shown.splitlines() if "flaky" in line and "50.0" in line)
    assert flaky.split()[-2:] == ["–", "(50)"]


@pytest.mark.parametrize("width", [50, 80, 120])
def test_no_number_is_folded_or_cut_however_narrow_the_terminal(width):
    board, console = build_leaderboard(None), Console(file=io.StringIO(), width=width)
    console.print(*render(board, width, everything=True))
    expected = Counter(
        cell.text for sheet in task_sheets(board) for row in sheet.rows for cell in row.cells
    )
    assert expected <= Counter(console.file.getvalue().split())


def test_the_parquet_file_holds_every_score_and_all_that_it_comes_from(results, tmp_path):
    frame = pd.read_parquet(build_leaderboard(results).write(tmp_path))
    assert list(frame)[: len(load_results(results).columns)] == list(load_results(results))
    share = np.log(frame["worst"] / frame["value"]) / np.log(frame["worst"] / frame["best"])
    frame["earned"] = (100 * share.clip(0, 1) * frame["gate_passed"] * frame["weight"]).fillna(0)
    declined = frame["status"] == "not_applicable"
    assert set(frame["task_score"][declined].isna()) == {True}
    for _, rows in frame[~declined].groupby(["model", "task", "task_fingerprint"]):
        assert rows["task_score"].iloc[0] == pytest.approx(
            rows["earned"].sum() / rows["seed"].nunique()
        )
    for _, rows in frame.dropna(subset="family_score").groupby(["model", "family"]):
        assert rows["family_score"].iloc[0] == pytest.approx(
            rows.groupby("task")["task_score"].first().mean()
        )


def test_compare_says_in_words_whether_a_difference_is_real(results):
    def verdict(first, second):
        return compare(first, second, results).set_index("on").loc["equilibrium-paper", "verdict"]

    assert verdict(NAME, "Broken").startswith("undecided with one seed")
    assert verdict("flaky", NAME).endswith("flaky failed in 1 of 2 runs, which score 0")
    assert verdict("einn", NAME) == "no real difference"
    table = compare("transformer", "reservoir", None).set_index("on")
    assert table.loc["logistic-clean", "verdict"] == "reservoir is better"
    assert "family logistic" in table.index
    with pytest.raises(UsageError, match="task in common"):
        compare("lstm", "einn", None)


def test_the_exports_print_the_parquet_files_numbers_and_keep_text_as_text(results, tmp_path):
    board = build_leaderboard(results)
    tables, frame = export(board, tmp_path), pd.read_parquet(board.write(tmp_path))
    rows = frame.query("task == 'holstein-quench' and model == 'polynomial'").set_index("metric")
    score, margin, crps = (
        rows["task_score"].iloc[0],
        rows["task_margin"].iloc[0],
        rows.loc["crps", "value"].mean(),
    )
    numbers = pd.read_csv(tables / "holstein-quench.csv").set_index("model").loc["polynomial"]
    assert numbers[["score", "margin", "crps", "crps points"]].tolist() == pytest.approx(
        [score, margin, crps, rows.loc["crps", "points"].mean()]
    )
    for suffix, name in ("md", "| polynomial |"), ("tex", "& polynomial &"):
        lines = (tables / f"holstein-quench.{suffix}").read_text().splitlines()
        line = "".join(x for x in lines if name in x)
        assert all(text in line for text in (f"{score:.1f}", f"{margin:.1f}", f"{crps:.3f}"))
    assert r"\[red\]=1+1 \<b\> ../x" in (tables / "equilibrium-paper.md").read_text()
    assert TASKS["logistic-clean"].fingerprint in (tables / "methods.txt").read_text()


def renamed(names):
    """The published polynomial's runs under each of these names."""
    runs = published_results().query("model == 'polynomial' and task == 'holstein-quench'")
    return Leaderboard(pd.concat([runs.assign(model=name, **ORIGIN) for name in names]))


def test_a_name_is_no_formula_in_a_spreadsheet_and_equal_entries_tie(tmp_path):
    board = renamed(["=1+1", *(f"copy {k}" for k in range(199))])
    table = pd.read_csv(export(board, tmp_path) / "holstein-quench.csv")
    assert (table["model"][0], len(table), set(table["rank"])) == ("'=1+1", 200, {1})


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_every_latex_table_compiles_and_fits_its_page_whatever_the_names(results, tmp_path):
    export(build_leaderboard(results), tmp_path / "all")
    odd = [
        "a_b & 5% #$",
        r"\input{x}~^",
        "[red] <script> λ é 模型",
        "W" * 60,
        "net[" + "m=1," * 9,
    ]
    export(renamed(odd), tmp_path / "odd")
    for option, compact in ("onecolumn", False), ("twocolumn", True):
        tables = [p for p in tmp_path.rglob("tables/*.tex") if ("compact" in p.name) == compact]
        inputs = "".join(rf"\input{{{p.relative_to(tmp_path)}}}\clearpage " for p in tables)
        preamble = rf"\documentclass[{option}]{{article}}\usepackage{{booktabs}}"
        (tmp_path / "paper.tex").write_text(
            rf"{preamble}\begin{{document}}{inputs}\end{{document}}"
        )
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"]
        subprocess.run(command, cwd=tmp_path, check=True)
        log = (tmp_path / "paper.log").read_text(errors="replace")
        assert re.findall(r"Overfull \\[hv]box.*", log) == []
        assert f"({len(tables)} pages" in log.replace("\n", "")


def test_a_tables_bibtex_cites_the_suite_and_the_baselines_in_it(tmp_path):
    tables = export(build_leaderboard(None, ["lstm", "persistence"], "logistic"), tmp_path)
    for name in "logistic-clean", "family-logistic":
        keys = re.findall(r"@\w+\{(\w+),", (tables / f"{name}.bib").read_text())
        assert keys == ["regimebench", "sisodia2026", "hochreiter1997"]


def test_filters_take_names_with_brackets_and_refuse_unknown_ones(results):
    assert set(build_leaderboard(results, models=[NAME, "ei*"]).runs["model"]) == {
        NAME,
        "einn",
        "einn[recipe=paper]",
    }
    with pytest.raises(UsageError, match="Did you mean 'flaky'"):
        build_leaderboard(results, models="flakey")


def test_ranks_follow_the_scores_and_closeness_is_what_compare_says():
    board = build_leaderboard(None)
    for _, rows in board.tasks.query("not reference").groupby("task"):
        printed = rows["score"].round(1)
        assert rows["rank"].tolist() == [1 + (printed > score).sum() for score in printed]
    close = board.tasks.set_index(["task", "model"])["indistinguishable_from"]
    for other in "transformer", "autoregression":
        for row in compare("lstm", other, None).itertuples():
            assert row.on not in TASKS or (other in close[row.on, "lstm"]) == (not row.real)


def test_a_failed_or_lone_seed_is_marked_everywhere_and_never_helps(results, tmp_path):
    board = build_leaderboard(results, tasks="equilibrium-paper")
    standings = board.tasks[board.tasks["current"]].set_index("model")
    crashed = standings.loc["crashed"]
    assert (crashed["score"], crashed["margin"] > 20) == (80, True)
    assert crashed["rank"] == 1 + (standings.drop("truth")["score"] > 80).sum() > 1
    assert not any("crashed" in names for names in standings["indistinguishable_from"])

    tables = export(board, tmp_path)
    latex, markdown = (
        (tables / f"equilibrium-paper.{suffix}").read_text() for suffix in ("tex", "md")
    )
    for shown in text(board), latex, markdown.replace("\\", ""):
        assert all(part in shown for part in ("crashed!", "Broken!?", "! has failed runs"))
    rows = pd.read_csv(tables / "equilibrium-paper.csv").set_index("model")
    assert rows.loc["crashed", ["marks", "failed"]].tolist() == ["!", 1]
    frame = pd.read_parquet(board.write(tmp_path))
    assert set(frame.query("model == 'crashed'")["task_failed"]) == {1}


def test_an_interval_that_was_not_measured_is_not_printed(tmp_path):
    evaluate(Broken, "equilibrium-paper", 2, results=tmp_path, quiet=True)
    board = build_leaderboard(tmp_path)
    margins = board.tasks.set_index(["model", "task"])["margin"]
    assert (
        margins[[("Broken", "equilibrium-paper"), ("persistence", "logistic-clean")]].isna().all()
    )
    cells = [cell for sheet in task_sheets(board) for row in sheet.rows for cell in row.cells]
    assert "±0.0" not in {cell.note for cell in cells}
    assert compare("Broken", "einn", tmp_path)["margin"].isna().all()


def test_each_message_is_shown_for_its_own_seed():
    board = build_leaderboard(None)
    shown = {
        (row.model, sheet.name, int(seed), message)
        for sheet in task_sheets(board)
        for row in sheet.rows
        for seeds, _, message in (reason.partition(": ") for reason in row.reasons)
        for seed in re.findall(r"\d+", seeds)
    }
    told = board.runs.query("metric == 'score' and message != '' and status != 'not_applicable'")
    assert shown == set(told[["model", "task", "seed", "message"]].itertuples(False, None))


@pytest.mark.parametrize("options", [{"timeout": 0.01}, {"seeds": 6, "in_process": True}])
def test_a_local_run_of_a_baseline_never_changes_its_published_row(options, tmp_path):
    evaluate("persistence", "holstein-quench", results=tmp_path, quiet=True, **options)
    ours, published = (
        build_leaderboard(folder, "persistence*", "holstein-quench").tasks.set_index("model")
        for folder in (tmp_path, None)
    )
    columns = ["score", "margin", "seeds", "failed"]
    assert ours.loc["persistence", columns].equals(published.loc["persistence", columns])
    assert ours.loc["persistence (local)", "seeds"] == options.get("seeds", 1)


def test_excel_can_read_the_csv_and_latex_the_methods(tmp_path):
    tables = export(renamed(["模型 é"]), tmp_path)
    assert (tables / "holstein-quench.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert re.fullmatch(r"[A-Za-z0-9 ,.;'()/\n-]+", (tables / "methods.txt").read_text())


def test_no_file_of_the_users_is_overwritten_nor_one_that_they_edited(tmp_path):
    board = renamed(["mine"])
    table = export(board, tmp_path) / "holstein-quench.tex"
    export(renamed(["another"]), tmp_path)
    for file, write in (table, export), (tmp_path / "leaderboard.parquet", Leaderboard.write):
        file.write_text("my own")
        with pytest.raises(UsageError, match=f"overwrite .*{file.name}"):
            write(board, tmp_path)
        assert file.read_text() == "my own"
    assert "another" in table.with_suffix(".md").read_text()
