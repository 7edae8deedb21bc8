"""A reservoir's step: one matrix product, and one vectorised pass for the rest."""

import numpy as np

from regimebench.baselines.numerics.rational_tanh import tanh
from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit

# Links on this many diagonals of their matrix, or fewer, are left out of the matrix product.
FEW_DIAGONALS = 8

_kernel = cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})


@_kernel
def _advance(
    state: Array, drive: Array, shifts: np.ndarray, diagonals: Array, rate: float, ring: Array
) -> None:
    """Add the diagonals' links to `drive`, and move `state` towards its tanh.

    Args:
        ring: Room for a row's units twice over, so that no diagonal has to wrap around.
    """
    units = drive.shape[1]
    for row in range(len(drive)):
        values, sums = state[row], drive[row]
        for half in range(2 if len(shifts) else 0):
            copy = ring[half * units :]
            for unit in range(units):
                copy[unit] = values[unit]
        # Four at a time, which saves three quarters of the stores.
        for k in range(0, len(shifts), 4):
            a, b, c, d = diagonals[k], diagonals[k + 1], diagonals[k + 2], diagonals[k + 3]
            w, x = ring[shifts[k] :], ring[shifts[k + 1] :]
            y, z = ring[shifts[k + 2] :], ring[shifts[k + 3] :]
            for u in range(units):
                sums[u] += a[u] * w[u] + b[u] * x[u] + c[u] * y[u] + d[u] * z[u]
        for unit in range(units):
            values[unit] += rate * (tanh(sums[unit]) - values[unit])


class Recurrence:
    """r ← (1 − rate) r + rate · tanh(links · r + u · drive), for many rows at once.

    Attributes:
        links: `[unit, unit]`. Its diagonals wrap around, as if the units were on a ring.
        drive: `[input, unit]`. An input that is not given is 1, and so makes a bias.
    """

    def __init__(self, links: Array, drive: Array, rate: float) -> None:
        self.links, self.drive, self._rate = links, drive, float(rate)
        units = np.arange(len(links))
        readers, sources = np.nonzero(links)
        shifts = np.flatnonzero(np.bincount((sources - readers) % len(units)))
        self._dense = drive
        if len(shifts) > FEW_DIAGONALS:
            self._dense, shifts = np.vstack([links.T, drive]), shifts[:0]
        diagonals, spare = links[units, (units + shifts[:, None]) % len(units)], -len(shifts) % 4
        self._shifts = np.pad(shifts, (0, spare))
        self._diagonals = np.pad(diagonals, [(0, spare), (0, 0)])

    def at_rest(self, rows: int) -> Array:
        """A state: the units, and beside them room for the inputs."""
        return np.hstack([np.zeros((rows, len(self.links))), np.ones((rows, len(self.drive)))])

    def advance(self, state: Array, inputs: Array) -> Array:
        """Take a step in place, and return a view of the units."""
        units = len(self.links)
        state[:, units : units + inputs.shape[1]] = inputs
        drive = state[:, -len(self._dense) :] @ self._dense
        _advance(state, drive, self._shifts, self._diagonals, self._rate, np.empty(2 * units))
        return state[:, :units]
