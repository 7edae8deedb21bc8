"""The commands that run models or make data."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from regimebench.cli.options import (
    FAILED,
    MODEL_HELP,
    RESULTS,
    WAITING,
    Data,
    InProcess,
    Reuse,
    Settings,
    Store,
    Tasks,
    Timeout,
    mark,
    read_settings,
    read_space,
    setting_word,
)
from regimebench.cli.reporting import write_site
from regimebench.harness.lasting_imports import importing


def check(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    tasks: Tasks = None,
    settings: Settings = None,
    timeout: Timeout = 120,
    in_process: InProcess = False,
    results: Store = RESULTS,
) -> None:
    """Try a model on a little data: does it keep the contract, and is it repeatable?"""
    with importing():
        from regimebench.harness.check import check
        from regimebench.harness.progress import plain

    findings = check(model, read_settings(settings), tasks, timeout, in_process, results)
    for finding in findings:
        sign = mark(bool(finding.problem))
        detail = f"\n     {finding.problem}" if finding.problem else ""
        Console(soft_wrap=True).print(sign + plain(f"{finding.task}: {finding.check}{detail}"))
    if any(finding.problem for finding in findings):
        raise typer.Exit(FAILED)


def run(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help=MODEL_HELP)],
    tasks: Tasks = None,
    seeds: Annotated[int, typer.Option(help="How many seeds, counting from 0.")] = 1,
    settings: Settings = None,
    name: Annotated[str | None, typer.Option(help="The model's name on the board.")] = None,
    split: Annotated[str, typer.Option(help="test, or dev for tuning.")] = "test",
    results: Store = RESULTS,
    data: Data = None,
    jobs: Annotated[int, typer.Option(help="Runs at a time.")] = 1,
    threads: Annotated[int, typer.Option(help="Threads for each run.")] = 1,
    timeout: Timeout = None,
    force: Annotated[bool, typer.Option("--force", help="Reuse no run at all.")] = False,
    reuse: Reuse = False,
    in_process: InProcess = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long it may be without workers.")
    ] = 1800,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Then build the site, LaTeX and figures of these tasks."),
    ] = None,
) -> None:
    """Score models, by default on every task whose methods they have."""
    with importing():
        from regimebench.harness.batch import AnswersPending
        from regimebench.harness.runner import evaluate
        from regimebench.leaderboard.render.terminal import summary

    if out:
        from regimebench.results.outputs import BOARD_FILE, require_free

        require_free(out, ["index.html", BOARD_FILE])
    try:
        frame = evaluate(
            models,
            tasks or (),
            seeds,
            read_settings(settings),
            name=name,
            split=split,
            results=results,
            data=data,
            jobs=jobs,
            threads=threads,
            timeout=timeout,
            force=force,
            reuse=reuse,
            in_process=in_process,
            scheduler=scheduler,
            wait=wait,
        )
    except AnswersPending as pending:
        typer.echo(pending)
        raise typer.Exit(WAITING) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished runs are kept; the same command does the rest.", err=True)
        raise
    console = Console()
    console.print(*summary(frame, console.width), sep="\n")
    if out:
        from regimebench.leaderboard.board import build_leaderboard

        write_site(build_leaderboard(results, (), list(frame["task"].unique()), split=split), out)
    if frame["status"].isin(["error", "timeout"]).any():
        raise typer.Exit(FAILED)


def tune(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    space: Annotated[
        list[str],
        typer.Option("--try", metavar="KEY=A,B,C|KEY=LOW..HIGH", help="What to try. Repeatable."),
    ],
    tasks: Tasks = None,
    trials: Annotated[int, typer.Option(help="How many settings to try at most.")] = 20,
    settings: Settings = None,
    seeds: Annotated[int, typer.Option(help="Seeds for each trial.")] = 1,
    results: Store = RESULTS,
    data: Data = None,
    jobs: Annotated[int, typer.Option(help="Trials at a time.")] = 1,
    timeout: Timeout = None,
    reuse: Reuse = False,
) -> None:
    """Search for a model's best settings on the dev split, and print the command that runs them."""
    with importing():
        from regimebench.harness.progress import plain
        from regimebench.harness.tuning.tune import tune

    found = tune(
        model,
        tasks or (),
        read_space(space),
        trials,
        settings=read_settings(settings),
        seeds=seeds,
        results=results,
        data=data,
        jobs=jobs,
        timeout=timeout,
        reuse=reuse,
    )
    table = Table("trial", "dev score", "failed runs", box=None, pad_edge=False)
    table.add_column("model", overflow="fold")
    for row in found.itertuples():
        table.add_row(*map(plain, (row.trial, f"{row.score:.1f}", row.failed or "", row.model)))
    Console().print(table)
    best = found.iloc[0]
    if not best["score"] > 0:
        typer.echo("No trial earned any points, so there is no best one.")
        raise typer.Exit(FAILED)
    options: list[tuple[str, object]] = [("--tasks", task) for task in tasks or ()]
    options += [("--set", setting_word(*item)) for item in best["settings"].items()]
    options += [("--results", results)] * (results != RESULTS)
    options += [("--data", data)] * bool(data)
    words = ["regimebench", "run", model, *(str(word) for pair in options for word in pair)]
    typer.echo(f"To score the best on the test split:\n{shlex.join([*words, '--seeds', '5'])}")


def export(
    task: Annotated[str, typer.Argument(help="A task, given as to --tasks.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")],
    format: Annotated[str, typer.Option(help="parquet, csv or npz.")] = "parquet",
    seed: Annotated[int, typer.Option(help="As in run.")] = 0,
    split: Annotated[str, typer.Option(help="test, or dev for tuning.")] = "test",
    data: Data = None,
    results: Store = RESULTS,
) -> None:
    """Write what a model learns from on a task, for other tools."""
    with importing():
        from regimebench.harness.exporting import export

    files = export(task, out, format, seed=seed, split=split, data=data, results=results)
    more = f" and {len(files) - 2} more" if len(files) > 2 else ""
    typer.echo(f"Wrote {', '.join(map(str, files[:2]))}{more}")


def generate(
    task: Annotated[str, typer.Argument(help="A task's name.")],
    data_seed: Annotated[int, typer.Option(help="0 is the public data's; keep yours secret.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Pass this folder to run --data.")],
    settings: Settings = None,
    device: Annotated[str, typer.Option(help="cpu, or cuda for the Holstein tasks.")] = "cpu",
) -> None:
    """Make fresh data and anchors for a task, for a private evaluation."""
    from regimebench import tasks
    from regimebench.harness.progress import showing_progress

    with showing_progress(f"Generating {task}"):
        generated = tasks.generate(task, data_seed, out, read_settings(settings), device)
    typer.echo(f"Wrote {generated.path} (fingerprint {generated.fingerprint})")
