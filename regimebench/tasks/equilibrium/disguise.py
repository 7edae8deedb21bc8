"""A change of coordinates and equations that hides a system's form but keeps its folds."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, System


@dataclass(frozen=True)
class Disguise:
    """F on the unit box of z = (state, parameter): warped, flipped, rescaled and rotated.

    Attributes:
        bends: w = z + bend · sin(πz)/π, `[n + 1]`.
        flips: Where w becomes 1 − w, `[n + 1]`.
        tilts: Component i is multiplied by exp((z − ½) · tilts[i]), `[n, n + 1]`.
        rotation: An orthogonal matrix that mixes the components, `[n, n]`.
        sizes: Each component's median magnitude over the box, `[n]`.
    """

    system: System
    bends: Array
    flips: np.ndarray
    tilts: Array
    rotation: Array
    sizes: Array | float = 1.0

    @classmethod
    def draw(cls, system: System, rng: Generator) -> "Disguise":
        size = len(system.box)
        orthogonal, triangle = np.linalg.qr(rng.standard_normal((size, size)))
        unscaled = cls(
            system,
            rng.uniform(-0.6, 0.6, size + 1),
            rng.random(size + 1) < 0.5,
            rng.uniform(-1, 1, (size, size + 1)),
            orthogonal * np.sign(triangle.diagonal()),
        )
        values = unscaled._original(rng.random((4096, size + 1)))
        return replace(unscaled, sizes=np.median(np.abs(values), axis=0))

    def _bent(self, z: Array) -> Array:
        return z + self.bends * np.sin(np.pi * z) / np.pi

    def _original(self, z: Array) -> Array:
        low, high = self.system.bounds.T
        x = low + (high - low) * np.where(self.flips, 1 - self._bent(z), self._bent(z))
        return np.asarray(self.system.residual(x[..., :-1], x[..., -1]))

    def residual(self, z: Array) -> Array:
        """The disguised F at `z [..., n + 1]`."""
        tilted = self._original(z) / self.sizes * np.exp((z - 0.5) @ self.tilts.T)
        return np.asarray(tilted @ self.rotation.T)

    def locate(self, x: Array) -> Array:
        """Where the original system's points `x [..., n + 1]` lie in the unit box."""
        low, high = self.system.bounds.T
        z = w = np.where(self.flips, high - x, x - low) / (high - low)
        for _ in range(20):
            z = z - (self._bent(z) - w) / (1 + self.bends * np.cos(np.pi * z))
        return np.asarray(z)
