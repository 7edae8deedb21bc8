"""A quick look at whether a model keeps the contract, before hours are spent on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regimebench.contract import Array, ModelError, Query, Trajectories, UsageError
from regimebench.harness import planning
from regimebench.harness.entries import Entry
from regimebench.harness.execution import explain, running, seeded
from regimebench.harness.external import External
from regimebench.harness.isolation import Isolation, WorkerLost
from regimebench.harness.sources import Factory, source_of
from regimebench.tasks import TASKS, ask, generator
from regimebench.tasks.equilibrium.scoring import checked_diagram

# Few enough runs and steps to take seconds, in the shapes that the tasks really use.
_FORECASTING = {"logistic-clean": 100, "holstein-quench": 201}
_RUNS, _LENGTH, _ROWS, _STEPS = 4, 400, 6, 12


@dataclass(frozen=True)
class Finding:
    """One check on one task's kind of input; `problem` is empty if it passed."""

    task: str
    check: str
    problem: str = ""


def check(
    model: str | Factory,
    settings: Mapping[str, Any] | None = None,
    tasks: str | list[str] | None = None,
    timeout: float | None = 120,
) -> list[Finding]:
    """Try a model on a small sample of each kind of input that it has the methods for.

    It must answer in the right shapes, repeat itself given the same generator, and forecast each
    row without regard to the others.
    """
    entry, isolation = Entry(source_of(model), dict(settings or {})), Isolation(timeout=timeout)
    default = [*_FORECASTING, "equilibrium-paper", "equilibrium-sparse"]
    patterns = [tasks] if isinstance(tasks, str) else tasks
    if isinstance(entry.source, External) and entry.source.root:
        raise UsageError("A files: model cannot answer a check. Use run, with --split dev.")
    planning.require_tasks([entry], patterns or [])
    chosen = planning.choose_tasks(patterns or default, None)
    plan = planning.plan(entry, planning.describe(entry, isolation), chosen, None)
    findings = []
    for task in plan.tasks:
        try:
            findings += isolation.call(partial(_examine, entry, task.name))
        except WorkerLost as loss:
            hint = " Try settings that train less, or a longer --timeout." * (
                loss.status == "timeout"
            )
            findings.append(Finding(task.name, "finishes", f"{loss}{hint}"))
    return findings


def _examine(entry: Entry, task: str) -> list[Finding]:
    factory, description = entry.load()
    methods = TASKS[task].methods

    def attempt(thorough: bool) -> dict[str, Array]:
        with seeded(0, threads=1):
            model = factory(**description.settings_for(task))
            with running(model, "check"):
                if "forecast" in methods:
                    return _forecasts(model, task, thorough)
                return _thresholds(model, task, methods[0])

    try:
        first, again = attempt(thorough=True), attempt(thorough=False)
    except (Exception, SystemExit) as error:
        return [Finding(task, "keeps the contract", explain(error, description.name))]

    def differ(a: Array, b: Array) -> bool:
        return a.shape != b.shape or not np.allclose(a, b, rtol=1e-5, atol=1e-7, equal_nan=True)

    problems = {"keeps the contract": ""}
    repeatable = not any(differ(first[name], answer) for name, answer in again.items())
    problems["is repeatable"] = "" if repeatable else (
        "The same seed gave different answers. Draw all randomness from the rng argument."
    )  # fmt: skip
    if "forecast" in methods and repeatable:
        pooled = any(differ(first[name][:1], first[f"{name}, other rows"][:1]) for name in again)
        problems["treats rows independently"] = pooled * (
            "A row's forecast changed when only the query's other rows did. Statistics or "
            "refits that pool a query's contexts, or remember earlier queries, are not allowed."
        )
    return [Finding(task, name, problem) for name, problem in problems.items()]


def _forecasts(model: Any, task: str, thorough: bool) -> dict[str, Array]:
    full, held_out = TASKS[task].load_data(0, "dev")
    train, validation = (
        Trajectories(part.values[:_RUNS, :_LENGTH], part.parameters[:_RUNS, :_LENGTH])
        for part in (full, held_out)
    )
    model.fit(train, validation, generator("check", "fit"))
    length = max(n for name, n in _FORECASTING.items() if TASKS[name].family == TASKS[task].family)

    def answer(shift: int, sample: bool) -> Array:
        """The first row is always the same one; `shift` picks the others."""
        rows = np.arange(_ROWS)[:, None]
        index = rows * (1 + shift) % _RUNS, _LENGTH + rows * (7 + 40 * shift) + np.arange(length)
        context = Trajectories(held_out.values[index], held_out.parameters[index])
        query = Query(context, context.parameters[:, :_STEPS], sample)
        with seeded(1, threads=1):
            return ask(model, query, generator("check", "forecast"))

    kinds = {"best guess": False, "sample": True}
    answers = {name: answer(0, sample) for name, sample in kinds.items()}
    if not np.isfinite(answers["best guess"][:, 0]).any():
        raise ModelError("Every forecast is NaN or infinite from its first step.")
    if thorough:
        answers |= {f"{name}, other rows": answer(1, sample) for name, sample in kinds.items()}
    return answers


def _thresholds(model: Any, task: str, method: str) -> dict[str, Array]:
    data = TASKS[task].load_data(0, "dev")
    given = next(iter(data.values())) if isinstance(data, dict) else data[0]
    size = len(given.box) if isinstance(data, dict) else given.state.shape[1]
    answer = getattr(model, method)(given, generator("check", "system"))
    diagram = checked_diagram(answer, size, f"{type(model).__name__}.{method}")
    return {"thresholds": np.array([[t.parameter, *t.state] for t in diagram.thresholds])}
