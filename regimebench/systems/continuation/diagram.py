"""The search for all of a system's branches."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, Diagram, System, UsageError, require_count
from regimebench.systems.continuation.atlas import Atlas
from regimebench.systems.continuation.curve import SAME, Curve
from regimebench.systems.continuation.grids import near
from regimebench.systems.continuation.newton import most_steps, newton_curve
from regimebench.systems.continuation.seeds import (
    coexisting,
    first_seeds,
    random_seeds,
    require_curve,
    seeds_beside,
    settle,
    too_fine,
)
from regimebench.systems.continuation.unit_system import UnitSystem

Follow = Callable[[UnitSystem, Array], Curve]

# The most branches, and the most equilibria at one parameter, unless there are more starts.
_LIMIT = 256
# Fewer variables than this seldom have so many equilibria, and are quick to trace if they do.
_MANY_VARIABLES = 5
# Starts are drawn until this many have led to each branch, or as many rounds show nothing new.
_CONFIRMATIONS = 4
_MAGNIFICATION, _MAX_ZOOMS = 300, 4
# Magnifying a coordinate to less than this share of its value would show only rounding.
_FINEST = 1e-5
# Bifurcations whose spread lies between these shares of the range are distinct, but crowded.
_CROWDED = 1e-7, 1e-3


class _Detail(Exception):
    """Near `z` there may be detail that is too fine to follow in the coordinates `which`."""

    def __init__(self, z: Array, which: np.ndarray) -> None:
        self.z, self.which = z, which


def trace_diagram(
    system: System, rng: Generator, starts: int = 256, follow: Follow = newton_curve
) -> Diagram:
    """The branches of equilibria, with their bifurcations.

    The kinds are `"fold"`, `"hopf"` and, where branches cross, `"branch_point"`. Rounds of `starts`
    random points are drawn until they stop leading to new branches. `follow` traces the branch
    through an equilibrium.

    Raises:
        UsageError: If the equilibria are no curve, or if the diagram is too large to complete, as
            with more than 256 branches or coexisting equilibria. More `starts` raise that limit.
    """
    require_count("starts", starts)
    with np.errstate(all="ignore"):
        return _survey(system, rng, starts, follow).diagram()


def trace_branch(system: System, state: ArrayLike, parameter: float) -> Diagram:
    """Only the branch through the equilibrium that a guess leads to, with its bifurcations.

    It is followed both ways until it leaves the box, closes or meets a corner. Branches that cross
    it are reported as a `"branch_point"`, and are not followed.

    Raises:
        UsageError: If the guess lies outside the box, or leads to no equilibrium.
    """
    unit, rng = UnitSystem(system), np.random.default_rng(0)
    guess = unit.locate(np.append(state, parameter)) if np.size(state) == unit.size else None
    if guess is None or not unit.inside(guess):
        raise UsageError(
            f"The guess must be {unit.size} numbers inside the system's box, and a value of "
            f"{system.parameter!r} inside its range."
        )
    with np.errstate(all="ignore"):
        seeds = settle(unit, guess[None], keep_parameter=True)
        seeds = seeds if len(seeds) else settle(unit, guess[None])
        if not len(seeds):
            raise UsageError("The guess leads to no equilibrium in the box. Give a closer one.")
        explore = partial(_explore, rng=rng, starts=0, follow=newton_curve, most=1)
        return _resolve(unit, seeds, explore, 0, rng).diagram()


def trace_some(system: System, rng: Generator, most: int, through: Array | None = None) -> Atlas:
    """Up to `most` branches, first those nearest to the points `through [point, n + 1]`.

    The points are in the system's own units.
    """
    with np.errstate(all="ignore"):
        return _survey(system, rng, 64, newton_curve, most, through)


def _survey(
    system: System,
    rng: Generator,
    starts: int,
    follow: Follow,
    most: int | None = None,
    through: Array | None = None,
) -> Atlas:
    """The branches, traced again in magnified coordinates if their bifurcations are crowded."""
    unit, seeds = first_seeds(system, starts, rng)
    if through is not None:
        seeds = np.vstack([settle(unit, unit.locate(through)), seeds])
    follow = _rationed(follow, 3 * most_steps(unit) * max(_LIMIT, starts) // _LIMIT)
    explore = partial(_explore, rng=rng, starts=starts, follow=follow, most=most)
    atlas = _round_the_tip(_resolve(unit, seeds, explore, starts, rng), explore, starts, rng)
    unit, points = atlas.unit, np.array([*chain(*atlas.special_points.values())])
    if len(points) < 2:
        return atlas
    spread, centre = np.ptp(points, axis=0), points.mean(axis=0)
    crowded = (spread > _CROWDED[0]) & (spread < _CROWDED[1])
    if not crowded[-1]:
        return atlas
    middle = unit.place(centre)
    span = np.maximum(10 * spread * unit.scale(centre), _FINEST * np.abs(middle))
    return _again(atlas, unit.zoom(crowded, middle, span), explore, starts, rng)


def _again(
    atlas: Atlas, zoomed: UnitSystem, explore: Callable[..., Atlas], starts: int, rng: Generator
) -> Atlas:
    """The same branches in other coordinates, and any others that those bring to light."""
    middles = np.vstack([curve.nodes[len(curve.nodes) // 2] for curve in atlas.curves])
    known = settle(zoomed, zoomed.locate(atlas.unit.place(middles)))
    seeds = np.vstack([known, random_seeds(zoomed, starts, rng)])
    return _resolve(zoomed, seeds, explore, starts, rng)


def _magnified(unit: UnitSystem, z: Array, which: np.ndarray) -> UnitSystem:
    centre = unit.place(z)
    span = np.maximum(unit.scale(z) / _MAGNIFICATION, _FINEST * np.abs(centre))
    return unit.zoom(which, centre, span)


def _round_the_tip(
    atlas: Atlas, explore: Callable[..., Atlas], starts: int, rng: Generator
) -> Atlas:
    """A hairpin too thin to follow looks like a corner, until it is magnified."""
    for tip in atlas.loose_ends:
        if (which := too_fine(atlas.unit, tip)).any():
            with suppress(UsageError):
                closer = _again(atlas, _magnified(atlas.unit, tip, which), explore, starts, rng)
                if len(closer.loose_ends) < len(atlas.loose_ends) - 1:
                    return closer
            break
    return atlas


def _resolve(
    unit: UnitSystem, seeds: Array, explore: Callable[..., Atlas], starts: int, rng: Generator
) -> Atlas:
    """The branches, traced again in magnified coordinates for as long as they contradict."""
    zoomed, known, centres = unit, seeds, []
    for _ in range(_MAX_ZOOMS):
        try:
            return explore(zoomed, known, wary=True)
        except _Detail as detail:
            centres.append(centre := zoomed.place(detail.z))
            places = np.vstack([centre, zoomed.place(known)])
            zoomed = _magnified(zoomed, detail.z, detail.which)
            known = settle(zoomed, zoomed.locate(places))
            known = np.vstack([known, random_seeds(zoomed, starts, rng)])
    if np.ptp(unit.locate(np.array(centres)), axis=0).max() < 0.01:
        # No magnification changes it, so it is a true singularity, as where two branches merge.
        return explore(unit, seeds, wary=False)
    names = [*unit.system.variables, unit.system.parameter]
    where = ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, centre, strict=True))
    raise UsageError(
        f"The branches near {where} have detail that is too fine to follow in a box of this size. "
        "Narrow the box and the parameter's range, or search them in parts."
    )


def _explore(
    unit: UnitSystem,
    seeds: Array,
    rng: Generator,
    starts: int,
    follow: Follow,
    most: int | None,
    wary: bool,
) -> Atlas:
    atlas, limit, quiet = Atlas(unit), max(_LIMIT, starts), 0
    while quiet < _CONFIRMATIONS:
        seeds, quiet = atlas.uncharted(seeds), quiet + 1
        while len(seeds) and len(atlas.curves) != most:
            require_curve(unit, seeds[0], rng)
            if most is None:
                _require_few(atlas, seeds, limit, rng)
            seed, seeds = seeds[0], seeds[1:]
            curve = _new_curve(atlas, seed, follow, wary)
            if curve is None:
                continue
            atlas.add(curve)
            seeds = atlas.uncharted(seeds, first=-1)
            if len(curve.junctions):
                beside = seeds_beside(unit, curve.junctions, rng)
                seeds = np.vstack([seeds, atlas.uncharted(beside)])
            quiet = 0
        if most or atlas.fewest_visits >= _CONFIRMATIONS:
            break
        seeds = random_seeds(unit, starts, rng)
    for curve, visits in zip(atlas.curves, atlas.visits, strict=True):
        # A seed can lie on an excursion so short that the curve's own grid steps over it.
        if wary and visits and len(jumps := curve.jumps(visits)):
            raise _Detail(jumps[0], np.ptp(curve.nodes, axis=0) > 1e-12)
    return atlas


def _new_curve(atlas: Atlas, seed: Array, follow: Follow, wary: bool) -> Curve | None:
    """What the branch through `seed` adds, if anything.

    Raises:
        _Detail: If `wary`, on a sign that some step has jumped from one branch to another.
    """
    if wary and (which := too_fine(atlas.unit, seed)).any():
        raise _Detail(seed, which)
    curve = follow(atlas.unit, seed)
    extent = np.ptp(curve.nodes, axis=0)
    if not extent.max() > 2 * SAME or len(curve.dense[0]) < 2:
        return None
    if wary and len(jumps := curve.jumps()):
        raise _Detail(jumps[0], extent > 1e-12)
    if not atlas.curves:
        return curve
    known = atlas.overlap(curve)
    if np.sum(known & ~near(curve.nodes, curve.junctions, 100 * SAME)) < 3:
        return curve
    if min(other.distances(seed[None])[0] for other in atlas.curves) < 1e-12:
        return None
    home, repeated = np.linalg.norm(curve.nodes - seed, axis=1).argmin(), np.flatnonzero(known)
    if wary:
        nearest = repeated[np.abs(repeated - home).argmin()]
        raise _Detail(curve.nodes[nearest + np.sign(home - nearest)], extent > 1e-12)
    first = repeated[repeated < home].max(initial=0)
    return curve.part(first, repeated[repeated > home].min(initial=len(known) - 1) + 1)


def _require_few(atlas: Atlas, seeds: Array, limit: int, rng: Generator) -> None:
    """Refuse a diagram that cannot be completed, if possible before the work is spent."""
    count, unit = len(atlas.curves), atlas.unit
    if count >= limit:
        raise _too_large(f"more than {limit} branches")
    if len(unit.system.box) >= _MANY_VARIABLES and count in (0, 1, 4, 16):
        census = partial(coexisting, unit, float(np.median(seeds[:, -1])), rng=rng)
        # A few starts show whether the full count is worth its cost.
        if census(24) > 6 and census(limit) > limit:
            name = unit.system.parameter
            raise _too_large(f"more than {limit} equilibria at one value of {name!r}")


def _rationed(follow: Follow, ration: int) -> Follow:
    """The same `follow`, until all its curves together have taken `ration` steps."""
    steps = 0

    def rationed(unit: UnitSystem, seed: Array) -> Curve:
        nonlocal steps
        if steps > ration:
            raise _too_large(f"branches that take more than {ration:,} steps")
        curve = follow(unit, seed)
        steps += len(curve.nodes)
        return curve

    return rationed


def _too_large(cause: str) -> UsageError:
    return UsageError(
        f"The system has {cause}, so the diagram would be incomplete. Narrow the box to the states "
        "that matter, or use a symmetry to drop variables. With more starts than "
        f"{_LIMIT}, this limit grows in proportion."
    )
