"""Equilibria to start from, and what they tell about a system before any branch is traced."""

import math

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, System, UsageError
from regimebench.systems.continuation.kernels import kernel
from regimebench.systems.continuation.unit_system import UnitSystem

# Equilibria that fill less than this share of a side of the box get a scale of their own.
_CRAMPED = 1 / 100
_MAX_ZOOMS = 4
_STARTS_BESIDE = 128
# From this many variables on there are smooth starts too, with up to so many half waves.
_MANY, _WAVES = 16, 8
# With more variables than this, pivots stand in for singular values.
_MOST_DECOMPOSED = 100
# The smallest scale, as a share of the box, at which starts are drawn around zero.
_FINEST = 1e-9
# A start that a side of the box holds to less than this share of its move is drawn to outside.
_CRAWL = 0.05


@kernel
def _descend(
    z: Array, before: Array, solved: Array, ends: Array, zero: Array, slide: bool, found: Array
) -> tuple[int, int]:
    """Step each of `z` in place. Those that go on move to the front, and converged ones to `found`.

    Returns:
        How many go on, and how many have converged.
    """
    size, going, arrived = z.shape[1], 0, 0
    for p in range(len(solved)):
        longest, total = 0.0, 0.0
        for k in range(size):
            longest, total = max(longest, abs(solved[p, k])), total + solved[p, k]
        lost = not abs(total) < math.inf
        if longest < 1e-8 and not lost:
            for k in range(size):
                found[arrived, k] = z[p, k] + solved[p, k]
            arrived += 1
            continue
        # A move that would leave the box aims instead at where the branch enters it, if it does.
        least, most, crossed = -math.inf, math.inf, False
        for k in range(size):
            aim, slope = z[p, k] + solved[p, k], solved[p, size + k] or 1e-300
            a, b = (ends[0, k] - aim) / slope, (ends[1, k] - aim) / slope
            least, most = max(least, min(a, b)), min(most, max(a, b))
            crossed |= (z[p, k] - zero[k]) * (before[p, k] - zero[k]) < 0
        shift = min(max(0.0, least), most)
        shift = shift if slide and least <= most and abs(shift) < longest / _CRAWL else 0.0
        damping, change = min(1.0, 0.25 / max(longest, abs(shift))), 0.0
        for k in range(size):
            here, last = z[p, k], before[p, k]
            if not lost:
                move = (solved[p, k] + shift * solved[p, size + k]) * damping
                ahead, last = min(max(here + move, ends[0, k]), ends[1, k]), here
            elif crossed:
                # The last step left the equations' domain, which most often ends at a zero.
                ahead = zero[k] if (here - zero[k]) * (last - zero[k]) < 0 else here
            else:
                ahead = (here + last) / 2
            z[going, k], before[going, k], change = ahead, last, max(change, abs(ahead - here))
        going += change > (0.0 if lost else _CRAWL * damping * longest)
    return going, arrived


def settle(unit: UnitSystem, z: Array, keep_parameter: bool = False) -> Array:
    """Equilibria reached from `z [start, n + 1]`, by damped Gauss–Newton steps within the box."""
    z = np.ascontiguousarray(np.minimum(np.maximum(z, unit.ends[0]), unit.ends[1]))
    before, found, zero = z.copy(), np.empty(z.shape), unit.locate(np.zeros(z.shape[1]))
    count = 0
    for _ in range(40):
        if not len(z):
            break
        solved = unit.solve(z, keep_parameter=keep_parameter)
        going, arrived = _descend(
            z, before, solved, unit.ends, zero, not keep_parameter, found[count:]
        )
        z, count = z[:going], count + arrived
    if not count:
        return found[:0]
    scaled = unit.scaled(found[:count])
    slopes, values = scaled[:, : -unit.size - 1], scaled[:, -unit.size - 1 : -1]
    # An equation that has underflowed, gradient and all, only seems to hold.
    holds = (np.abs(values.T, order="C") < 1e-7).all(axis=0)
    holds &= np.einsum("pk,pk->p", slopes, slopes) > unit.size - 0.5
    return found[:count].compress(holds, axis=0)


