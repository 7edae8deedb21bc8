"""A Gaussian-process fit of the samples, followed by continuation."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from regimebench.baselines.numerics.sample_units import Fit
from regimebench.baselines.threshold_finders.surrogate import Surrogate, centred_points
from regimebench.contract import Array, Samples


@dataclass(kw_only=True)
class GaussianProcess(Surrogate):
    """Finds the folds of a Gaussian-process fit of the samples.

    The kernel is squared-exponential, with one length for each coordinate, and is shared by F's
    components. The lengths and the amplitude maximise the marginal likelihood.

    Attributes:
        jitter: Variance added to each sample, relative to the amplitude's square.
        misfit: Each sample is also allowed an error of this times its |F|², so that the steep
            parts far from any equilibrium do not set the lengths.
    """

    jitter: float = 1e-10
    misfit: float = 1e-3

    def _fit(self, samples: Samples, rng: Generator) -> Fit:
        x, y = centred_points(samples), samples.residual
        (count, size), diagonal = y.shape, np.diag_indices(len(y))
        gaps = ((x.T[:, :, None] - x.T[:, None]) ** 2).reshape(size + 1, -1)
        variance = samples.noise**2 + (self.misfit * np.sum(y * y, axis=1)) ** 2

        def covariance(logs: Array) -> tuple[Array, Array, Array]:
            """The signal's covariance, the factor of it plus the noise's, and that sum⁻¹ · y."""
            signal = np.exp(-np.exp(-2 * logs[1:]) / 2 @ gaps).reshape(count, count)
            signal[diagonal] += self.jitter
            signal *= np.exp(2 * logs[0])
            total = signal.copy()
            total[diagonal] += variance
            factor = cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
            return signal, factor, cho_solve((factor, True), y, check_finite=False)

        def surprise(logs: Array) -> tuple[float, Array]:
            """The negative log-likelihood per value, and its gradient."""
            signal, factor, weights = covariance(logs)
            value = np.sum(y * weights) / 2 + size * np.log(factor.diagonal()).sum()
            # One triangle of the inverse, counted twice, stands for the whole in symmetric sums.
            pull = dpotri(factor, lower=1, overwrite_c=1)[0].T
            pull[diagonal] /= 2
            pull *= 2 * size
            pull -= weights @ weights.T
            pull *= signal
            by_length = gaps @ pull.ravel() * np.exp(-2 * logs[1:]) / 2
            return value / y.size, np.append(pull.sum(), by_length) / y.size

        bounds = [(-3.0, 6.0)] + [(-3.0, 4.0)] * len(gaps)
        logs = minimize(surprise, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-5).x
        weights, rates = np.exp(2 * logs[0]) * covariance(logs)[2], np.exp(-logs[1:]) / np.sqrt(2)
        centres = x * rates
        # The kernel's slope is itself times (centre − point), so one product gives both parts.
        moments = weights[..., None] * np.column_stack([centres, np.ones(count)])[:, None]

        def mean(points: Array) -> tuple[Array, Array]:
            points = points * rates
            kernel = np.exp(-cdist(points, centres, "sqeuclidean"))
            sums = (kernel @ moments.reshape(count, -1)).reshape(len(points), size, size + 2)
            return sums[..., -1], 2 * rates * (sums[..., :-1] - sums[..., -1:] * points[:, None])

        return mean
