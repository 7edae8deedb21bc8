"""Figures, in one colour-blind-safe style."""

import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regimebench.contract import Diagram, System, unknown
from regimebench.leaderboard.costs import cost_chart
from regimebench.tasks import drawing, palette, plotting
from regimebench.tasks.frozen import Evidence, FrozenTask

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}
_NO_DEFAULT_ENGINE: dict[Any, Any] = dict.fromkeys(
    ("figure.autolayout", "figure.constrained_layout.use"), False
)
_MARKS = {"fold": ("o", palette.ACCENT), "hopf": ("s", palette.GREEN)}


def plot_diagram(
    diagram: Diagram,
    system: System,
    variable: str | None = None,
    axes: Axes | None = None,
    label: str | None = None,
    color: str | None = None,
) -> Axes:
    """Draw one variable against the parameter: stable branches solid, unstable ones dashed.

    Args:
        variable: By default the system's lead coordinate, or else its first.
        axes: By default those of a new figure.
        label: Names this diagram in the legend, to tell it from others on the same axes.
        color: Of its branches and thresholds. By default each kind has its own.
    """
    variable = variable or system.variables[system.lead or 0]
    if variable not in system.variables:
        raise unknown("variable", variable, system.variables)
    index, axes = system.variables.index(variable), axes or plt.subplots(layout="constrained")[1]
    prefix, line_color = f"{label}: " if label else "", color or palette.MODEL
    for branch in diagram.branches:
        for stable, style, name in (True, "-", "stable"), (False, "--", "unstable"):
            shown = np.asarray(branch.stable) == stable
            # One point further, so that the two styles meet.
            shown[1:] |= shown[:-1].copy()
            if shown.any():
                values = np.where(shown, branch.state[:, index], np.nan)
                axes.plot(branch.parameter, values, style, color=line_color, label=prefix + name)
    for point in diagram.thresholds:
        marker, usual = _MARKS.get(point.kind, ("D", "black"))
        name = prefix + point.kind.replace("_", " ").replace("hopf", "Hopf")
        axes.plot(point.parameter, point.state[index], marker, color=color or usual, label=name)

    low, high = system.box[index]
    axes.set_xlim(system.parameter_range)
    axes.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    axes.set_xlabel(system.parameter, parse_math=False)
    axes.set_ylabel(variable, parse_math=False)
    handles, labels = axes.get_legend_handles_labels()
    if unique := dict(zip(labels, handles, strict=True)):
        for text in axes.legend(unique.values(), unique.keys(), frameon=False).get_texts():
            text.set_parse_math(False)
    return axes


def evidence_figure(
    task: FrozenTask | str | None, evidence: Evidence, truth: Evidence | None = None
) -> Figure:
    """A test run's evidence, from `load_evidence`. `truth` is that of the entry `truth`.

    Args:
        task: The task or its name; for a built task it may be None.
    """
    with plt.rc_context(STYLE):
        figure = Figure(layout="constrained")
        drawing.draw(figure, task, evidence, truth or {})
    return figure


def plot_cost(axes: Axes, entries: pd.DataFrame) -> None:
    """`score` against `seconds` for each `model`, with the names in a column beside the axes."""
    plotting.plot(axes, cost_chart(entries))


def cost_figure(entries: pd.DataFrame) -> Figure:
    """`plot_cost` on a figure that is tall enough for every name."""
    with plt.rc_context(STYLE):
        figure = Figure((7.5, max(3.2, 0.9 + 0.17 * len(entries))), layout="constrained")
        plot_cost(figure.subplots(), entries)
    return figure


def rendered(figure: Figure, form: str) -> bytes:
    """A figure as `"png"` or `"pdf"`."""
    stream, engine = io.BytesIO(), figure.get_layout_engine()
    with plt.rc_context(STYLE | _NO_DEFAULT_ENGINE):
        # Laid out beforehand, since `savefig` draws a figure that has an engine twice.
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        try:
            figure.savefig(stream, format=form, dpi=130)
        finally:
            figure.set_layout_engine(engine)
    return stream.getvalue()