def _random_points(unit: UnitSystem, count: int, rng: Generator) -> Array:
    low, high = unit.ends
    return np.asarray(low + (high - low) * rng.random((count, len(low))))


def random_seeds(unit: UnitSystem, count: int, rng: Generator) -> Array:
    """The equilibria that `count` random points lead to, and in many dimensions as many profiles.

    There all random points look alike, as noise around the middle of the box, and the shortest
    way from them carries the parameter to one end of its range. So the profiles keep theirs.
    """
    seeds = settle(unit, _random_points(unit, count, rng))
    if unit.size < _MANY:
        return seeds
    return np.vstack([seeds, settle(unit, _profiles(unit, count, rng), keep_parameter=True)])


def _profiles(unit: UnitSystem, count: int, rng: Generator) -> Array:
    """Points in which coupled variables have like values: a level, and a few long waves."""
    way = (unit.jacobian.pattern.place + 0.5) / unit.size
    phases = rng.uniform(0, 2 * np.pi, (count, _WAVES))
    heights = rng.normal(0, 0.25, phases.shape) * (rng.random(phases.shape) < 0.25)
    angles = np.pi * np.outer(np.arange(1, _WAVES + 1), way)
    waves = heights * np.cos(phases) @ np.cos(angles) + heights * np.sin(phases) @ np.sin(angles)
    shares = np.column_stack([rng.random((count, 1)) + waves, rng.random(count)])
    return np.asarray(unit.ends[0] + (unit.ends[1] - unit.ends[0]) * shares)


def seeds_beside(unit: UnitSystem, points: Array, rng: Generator) -> Array:
    """Equilibria around some points. The branch that leaves a corner can hug any axis."""
    shape = (_STARTS_BESIDE, *points.shape)
    offsets = rng.normal(size=shape) * 10 ** rng.uniform(-7, -1.5, shape)
    return settle(unit, (points + offsets).reshape(-1, points.shape[1]))


