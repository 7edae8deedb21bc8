"""`tune`: score settings on the dev split, and say which were best."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from regimebench.contract import UsageError, require_count
from regimebench.contract.support import NOT_APPLICABLE
from regimebench.harness import planning
from regimebench.harness.execution.isolation import Isolation
from regimebench.harness.models.entries import Entry, settings_text
from regimebench.harness.models.sources import source_of
from regimebench.harness.progress import Display
from regimebench.harness.reuse import surroundings
from regimebench.harness.reuse.journal import Journal
from regimebench.harness.reuse.ledger import Reuse
from regimebench.harness.runner import Model, run_plans
from regimebench.harness.task_choice import TaskChoice, choose_tasks, listed
from regimebench.harness.tuning.space import Trial, checked, search
from regimebench.results.names import digest
from regimebench.results.tuning_record import record_trial


def tune(
    model: Model,
    tasks: TaskChoice | Sequence[TaskChoice],
    space: Mapping[str, Any],
    trials: int = 20,
    *,
    settings: Mapping[str, Any] | None = None,
    seeds: int = 1,
    results: Path | str = "results",
    data: Path | str | None = None,
    jobs: int = 1,
    timeout: float | None = None,
    reuse: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Search for a model's best settings. Only the dev split is ever scored.

    The same call finishes an interrupted search. Other arguments are as in `evaluate`.

    Args:
        space: For each setting a list of choices, or a range `(low, high)`.
        trials: How many settings to try at most. If they are enough, every combination is tried.
        settings: Those that all trials share.
        jobs: Trials at a time.

    Returns:
        A row for each trial, the best first: its `model` name, its mean dev `score` with 0 for a
        failed run, how many runs `failed`, and its `settings` as a dictionary.
    """
    for option, count in ("trials", trials), ("seeds", seeds), ("jobs", jobs):
        require_count(option, count)
    fixed, folder = dict(settings or {}), Path(results).absolute()
    if both := sorted(fixed.keys() & space.keys()):
        raise UsageError(f"{both[0]} is both set and to be tried. Choose one.")
    suggestions, source = search(checked(space), trials, jobs), source_of(model)
    batch, isolation = next(suggestions), Isolation(timeout=timeout)
    planning.require_tasks([Entry(source, fixed)], listed(tasks))
    chosen = choose_tasks(listed(tasks), data)

    def planned(trial: Trial) -> planning.Plan:
        entry = Entry(source, fixed | trial)
        return planning.plan(entry, planning.describe(entry, isolation), chosen, None)

    rows: dict[str, dict[str, Any]] = {}

    def run(trial: Trial) -> dict[str, Any]:
        text, plan = settings_text(fixed | trial), planned(trial)
        done_before = reuse or digest(text) in journal.finished
        with display.running(plan.name):
            runs = run_plans(
                [plan],
                folder,
                isolation,
                seeds=seeds,
                split="dev",
                policy=Reuse.SAME_CODE if done_before else Reuse.CERTAIN,
                cancelled=stopped,
            )
        scores = runs[runs["metric"] == "score"]
        record_trial(folder, plan.tuned_as, text, set(scores["task_fingerprint"]))
        journal.note_finished_run(digest(text))
        failed = scores[scores["status"] != "ok"]
        score = float(scores["value"].mask(scores["status"] == NOT_APPLICABLE, 0).mean())
        kept = " (reused)" * bool((scores["finished_at"] < began).all())
        detail = failed["message"].iloc[0] if len(failed) else ""
        display.finished(plan.name, f"dev score {score:.1f}{kept}", detail, bool(detail), not kept)
        return {
            "model": plan.name,
            "score": score,
            "failed": len(failed),
            "settings": fixed | trial,
        }

    with isolation.launchers:
        (first,) = planning.with_data_made([planned(batch[0])], folder, quiet)
        chosen, stopped = list(first.tasks), threading.Event()
        key = digest(
            first.description.fingerprint, space, seeds, [t.fingerprint for t in first.tasks]
        )
        journal = Journal(
            folder / "runs" / "tuning" / f".unfinished-{key}.json",
            surroundings.places(first.entry, first.description),
            folder / "runs",
            surroundings.software(),
        )
        began = pd.Timestamp.now("UTC")
        with Display(quiet) as display, _alive(journal), ThreadPoolExecutor(jobs) as pool:
            display.total = trials if len(batch) <= jobs < trials else len(batch)
            if journal.obstacle and not reuse:
                display.warn(f"The interrupted search begins again, because {journal.obstacle}.")
            try:
                with suppress(StopIteration):
                    while True:
                        new = {text: t for t in batch if (text := settings_text(t)) not in rows}
                        display.total -= len(batch) - len(new)
                        rows |= dict(zip(new, pool.map(run, new.values()), strict=True))
                        batch = suggestions.send([rows[settings_text(t)]["score"] for t in batch])
            finally:
                stopped.set()
                pool.shutdown(cancel_futures=True)
    journal.close()
    table = pd.DataFrame(rows.values()).rename_axis("trial").reset_index()
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


@contextmanager
def _alive(journal: Journal) -> Iterator[None]:
    """Keep a journal's time up to date."""
    over = threading.Event()

    def tick() -> None:
        while not over.wait(0.02):
            journal.note_alive()

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        journal.note_alive()
