"""What `check` does with a model on one task, in this process."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regimebench.contract import Array
from regimebench.contract.support import NotApplicable
from regimebench.harness.execution.run import explain, reseeded, running, seeded
from regimebench.harness.models.entries import Entry
from regimebench.tasks.trial import try_model


@dataclass(frozen=True)
class Finding:
    """One check on one task's kind of input; `problem` is empty if it passed."""

    task: str
    check: str
    problem: str = ""


def _differ(answers: list[Array], others: list[Array]) -> bool:
    return any(
        a.shape != b.shape or not np.allclose(a, b, rtol=1e-5, atol=1e-7, equal_nan=True)
        for a, b in zip(answers, others, strict=True)
    )


def examine(entry: Entry, task: Any) -> list[Finding]:
    """Whether it keeps the contract, is repeatable and treats rows independently."""
    factory, description = entry.load()

    def attempt() -> tuple[list[Array], list[Array]]:
        with seeded(0, threads=1):
            model = factory(**description.settings_for(task))
            with running(model, "check"):
                return try_model(task, model, partial(reseeded, 1, threads=1))

    try:
        (answers, with_other_rows), (again, _) = attempt(), attempt()
    except NotApplicable:
        return [Finding(task.name, "says that it is not applicable")]
    except (Exception, SystemExit) as error:
        return [Finding(task.name, "keeps the contract", explain(error, description.name))]
    findings = [Finding(task.name, "keeps the contract")]
    if _differ(answers, again):
        problem = "The same seed gave different answers. Draw all randomness from the rng argument."
        return [*findings, Finding(task.name, "is repeatable", problem)]
    findings.append(Finding(task.name, "is repeatable"))
    if with_other_rows:
        pooled = _differ([rows[:1] for rows in answers], [rows[:1] for rows in with_other_rows])
        problem = (
            "A row's forecast changed when only the query's other rows did. Statistics or "
            "refits that pool a query's contexts, or remember earlier queries, are not allowed."
        )
        findings.append(Finding(task.name, "treats rows independently", problem if pooled else ""))
    return findings
