"""From samples in any units to the unit box and residuals of about 1, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regimebench.contract import Array, Samples, System, UsageError

# From points `[point, n + 1]` on [−1, 1] to F `[point, n]` and its slopes `[point, n, n + 1]`.
Fit = Callable[[Array], tuple[Array, Array]]

# Samples that are uniform in the unit box leave a gap of 16/count at its edge once in 10⁷ times.
_GAP = 16
# The fits' settings suit a median |F| in this range.
_SMALL, _USUAL, _LARGE = 0.1, 0.7, 3.0


@dataclass(frozen=True)
class SampleUnits:
    """The region that samples cover, `bounds [n + 1, 2]`, and the `sizes [n]` of F's components.

    Where they fill the unit box, or are of about size 1, samples keep their own units.
    """

    bounds: Array
    sizes: Array

    @classmethod
    def of(cls, samples: Samples) -> tuple["SampleUnits", Samples]:
        """The units, and the samples in them, with the noise of the noisiest component."""
        points, residual = _checked(samples)
        low, high = points.min(axis=0), points.max(axis=0)
        gap = min(_GAP / len(points), 0.25)
        unit = (low >= 0) & (low < gap) & (high <= 1) & (high > 1 - gap)
        bounds = np.where(unit[:, None], [0.0, 1.0], np.column_stack([low, high]))
        medians = np.array([np.median(np.abs(column[column != 0])) for column in residual.T])
        sizes = np.where((medians > _SMALL) & (medians < _LARGE), 1, medians / _USUAL)
        z = (points - bounds[:, 0]) / np.diff(bounds)[:, 0]
        noise = float(np.max(samples.noise / sizes))
        return cls(bounds, sizes), Samples(z[:, :-1], z[:, -1], residual / sizes, noise)

    def system(self, fit: Fit) -> System:
        """A fit of the scaled samples, in the units that they were given in."""
        size, middle, half = (
            len(self.sizes),
            self.bounds.mean(axis=1),
            np.diff(self.bounds)[:, 0] / 2,
        )
        by_state, by_parameter = self.sizes[:, None] / half[:-1], self.sizes / half[-1]
        # The three functions are mostly asked about the same points, one after another.
        latest: dict[object, tuple[Array, Array]] = {}

        def at(state: Array, parameter: Array) -> tuple[Array, Array]:
            x = np.concatenate([state, np.asarray(parameter)[..., None]], axis=-1, dtype=float)
            key = x.shape, x.tobytes()
            if (found := latest.get(key)) is None:
                values, slopes = fit((x.reshape(-1, size + 1) - middle) / half)
                shape = *x.shape[:-1], size
                found = values.reshape(shape), slopes.reshape(*shape, size + 1)
                latest.clear()
                latest[key] = found
            return found

        return System(
            variables=tuple(f"state_{k}" for k in range(size)),
            parameter="parameter",
            box=self.bounds[:-1],
            parameter_range=(float(self.bounds[-1, 0]), float(self.bounds[-1, 1])),
            residual=lambda *point: at(*point)[0] * self.sizes,
            jacobian=lambda *point: at(*point)[1][..., :-1] * by_state,
            parameter_derivative=lambda *point: at(*point)[1][..., -1] * by_parameter,
        )


def _checked(samples: Samples) -> tuple[Array, Array]:
    """The points `[sample, n + 1]` and F there, if a fit can be made of them."""
    state, parameter, residual = (
        np.asarray(values, float) for values in (samples.state, samples.parameter, samples.residual)
    )
    if state.ndim != 2 or residual.shape != state.shape or parameter.shape != state.shape[:1]:
        raise UsageError(
            f"The samples' state, parameter and residual have shapes {state.shape}, "
            f"{parameter.shape} and {residual.shape}; expected [sample, n], [sample] and "
            "[sample, n]."
        )
    points = np.column_stack([state, parameter])
    if not (np.isfinite(points).all() and np.isfinite(residual).all()):
        raise UsageError("Some samples are masked, NaN or infinite. Leave those rows out.")
    if not np.all(np.isfinite(samples.noise) & (np.asarray(samples.noise) >= 0)):
        raise UsageError(f"noise must be a standard deviation, 0 or more; got {samples.noise!r}.")
    names = [*(f"Coordinate {k} of the state" for k in range(state.shape[1])), "The parameter"]
    for name, column in zip(names, points.T, strict=True):
        if len(np.unique(column)) < 2:
            raise UsageError(f"{name} does not vary among the samples. Sample a range of it.")
    for k, column in enumerate(residual.T):
        if not column.any():
            raise UsageError(
                f"Component {k} of the residual is 0 in every sample, which says nothing of how F "
                "varies. Sample F away from its equilibria too."
            )
    return points, residual
