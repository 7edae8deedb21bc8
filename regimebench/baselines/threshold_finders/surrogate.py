"""What the methods that fit F to samples share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.sample_units import Fit, SampleUnits
from regimebench.contract import Array, Branch, Diagram, Samples, System
from regimebench.systems.continuation import trace_diagram


class Surrogate(ABC):
    """Fits F to the samples, and finds the fit's folds by continuation."""

    @abstractmethod
    def _fit(self, samples: Samples, rng: Generator) -> Fit:
        """The fit of samples that lie in the unit box, and whose F is of about size 1."""

    def surrogate(self, samples: Samples, rng: Generator) -> System:
        """The fitted F in the samples' own units, as a system on the box that they cover."""
        units, scaled = SampleUnits.of(samples)
        return units.system(self._fit(scaled, rng))

    def infer_thresholds(self, samples: Samples, rng: Generator) -> Diagram:
        return folds_only(trace_diagram(self.surrogate(samples, rng), rng, starts=64))


def trust(samples: Samples, knee: float) -> Array:
    """A weight for each sample's error, `[sample, 1]`, that falls where |F| is above `knee`."""
    sizes: Array = np.linalg.norm(samples.residual, axis=1, keepdims=True)
    return np.asarray(1 / np.hypot(1, sizes / knee))


def centred_points(samples: Samples) -> Array:
    """State and parameter on [−1, 1], `[sample, n + 1]`."""
    return 2 * np.column_stack([samples.state, samples.parameter]) - 1


def folds_only(diagram: Diagram) -> Diagram:
    """Samples may come from mixed equations, whose stability and Hopf points mean nothing."""
    return Diagram(
        [point for point in diagram.thresholds if point.kind == "fold"],
        [Branch(b.parameter, b.state, np.zeros_like(b.stable)) for b in diagram.branches],
    )
