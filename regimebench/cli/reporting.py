"""The commands that rank, compare, reproduce and send in results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from regimebench.cli.options import (
    FAILED,
    RESULTS,
    InProcess,
    Results,
    Tasks,
    mark,
    read_settings,
)
from regimebench.harness.lasting_imports import importing

if TYPE_CHECKING:
    from regimebench.leaderboard.board import Leaderboard


def write_site(
    board: "Leaderboard", out: Path, private: bool = False, repository: str = ""
) -> None:
    from regimebench.harness.progress import showing_progress
    from regimebench.leaderboard.site import build_site

    with showing_progress("Building the site"):
        index = build_site(board, out, private, repository)
    typer.echo(f"Wrote leaderboard.parquet, tables/, figures/ and the site: {index.absolute()}")


def _own_results(given: Path | None) -> Path | None:
    return given or (RESULTS if RESULTS.is_dir() else None)


def leaderboard(
    results: Results = None,
    models: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="A name or a glob. Repeatable.")
    ] = None,
    tasks: Tasks = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also build the site, LaTeX and figures, here."),
    ] = None,
    submissions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also rank the files that submit wrote.")
    ] = None,
    private: Annotated[
        bool,
        typer.Option("--private", help="Draw private runs too. The site then holds their answers."),
    ] = False,
    split: Annotated[str, typer.Option(help="test, or dev to rank your dev runs.")] = "test",
    repository: Annotated[
        str, typer.Option(metavar="URL", help="Where the site should link to for the code.")
    ] = "",
) -> None:
    """Rank your runs beside the published baselines, and write leaderboard.parquet."""
    with importing():
        from regimebench.leaderboard.board import build_leaderboard
        from regimebench.leaderboard.render.terminal import render

    board = build_leaderboard(_own_results(results), models or (), tasks or (), submissions, split)
    console = Console()
    console.print(*render(board, console.width, everything=bool(tasks or models)), sep="\n")
    if out:
        write_site(board, out, private, repository)
    else:
        typer.echo(f"Wrote {board.write(results if results and results.is_dir() else RESULTS)}")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A name on the leaderboard.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    results: Results = None,
    split: Annotated[
        str | None, typer.Option(help="test or dev; by default test, if both models have it.")
    ] = None,
) -> None:
    """Say whether the differences between two models' scores are real."""
    with importing():
        from regimebench.harness.progress import plain
        from regimebench.leaderboard.comparison import compare
        from regimebench.leaderboard.render.cells import difference_text, interval_text

    table, console = compare(first, second, _own_results(results), split), Console(soft_wrap=True)
    dev = " on the dev split" * (table["split"].iloc[0] == "dev")
    console.print(plain(f"{first} minus {second}{dev}, with 95% intervals", "bold"))
    for row in list[Any](table.itertuples()):
        numbers = f"{row.first:.1f} - {row.second:.1f} = {difference_text(row.difference)}"
        margin = f" {interval_text(row.margin)}".rstrip()
        console.print(plain(f"{row.on}: {numbers}{margin}, {row.verdict}"))


def reproduce(
    paper: Annotated[
        str | None, typer.Argument(help="reservoir, einn or transformer; by default all three.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("reproduced"),
    seed: Annotated[int, typer.Option(help="As in run.")] = 0,
    quick: Annotated[
        bool, typer.Option("--quick", help="Small models and samples: a preview, not a result.")
    ] = False,
) -> None:
    """Redraw a paper's figures from fresh runs, and set its numbers beside ours."""
    from regimebench.harness.progress import showing_progress
    from regimebench.papers import report

    for name in report.chosen(paper):
        with showing_progress(f"Reproducing the {name} paper"):
            numbers = report.reproduce(name, out, seed, quick)
        Console().print(report.terminal_table(numbers))
        typer.echo(f"Wrote the figures and the report: {(out / name / 'index.html').absolute()}")


def submit(
    name: Annotated[str, typer.Argument(help="A name on your leaderboard.")],
    results: Annotated[Path, typer.Option(metavar="DIR", help="Where its runs are.")] = RESULTS,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A .parquet file, or a folder for it.")
    ] = Path("submissions"),
    model: Annotated[
        str | None, typer.Option(help="How to run it again; by default as you ran it.")
    ] = None,
    authors: Annotated[str, typer.Option(help="Shown on its page.")] = "",
    url: Annotated[str, typer.Option(help="Its code or its paper.")] = "",
    description: Annotated[str, typer.Option(help="A sentence or two on the method.")] = "",
) -> None:
    """Write one file with a model's results, to send in. The file is then verified."""
    with importing():
        from regimebench.harness.progress import plain
        from regimebench.leaderboard.submissions.entry import submit

    written = submit(
        name, results, out, model=model, authors=authors, url=url, description=description
    )
    typer.echo(
        f"Wrote {written.path}. Beside the numbers it holds this text; read it before you send it:"
    )
    for place, text in written.text:
        Console(soft_wrap=True).print(plain(f"  {place}: ", "bold") + plain(text))
    verify([written.path])


def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="What submit wrote.")],
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also run the model again. That executes its code.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="What to rerun, in place of what the file names.")
    ] = None,
    jobs: Annotated[int, typer.Option(help="Runs at a time.")] = 1,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Your own value for a hidden setting."),
    ] = None,
    in_process: InProcess = False,
) -> None:
    """Check a submission's schema, name, fingerprints, completeness, gates and points."""
    with importing():
        from regimebench.harness.progress import plain
        from regimebench.leaderboard.submissions.verification import verify

    verdicts = []
    for file in files:
        verdict = verify(
            file, rerun, model, jobs, settings=read_settings(settings), in_process=in_process
        )
        verdicts.append(verdict)
        lines = "".join(f"\n     {line}" for line in verdict.problems + verdict.notes)
        Console(soft_wrap=True).print(mark(bool(verdict.problems)) + plain(f"{file}{lines}"))
    if any(verdict.problems for verdict in verdicts):
        raise typer.Exit(FAILED)
