"""Figures, in one colour-blind-safe style."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from regimebench.contract import Diagram, System, unknown

# From Okabe and Ito's palette.
_BLUE, _VERMILION, _GREEN = "#0072B2", "#D55E00", "#009E73"
_MARKS = {"fold": ("o", _VERMILION), "hopf": ("s", _GREEN)}


def plot_diagram(
    diagram: Diagram, system: System, variable: str | None = None, axes: Axes | None = None
) -> Axes:
    """Draw one variable against the parameter: stable branches solid, unstable ones dashed.

    Args:
        variable: By default the system's lead coordinate, or else its first.
        axes: By default those of a new figure.
    """
    variable = variable or system.variables[system.lead or 0]
    if variable not in system.variables:
        raise unknown("variable", variable, system.variables)
    index, axes = system.variables.index(variable), axes or plt.subplots(layout="constrained")[1]
    for branch in diagram.branches:
        for stable, style, label in (True, "-", "stable"), (False, "--", "unstable"):
            shown = np.asarray(branch.stable) == stable
            # One point further, so that the two styles meet.
            shown[1:] |= shown[:-1].copy()
            if shown.any():
                values = np.where(shown, branch.state[:, index], np.nan)
                axes.plot(branch.parameter, values, style, color=_BLUE, label=label)
    for point in diagram.thresholds:
        marker, color = _MARKS.get(point.kind, ("D", "black"))
        label = point.kind.replace("_", " ").replace("hopf", "Hopf")
        axes.plot(point.parameter, point.state[index], marker, color=color, label=label)

    low, high = system.box[index]
    axes.set_xlim(system.parameter_range)
    axes.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    axes.set_xlabel(system.parameter, parse_math=False)
    axes.set_ylabel(variable, parse_math=False)
    handles, labels = axes.get_legend_handles_labels()
    if unique := dict(zip(labels, handles, strict=True)):
        axes.legend(unique.values(), unique.keys(), frameon=False)
    return axes
