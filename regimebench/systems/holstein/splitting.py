"""Coefficients and initial state of the splitting integrator, shared by both kernels.

The matrix H is real, so with orbitals x + iy the energy is a sum of three terms: xᵀHx, yᵀHy and
the lattice's kinetic energy. The first two each take half of the lattice's potential energy. The
exact flow of each term is a straight line:

    X:  y ← y - τHx    P ← P + rτ (Σx² - ¼ - Q/2)
    Y:  x ← x + τHy    P ← P + rτ (Σy² - ¼ - Q/2)
    D:  Q ← Q + rτP

X and Y are *shears*, which cost four operations for each site of an orbital. A step alternates
X D Y with Y D X, for the times in `WEIGHTS`. A *leg* is a few steps, whose neighbouring shears
are merged. Every flow is symplectic, and the energy and the orbitals' overlaps do not drift.
"""

import math
from dataclasses import dataclass

import numpy as np

from regimebench.contract import Array

# A symmetric composition of order six in 14 stages. The order conditions leave five weights free.
# Those and SHIFT were fitted to the least error in n, Q, P and the energy, at a step of 2/3 on
# rings of 20 sites, for λ from 0.5 to 0.9 and r from 0.3 to 0.7.
_HALF_WEIGHTS = (
    0.033545507762701945,
    0.05911842493549588,
    0.1741408866185469,
    -0.29065315244924533,
    0.3039880289235973,
    -0.22857495728668029,
    0.13082943254670037,
    0.05396714493936066,
    0.08528129931366417,
    0.08446205310175758,
    0.012339292790751513,
    0.09347399025467552,
    0.20274813949868478,
    -0.21466609095001093,
)
WEIGHTS = _HALF_WEIGHTS + _HALF_WEIGHTS[::-1]

# Added to H, which only turns all orbitals by one phase. The error grows with the orbitals'
# frequencies, and this brings those of the occupied band near zero.
SHIFT = 0.856

_MAX_STEPS_PER_LEG = 16


@dataclass(frozen=True)
class Schedule:
    """Work for one call of a kernel: run `legs` legs, record a sample, and do so `samples` times.

    Attributes:
        shears: One leg, `[shear, 3]`, with X and Y in turn. The columns are the factor of -H, the
            factor of the force on P, and the factor of P in the drift that follows.
    """

    shears: Array
    legs: int
    samples: int


def safe_steps(lattice: Array, coupling: float, adiabatic: float) -> Array:
    """The default step of each run that starts from `lattice`, `[run, site, (Q, P)]`.

    A step must resolve the lattice's frequency, the wells that the first displacements make, and
    those that the electrons dig. The factors were measured for λ up to 4, r up to 5 and |Q| up to
    4. Steps come from a short ladder, so that runs can share a batch.
    """
    amplitude = np.hypot(lattice[..., 0], lattice[..., 1]).max(axis=1)
    least = max(1 + 5.5 * adiabatic, 7.5 * coupling)
    return np.asarray(4 / np.ceil(np.maximum(5.5 + 7 * coupling * amplitude, least)))


def schedule(interval: float, samples: int, step: float, adiabatic: float) -> Schedule:
    """Plan `samples` samples, `interval` apart, in equal steps no longer than `step`."""
    needed = max(1, math.ceil(interval / step * (1 - 1e-12)))
    legs = math.ceil(needed / _MAX_STEPS_PER_LEG)
    steps = math.ceil(needed / legs)
    # The zeros add the leg's last X, and an idle Y so that the shears come in pairs.
    drifts = np.append(np.tile(WEIGHTS, steps) * interval / (legs * steps), [0.0, 0.0])
    times = drifts + np.roll(drifts, 1)
    signs = np.resize([1, -1], len(times))
    return Schedule(
        np.column_stack([signs * times, adiabatic * times, adiabatic * drifts]), legs, samples
    )


def fermi_sea(sites: int) -> Array:
    """The occupied orbitals `[orbital, site]` of the uncoupled, half-filled ring: an odd number.

    Each is scaled by the root of its occupation, which is ½ at the Fermi level. They are standing
    waves, because then Σx² and Σy² are each the same on all sites. With travelling waves the
    integrator's error would seed a charge-density wave.
    """
    waves = np.arange(-(sites // 4), sites // 4 + 1)
    occupations = np.where(4 * np.abs(waves) == sites, 0.5, 1.0)
    angles = 2 * np.pi * (np.outer(waves, np.arange(sites)) % sites) / sites
    return np.asarray((np.cos(angles) + np.sin(angles)) * np.sqrt(occupations / sites)[:, None])


@dataclass(frozen=True)
class Record:
    """What a kernel observed.

    Attributes:
        order_parameter: `[run, sample]`.
        energy: `[run, sample]`.
        field: `[run, sample, site]`, with no samples unless it was asked for.
    """

    order_parameter: Array
    energy: Array
    field: Array