def first_seeds(system: System, count: int, rng: Generator) -> tuple[UnitSystem, Array]:
    """Coordinates that suit the equilibria, however generous the box, and some equilibria.

    Further starts are spread over the orders of magnitude around zero, where a generous box has
    all its structure and next to none of its volume.
    """
    unit = UnitSystem(system)
    places = unit.place(random_seeds(unit, count, rng))
    _require_equations(unit, rng)
    # The further rounds only look for scales, and each start costs much in many dimensions.
    count = max(8, min(count, 1024 // len(unit.low)))
    nearest_zero = np.minimum(np.maximum(0, unit.bounds[0]), unit.bounds[1])
    near = np.abs(nearest_zero) < _CRAMPED * unit.span
    if near.any():
        logarithmic = unit.zoom(near, nearest_zero, np.abs(nearest_zero) + _FINEST * unit.span)
        small = logarithmic.place(random_seeds(logarithmic, count // 2, rng))
        places = np.vstack([places, small])
    for _ in range(_MAX_ZOOMS if len(places) else 0):
        low, high = places.min(axis=0), places.max(axis=0)
        rounding = 1e-12 * unit.span + 1e-9 * np.abs(high)
        cramped = (high - low < _CRAMPED * unit.span) & (high - low > rounding)
        if not cramped.any():
            break
        unit = unit.zoom(cramped, (low + high) / 2, high - low)
        seeds = np.vstack([random_seeds(unit, count, rng), settle(unit, unit.locate(places))])
        places = unit.place(seeds) if len(seeds) else places
    return unit, unit.locate(places)


def _require_equations(unit: UnitSystem, rng: Generator) -> None:
    """Refuse an equation that is 0 throughout the box, or undefined throughout it."""
    values = unit.residual(_random_points(unit, 256, rng))
    for name, column in zip(unit.system.variables, values.T, strict=True):
        if np.isnan(column).all():
            raise UsageError(f"The equation for {name!r} has no real value in the box.")
        if not column.any():
            raise UsageError(
                f"The equation for {name!r} is 0 throughout the box, so {name!r} is conserved and "
                "the equilibria are no curve. Make it a constant."
            )


def require_curve(unit: UnitSystem, seed: Array, rng: Generator) -> None:
    """Refuse a system whose equilibria around `seed` fill a surface, where no fold is defined."""

    def dependent(z: Array) -> np.ndarray:
        pivots = unit.solve(z)[:, -1]
        if unit.size > _MOST_DECOMPOSED:
            return np.asarray(pivots < 1e-10)
        found = ~(pivots > 1e-6)
        if found.any():
            slopes = np.nan_to_num(unit.linearise(z[found])[1])
            found[found] = np.linalg.svdvals(slopes)[:, -1] < 1e-11
        return np.asarray(found)

    if not dependent(seed[None])[0]:
        return
    around = settle(unit, seed + rng.normal(0, 1e-2, (32, len(seed))))
    around = around[dependent(around)] if len(around) else around
    if len(around) < 4 or np.linalg.svdvals(around - around.mean(axis=0))[1] < 3e-3:
        return
    names = "some variables"
    if unit.size <= _MOST_DECOMPOSED:
        mixture = np.abs(np.linalg.svd(unit.linearise(seed)[1])[0][:, -1])
        names = ", ".join(np.array(unit.system.variables)[mixture > 1e-6])
    raise UsageError(
        f"The equilibria are no curve: at one value of {unit.system.parameter!r} they form a "
        f"continuum, because the equations for {names} are not independent there. The usual cause "
        "is a conserved quantity, such as a total population. Fix its value, and use it to "
        "eliminate one variable and its equation."
    )


def coexisting(unit: UnitSystem, parameter: float, count: int, rng: Generator) -> float:
    """About how many equilibria there are at one parameter, a coordinate of z.

    This is Chao's estimate, from how many of them `count` starts reach once and how many twice.
    """
    starts = _random_points(unit, count, rng)
    starts[:, -1] = parameter
    z = settle(unit, starts, keep_parameter=True)
    hits = np.array([np.sum(np.abs(z - point).max(axis=1) < 1e-6) for point in z])
    once, twice = np.sum(hits == 1), np.sum(hits == 2) / 2
    return float(np.sum(1 / hits) + once * (once - 1) / (2 * twice + 2))


def too_fine(unit: UnitSystem, seed: Array) -> np.ndarray:
    """The coordinates in which a tiny move from `seed` turns an equation's gradient around."""
    pattern, n = unit.jacobian.pattern, unit.size
    # Variables a band's width apart share no equation, and so can be moved at once.
    groups = np.append(pattern.place % min(pattern.width, n), min(pattern.width, n))
    directions = np.arange(groups[-1] + 1)[:, None] == groups
    moves = np.multiply.outer([-1e-5, -1e-6, -1e-7, 1e-7, 1e-6, 1e-5], directions)
    found = np.zeros(n + 1, dtype=bool)
    for some in moves if moves.size > 10**5 else [moves]:
        scaled = unit.scaled(np.vstack([seed, seed + some.reshape(-1, n + 1)]))[:, : -n - 1]
        pattern = unit.jacobian.pattern
        equations = np.append(pattern.rows, np.arange(n))
        alignments = np.zeros((n, len(scaled) - 1))
        np.add.at(alignments, equations, (scaled[1:] * scaled[0]).T)
        turned = np.asarray((alignments < -0.5).reshape(n, -1, len(directions)).any(axis=1))
        variables = np.append(pattern.columns, np.full(n, n))
        found[variables[turned[equations, groups[variables]]]] = True
    return found
