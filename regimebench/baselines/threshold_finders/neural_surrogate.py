"""A neural fit of the samples, followed by continuation."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.sample_units import Fit
from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.baselines.threshold_finders.surrogate import Surrogate, centred_points, trust
from regimebench.contract import Array, Samples, require_count

# A fit that is this close to the samples has nothing more to learn from them.
_EXACT = 1e-8


@dataclass(kw_only=True)
class NeuralSurrogate(Surrogate):
    """Finds the folds of a neural fit of the samples.

    The fit is the mean of several tanh networks, each trained by Levenberg–Marquardt.

    Attributes:
        width: Units in each hidden layer.
        layers: Hidden layers.
        members: Networks that are averaged.
        iterations: The most training steps.
        decay: The weight penalty is this times the variance of the samples' noise.
        knee: Samples with |F| above this lie far from any equilibrium, and count for less.
    """

    width: int = 10
    layers: int = 4
    members: int = 4
    iterations: int = 100
    decay: float = 10.0
    knee: float = 1.0

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "equilibrium-noisy": {"layers": 3, "members": 2, "iterations": 50, "knee": 5.0}
    }

    def __post_init__(self) -> None:
        for name in ("width", "layers", "members", "iterations"):
            require_count(name, getattr(self, name))

    def _fit(self, samples: Samples, rng: Generator) -> Fit:
        x, size = centred_points(samples), samples.state.shape[1]
        network = TanhNetwork((size + 1, *[self.width] * self.layers, size))
        ensemble = [
            network.fit(
                network.initial_weights(rng, gain=1.0),
                x,
                samples.residual,
                self.iterations,
                trust(samples, self.knee),
                target=_EXACT**2,
                decay=self.decay * samples.noise**2,
                settle=True,
            )
            for _ in range(self.members)
        ]

        def mean(points: Array) -> tuple[Array, Array]:
            values, slopes = zip(*(network.with_slopes(w, points) for w in ensemble), strict=True)
            return np.add.reduce(values) / self.members, np.add.reduce(slopes) / self.members

        return mean
