"""Charts as the files that `templates/charts.js` loads and draws.

They are scripts and not JSON, because a page opened from a disk may load nothing else.
"""

import base64
import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regimebench.leaderboard.costs import cost_chart
from regimebench.tasks import drawing, palette
from regimebench.tasks.charts import Chart, HeatMap
from regimebench.tasks.frozen import Evidence, FrozenTask

# The published run that the front page shows.
FRONT_MODEL, FRONT_TASK = "lstm[deterministic=true]", "holstein-quench"


def _packed(values: ArrayLike) -> dict[str, Any]:
    """An array's bytes, in single precision unless that would show in a picture."""
    exact = np.atleast_1d(np.asarray(values, "<f8"))
    with np.errstate(all="ignore"):
        short, finite = exact.astype("<f4"), np.isfinite(exact)
        kept = exact[finite]
        enough = not kept.size or np.abs(short[finite] - kept).max() <= 1e-4 * np.ptp(kept / 2)
    chosen = short if enough else exact
    content = base64.b64encode(chosen.tobytes()).decode()
    return {"bytes": content, "size": chosen.itemsize, "columns": exact.shape[-1]}


def _plain(record: Any) -> dict[str, Any]:
    """A chart, an axis or a mark, for JSON."""
    plain: dict[str, Any] = {"kind": type(record).__name__}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            value = _plain(value)
        elif field.name == "marks":
            value = [_plain(mark) for mark in value]
        elif field.name in ("metrics", "names"):
            value = list(map(str, value))
        elif not isinstance(value, str | bool | None):
            value = _packed(value)
        plain[field.name] = value
    if isinstance(record, HeatMap) and record.scale.limits:
        plain["shades"] = palette.shades(*record.scale.limits)
    return plain


def _script(**content: Any) -> bytes:
    text = json.dumps(content, separators=(",", ":"))
    return f"document.currentScript.figures = {text};\n".encode()


def chart_script(charts: Iterable[Chart]) -> bytes:
    """The file of any charts."""
    return _script(charts=[_plain(chart) for chart in charts])


def run_script(task: FrozenTask | str | None, evidence: Evidence, truth: Evidence) -> bytes | None:
    """The file of a run's figures, if it has any. `task` may be None for a built task."""
    if not drawing.draws_itself(task):
        charts = drawing.charts(task, evidence, truth)
        return chart_script(charts) if charts else None
    from regimebench.leaderboard.figures import evidence_figure, rendered

    picture = rendered(evidence_figure(task, evidence, truth), "png")
    return _script(charts=[], picture=base64.b64encode(picture).decode())


def cost_script(entries: pd.DataFrame) -> bytes:
    """The file of `cost_chart`."""
    return chart_script([cost_chart(entries)])


def front_script(evidence: Evidence, one_step_rmse: float) -> bytes:
    """The front page's picture, from the evidence and that diagnostic of `FRONT_MODEL`."""
    rollout = drawing.charts(FRONT_TASK, evidence, {})[0]
    chart = replace(
        rollout,
        title="Right about the next step, wrong about the dynamics",
        caption=f"This network misses the next value by only {one_step_rmse:.1%} of the signal's "
        "spread. Left to run on its own, it swings like a pendulum, while the true system, "
        "electrons on a vibrating ring of atoms, stays chaotic.",
        x=replace(rollout.x, label="time since the forecast began"),
        y=replace(rollout.y, label="signal"),
        metrics=(),
    )
    return chart_script([chart])
