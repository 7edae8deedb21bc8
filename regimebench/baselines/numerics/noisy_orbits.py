"""The likelihood of a law of motion, given orbits that are seen through noise.

Near an estimate of the true states, the error of the step from an observation y is
e = y′ − F(y) = n′ − J·n + w, for observation noise n, the Jacobian J and the law's own error w.
Successive errors share one n, so their covariance is banded. Weighting by its inverse removes the
bias that noisy inputs give a regression, and is the same as an iterated Kalman smoother.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import lsq_linear

from regimebench.baselines.numerics.rational_law import Linearised, RationalLaw
from regimebench.baselines.numerics.sensors import UNDISTORTED, Sensors
from regimebench.contract import Array
from regimebench.contract.arrays import Mask
from regimebench.contract.compiling import cached_njit

# Steps handled at once, so that their derivatives stay in the processor's cache.
_BATCH = 1000
# The least variance on data scaled to [−1, 1], and the least as a share of a channel's total.
_LEAST_VARIANCE, _LEAST_SHARE = 1e-18, 1e-7
_LARGEST_CHANGE = 10.0

_kernel = cached_njit(fastmath={"contract"})


@_kernel
def _whiten(
    terms: Array, influence: Array, rows: Array, places: Array, factor: Array, result: Array
) -> None:
    """L⁻¹·G `[step × channel, coefficient]`, for the derivatives G and the banded factor L.

    It fills the first columns of `result`.
    """
    nodes, channels, _, steps = influence.shape
    total = np.empty(steps)
    for channel in range(channels):
        for k in range(len(rows)):
            row, place = rows[k], places[k]
            for step in range(steps):
                total[step] = 0
            for node in range(nodes):
                for step in range(steps):
                    total[step] += influence[node, channel, row, step] * terms[node, place, step]
            for step in range(steps):
                result[step * channels + channel, k] = total[step]
    for i in range(len(result)):
        for lag in range(1, min(i + 1, len(factor))):
            weight, line, earlier = factor[lag, i - lag], result[i], result[i - lag]
            for k in range(len(rows)):
                line[k] -= weight * earlier[k]
        scale = 1 / factor[0, i]
        for k in range(len(rows)):
            result[i, k] *= scale


@dataclass(frozen=True)
class NoisyOrbits:
    """Observations, a law, and the noise and true states that go with them.

    Attributes:
        seen: `[series, time, channel]`.
        parameters: `[series, time, parameter]`.
        law: What the true states nearly obey.
        states: Their estimate, shaped like `seen`.
        variances: Of the observation noise and of the law's error, `[2, channel]`.
        hidden: How many channels, at the end, are not observed. Their `seen` is the last estimate,
            and its fixed variance only damps the steps.
        sensors: What the states pass through before the noise is added.
    """

    seen: Array
    parameters: Array
    law: RationalLaw
    states: Array
    variances: Array
    hidden: int = 0
    sensors: Sensors = UNDISTORTED

    @property
    def observed(self) -> int:
        return int(self.seen.shape[2]) - self.hidden

    @cached_property
    def _batches(self) -> list[Linearised]:
        def lanes(values: Array) -> Array:
            return values.reshape(values.shape[0] * values.shape[1], -1).T.copy()

        count = max(1, _BATCH // self.seen.shape[1])
        return [
            self.law.linearised(
                lanes(self.states[first : first + count, :-1]),
                lanes(self.parameters[first : first + count, 1:]),
            )
            for first in range(0, len(self.seen), count)
        ]

    @cached_property
    def _jacobians(self) -> Array:
        joined = np.concatenate([batch.jacobian for batch in self._batches], axis=2)
        return np.moveaxis(joined, 2, 0).reshape(len(self.seen), -1, *joined.shape[:2]).copy()

    @cached_property
    def _slopes(self) -> Array:
        return self.sensors.slope(self.states)

    @cached_property
    def _misses(self) -> Array:
        return self.seen - self.sensors(self.states)

    def _forward(self, noise: Array) -> Array:
        """The steps' errors that observation noise causes."""
        noise = noise / self._slopes
        return np.asarray(noise[:, 1:] - np.einsum("stij,stj->sti", self._jacobians, noise[:, :-1]))

    def _backward(self, errors: Array) -> Array:
        """The transpose of `_forward`."""
        noise = np.zeros(self.seen.shape)
        noise[:, 1:] = errors
        noise[:, :-1] -= np.einsum("stij,sti->stj", self._jacobians, errors)
        return np.asarray(noise / self._slopes)

    @cached_property
    def _errors(self) -> Array:
        following = np.concatenate([batch.following.T for batch in self._batches])
        gaps = self.states[:, 1:] - following.reshape(self.states[:, 1:].shape)
        return np.asarray(gaps + self._forward(self._misses))

    @cached_property
    def _factor(self) -> Array:
        """The lower Cholesky factor of the errors' covariance, in banded form."""
        size, noise = self.seen.shape[2], (self.variances[0] / self._slopes**2)[:, :, None]
        scaled = self._jacobians * noise[:, :-1]
        within = scaled @ self._jacobians.swapaxes(2, 3)
        within += np.eye(size) * (noise[:, 1:] + self.variances[1])
        bands = np.zeros((2 * size, *self._errors.shape))
        for i, j in np.ndindex(size, size):
            bands[size + i - j, :, :-1, j] = -scaled[:, 1:, i, j]
            if i >= j:
                bands[i - j, :, :, j] = within[..., i, j]
        return np.asarray(cholesky_banded(bands.reshape(2 * size, -1), lower=True))

    def _white(self, errors: Array, transposed: bool = False) -> Array:
        flat = errors.reshape(-1, self._errors.size).T
        return np.asarray(dtbtrs(self._factor, flat, "L", "T" if transposed else "N")[0])

    @cached_property
    def _weighted(self) -> Array:
        solved = cho_solve_banded((self._factor, True), self._errors.ravel())
        return np.asarray(solved).reshape(self._errors.shape)

    @cached_property
    def misfit(self) -> float:
        """χ² of the errors. It is infinite if the law has a pole, or a sensor folds back."""
        with np.errstate(all="ignore"):
            if not (self.sensors.rising and all(batch.denominator > 0 for batch in self._batches)):
                return np.inf
            try:
                return float(np.sum(self._errors * self._weighted))
            except ValueError:  # The covariance has overflowed, or is singular after rounding.
                return np.inf

    @property
    def deviance(self) -> float:
        """−2 ln likelihood, without its constant."""
        if not np.isfinite(self.misfit):
            return np.inf
        damping = self._errors[..., 0].size * np.log(self.variances[0, self.observed :]).sum()
        volume = np.log(self._factor[0]).sum() + np.log(self._slopes[:, 1:]).sum()
        return self.misfit + float(2 * volume - damping)

    def normal_equations(self, free: Mask) -> tuple[Array, Array]:
        """H and g, such that a change δ adds δ·H·δ − 2 g·δ to χ².

        δ holds the law's `free` coefficients and then the sensors' bends.
        """
        rows, places = (index.astype(np.uint32) for index in np.nonzero(free))
        columns = [self._errors]
        if self.sensors.bends.size:
            shapes = np.moveaxis(self.sensors.by_bends(self.states), 3, 0)
            units = np.eye(self.seen.shape[2])
            columns[:0] = [self._forward(shape * unit) for unit in units for shape in shapes]
        white, first = self._white(np.array(columns)), 0
        gram = np.zeros((len(rows) + len(columns),) * 2)
        for batch in self._batches:
            part = slice(first, first := first + batch.following.size)
            factor = np.ascontiguousarray(self._factor[:, part])
            design = np.empty((batch.following.size, len(gram)))
            design[:, len(rows) :] = white[part]
            _whiten(batch.terms, batch.influence, rows, places, factor, design)
            gram += design.T @ design
        return gram[:-1, :-1], gram[:-1, -1]

    def _likelier_variances(self) -> Array:
        """One bounded Newton step, with the average information for the curvature."""
        shape, channels = self._errors.shape, np.eye(self.seen.shape[2])
        # A draw with the inverse covariance stands in for that matrix's traces.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], shape)
        probe = self._white(signs, transposed=True).reshape(shape)
        pulled = self._backward(self._weighted)
        excess = [
            np.sum(found**2 - expected**2, axis=(0, 1))
            for found, expected in ((pulled, self._backward(probe)), (self._weighted, probe))
        ]
        parts = [self._forward(pulled * channel) for channel in channels]
        parts += [self._weighted * channel for channel in channels]
        white = self._white(np.array(parts)) * self.variances.ravel()
        free = np.ones(self.variances.shape, bool)
        free[0, self.observed :] = False
        white = white[:, free.ravel()]
        root = np.linalg.cholesky(white.T @ white + 1e-3 * np.eye(free.sum()))
        target = np.linalg.solve(root, (excess * self.variances)[free])
        totals = self.variances.sum(axis=0)
        totals[self.observed :] = totals[0]
        least = _LEAST_SHARE * totals + _LEAST_VARIANCE
        lowest = np.clip(least / self.variances, 1 / _LARGEST_CHANGE, 2)
        bounds = lowest[free] - 1, _LARGEST_CHANGE - 1
        variances = self.variances.copy()
        variances[free] *= 1 + lsq_linear(root.T, target, bounds, method="bvls").x
        return variances

    def refreshed(self) -> "NoisyOrbits":
        """With the likeliest states under this law, and likelier variances."""
        if not np.isfinite(self.misfit):
            return self
        noise = self.variances[0] * self._backward(self._weighted)
        states = self.states + (self._misses - noise) / self._slopes
        seen = np.dstack([self.seen[..., : self.observed], states[..., self.observed :]])
        variances, sensors = self._likelier_variances(), self.sensors.around(states)
        moved = replace(self, seen=seen, states=states, variances=variances, sensors=sensors)
        return moved if np.isfinite(moved.misfit) else self
