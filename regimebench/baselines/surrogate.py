"""What the methods that fit F to samples share."""

from collections.abc import Callable

import numpy as np

from regimebench.contract import Array, Branch, Diagram, Samples, System


def centred_points(samples: Samples) -> Array:
    """State and parameter on [−1, 1], `[sample, n + 1]`."""
    return 2 * np.column_stack([samples.state, samples.parameter]) - 1


def surrogate_system(
    size: int, values: Callable[[Array], Array], slopes: Callable[[Array], Array]
) -> System:
    """A system on the unit box, from F `[point, n]` and its Jacobian at centred points."""

    def at(function: Callable[[Array], Array], state: Array, parameter: Array) -> Array:
        x = 2 * np.concatenate([state, np.asarray(parameter)[..., None]], axis=-1) - 1
        out = function(x.reshape(-1, size + 1))
        return out.reshape(*x.shape[:-1], *out.shape[1:])

    return System(
        variables=tuple(f"state_{k}" for k in range(size)),
        parameter="parameter",
        box=np.tile([0.0, 1.0], (size, 1)),
        parameter_range=(0.0, 1.0),
        residual=lambda *point: at(values, *point),
        jacobian=lambda *point: 2 * at(slopes, *point)[..., :-1],
        parameter_derivative=lambda *point: 2 * at(slopes, *point)[..., -1],
    )


def folds_only(diagram: Diagram) -> Diagram:
    """Samples may come from mixed equations, whose stability and Hopf points mean nothing."""
    return Diagram(
        [point for point in diagram.thresholds if point.kind == "fold"],
        [Branch(b.parameter, b.state, np.zeros_like(b.stable)) for b in diagram.branches],
    )
