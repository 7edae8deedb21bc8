"""Where eigenvalues cross the imaginary axis along a curve."""

from collections.abc import Callable

import numpy as np

from regimebench.contract import Array
from regimebench.systems.continuation.sign_changes import batched_zeros
from regimebench.systems.continuation.unit_system import UnitSystem


def axis_crossings(
    spectrum_at: Callable[[Array], np.ndarray], grid: Array, spectrum: np.ndarray
) -> tuple[list[float], list[float]]:
    """The positions at which a complex pair crosses, and those at which a real one does.

    Real parts in sorted order are continuous, and a neutral saddle changes the sign of none.

    Args:
        spectrum_at: The sorted eigenvalues `[position, eigenvalue]` at some positions.
        grid: Ascending positions.
        spectrum: Their eigenvalues.
    """
    pairs: list[float] = []
    reals: list[float] = []
    columns = np.ascontiguousarray(spectrum.T)
    sizes, parts = np.abs(columns), columns.real.copy()
    noise = 1e-12 * sizes.max(axis=0)
    clear = np.abs(parts) > noise
    positive, negative = (parts > noise).any(axis=1), (parts < -noise).any(axis=1)
    # Between two grid points, only a real part that comes near to 0 can cross it and come back.
    distance = np.abs(parts)
    near = 2 * distance.min(axis=1) < distance.max(axis=1)
    for k in np.flatnonzero(positive & negative | near).tolist():

        def real_part(s: Array, k: int = k) -> Array:
            return np.asarray(spectrum_at(s)[:, k].real)

        found = batched_zeros(real_part, grid[clear[k]], parts[k, clear[k]], noise.min())
        for s, values in zip(found, spectrum_at(found) if len(found) else [], strict=True):
            if values[k].imag > 1e3 * (abs(values[k].real) + np.interp(s, grid, noise)):
                pairs.append(s)
            elif abs(values[k]) < 1e-6 * sizes[k].max():
                reals.append(s)
        if not (positive[k] or len(found)):
            # The later ones lie farther to the left.
            break
    return pairs, reals


def hopf_points(
    unit: UnitSystem, curve: Callable[[float], Array], grid: Array, z: Array
) -> list[Array]:
    """Where a complex pair crosses the imaginary axis along `curve`, which is `z` on `grid`."""
    if unit.size < 2 or not len(z):
        return []

    def spectrum_at(s: Array) -> np.ndarray:
        return unit.eigenvalues(np.array([*map(curve, s.tolist())]))

    return [curve(s) for s in axis_crossings(spectrum_at, grid, unit.eigenvalues(z))[0]]
