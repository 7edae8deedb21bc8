"""A fit of the samples by sums of products of one-dimensional functions, then continuation."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.product_sums import ProductSum
from regimebench.baselines.numerics.sample_units import Fit
from regimebench.baselines.threshold_finders.surrogate import Surrogate, centred_points, trust
from regimebench.contract import Samples, require_count

_INITIAL_SPREAD = 0.5
# A member whose cost is more than this times the lowest is stuck, and would bring in false folds.
_STUCK = 1.5


@dataclass(kw_only=True)
class SeparableSurrogate(Surrogate):
    """Finds the folds of a fit of the samples by sums of products.

    F(z) = Σ_term mixing[term] · Π_k φ[k, term](z_k), where each φ is a Chebyshev series.

    Rate laws are mostly short sums of such products, and stay so when each coordinate is
    distorted on its own. Several fits are made by Levenberg–Marquardt, and those that are about as
    good as the best are averaged.

    Attributes:
        terms: Products for each of F's components; there is one more in all.
        degree: The degree of each Chebyshev series.
        members: Fits that are made.
        smoothness: A series' coefficients are expected to fall by this factor a degree.
        iterations: The most training steps.
        misfit: The error allowed on each sample besides its noise, which sets the weight penalty.
        knee: Samples with |F| above this lie far from any equilibrium, and count for less.
    """

    terms: int = 2
    degree: int = 14
    smoothness: float = 0.4
    members: int = 3
    iterations: int = 60
    misfit: float = 1e-5
    knee: float = 1.0

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "equilibrium-noisy": {"degree": 10, "iterations": 40, "knee": 3.0}
    }

    def __post_init__(self) -> None:
        for name in ("terms", "degree", "members", "iterations"):
            require_count(name, getattr(self, name))

    def _fit(self, samples: Samples, rng: Generator) -> Fit:
        members = [self._member(samples, rng) for _ in range(self.members)]
        lowest = min(cost for _, cost in members)
        fits = [fit for fit, cost in members if not cost > _STUCK * lowest]
        mixing = np.concatenate([fit.mixing for fit in fits]) / len(fits)
        return ProductSum(mixing, np.concatenate([fit.series for fit in fits], axis=2)).with_slopes

    def _member(self, samples: Samples, rng: Generator) -> tuple[ProductSum, float]:
        size = samples.residual.shape[1]
        terms = self.terms * size + 1
        scales = np.asarray(self.smoothness ** np.arange(self.degree + 1), float)
        mixing = rng.normal(0, _INITIAL_SPREAD, (terms, size))
        # Each factor starts as a random straight line through 1.
        series = rng.normal(0, _INITIAL_SPREAD, (size + 1, self.degree + 1, terms))
        series[:, 0] = 1
        series[:, 2:] /= 10
        return ProductSum(mixing, series * scales[:, None]).fitted(
            centred_points(samples),
            samples.residual,
            trust(samples, self.knee),
            scales,
            self.iterations,
            decay=samples.noise**2 + self.misfit**2,
        )
