"""An equilibrium run's evidence, drawn."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regimebench.contract import Array
from regimebench.tasks import palette


def plot_branches(axes: Axes, evidence: Mapping[str, Array], system: str) -> None:
    """Branches and thresholds over the true ones. `system` is as in `"1/may"`."""
    for prefix, color, width, label in (
        ("true_", palette.TRUTH, 3.5, "truth"),
        ("", palette.MODEL, 1.2, "model"),
    ):
        branch, _, state, parameter = evidence[f"{system}/{prefix}branches"].T
        breaks = np.flatnonzero(np.diff(branch)) + 1
        curve = (np.insert(x, breaks, np.nan) for x in (parameter, state))
        axes.plot(*curve, color=color, lw=width, alpha=0.5 if prefix else 1, label=label)
        kinds, state, parameter = evidence[f"{system}/{prefix}thresholds"].T
        for kind, (name, marker) in enumerate([("fold", "o"), ("Hopf", "s")]):
            axes.plot(
                parameter[kinds == kind],
                state[kinds == kind],
                marker,
                ms=9 if prefix else 4,
                color="black" if prefix else palette.ACCENT,
                fillstyle="none" if prefix else "full",
                label=f"{label}: {name}",
            )


def draw(figure: Figure, evidence: Mapping[str, Array]) -> None:
    systems = [
        name.removesuffix("/thresholds") for name in evidence if name.endswith("/thresholds")
    ]
    columns = min(4, len(systems))
    rows = math.ceil(len(systems) / columns)
    figure.set_size_inches(10, 0.9 + 2.1 * rows)
    for k, system in enumerate(systems):
        axes = figure.add_subplot(rows, columns, k + 1)
        plot_branches(axes, evidence, system)
        axes.set_title(system.partition("/")[2])
        axes.locator_params(nbins=4)
    figure.supxlabel("parameter", fontsize="medium")
    figure.supylabel("one coordinate of the state", fontsize="medium")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )
