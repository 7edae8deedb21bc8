import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from regimebench.contract import System, UsageError
from regimebench.systems.continuation import UnitSystem, trace_branch, trace_diagram, zeros
from regimebench.systems.continuation.newton import newton_curve

PROBLEMS = json.loads((Path(__file__).parents[1] / "reference/equilibrium.json").read_text())[
    "problems"
]


def trace(equations, parameter_range, box, seed=0, **constants):
    system = System.from_equations(equations, "r", parameter_range, box, constants)
    return trace_diagram(system, np.random.default_rng(seed))


def listed(diagram):
    return [(point.kind, point.parameter) for point in diagram.thresholds]


def test_the_reference_file_has_52_special_points():
    assert sum(len(problem["special_points"]) for problem in PROBLEMS) == 52


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem["name"])
def test_every_reference_point_is_found_and_no_other(problem):
    system = System.from_equations(
        problem["equations"],
        problem["bifurcation_parameter"],
        problem["parameter_range"],
        problem["state_box"],
        problem["fixed_parameters"],
    )
    found = trace_diagram(system, np.random.default_rng(0)).thresholds
    expected = sorted(problem["special_points"], key=lambda point: float(point["parameter"]))
    assert [point.kind for point in found] == [point["kind"] for point in expected]
    tolerance = 1e-9 * np.ptp(problem["parameter_range"])
    for ours, true in zip(found, expected, strict=True):
        assert ours.parameter == pytest.approx(float(true["parameter"]), abs=tolerance)
        assert ours.state == pytest.approx(np.array(true["state"], float), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
class TestSystemsWithClosedForms:
    def test_the_brusselator_has_its_hopf_point_at_one_plus_a_squared(self, seed):
        equations = {"x": "a - (r + 1)*x + x**2*y", "y": "r*x - x**2*y"}
        diagram = trace(equations, (0.5, 5), {"x": (0, 3), "y": (0, 5)}, seed, a=1.3)
        assert listed(diagram) == [("hopf", pytest.approx(1 + 1.3**2, abs=1e-10))]

    def test_lorenz_has_a_pitchfork_and_two_hopf_points_but_no_fold(self, seed):
        equations = {"x": "10*(y - x)", "y": "x*(r - z) - y", "z": "x*y - 8/3*z"}
        diagram = trace(equations, (0, 30), {"x": (-10, 10), "y": (-10, 10), "z": (0, 30)}, seed)
        hopf = ("hopf", pytest.approx(470 / 19, abs=1e-9))
        assert listed(diagram) == [("branch_point", pytest.approx(1, abs=1e-3)), hopf, hopf]

    def test_a_subcritical_pitchfork_folds_back_at_minus_a_quarter(self, seed):
        diagram = trace({"x": "r*x + x**3 - x**5"}, (-1, 1), {"x": (-2, 2)}, seed)
        fold = ("fold", pytest.approx(-0.25, abs=1e-12))
        assert listed(diagram) == [fold, fold, ("branch_point", pytest.approx(0, abs=1e-4))]

    def test_a_nearly_perfect_pitchfork_keeps_its_fold(self, seed):
        diagram = trace({"x": "h + r*x - x**3"}, (-1, 1), {"x": (-2, 2)}, seed, h=1e-6)
        assert listed(diagram) == [("fold", pytest.approx(3 * (1e-6 / 2) ** (2 / 3), abs=1e-12))]

    def test_a_branch_on_the_edge_of_the_box_exchanges_stability(self, seed):
        diagram = trace({"I": "r*I*(1 - I) - gamma*I"}, (0, 2), {"I": (0, 1)}, seed, gamma=0.5)
        assert listed(diagram) == [("branch_point", pytest.approx(0.5, abs=1e-4))]
        (healthy,) = (branch for branch in diagram.branches if abs(branch.state).max() < 1e-6)
        assert np.array_equal(healthy.stable, healthy.parameter < 0.5)

    def test_two_nested_isolas_give_four_folds(self, seed):
        equation = "(x**2 + r**2 - 1)*(x**2 + r**2 - 0.25)"
        diagram = trace({"x": equation}, (-2, 2), {"x": (-2, 2)}, seed)
        assert listed(diagram) == [
            ("fold", pytest.approx(r, abs=1e-12)) for r in (-1, -0.5, 0.5, 1)
        ]

    def test_a_winding_branch_gives_every_fold(self, seed):
        diagram = trace({"x": "r - sin(x)"}, (-2, 2), {"x": (0, 16 * np.pi)}, seed)
        assert listed(diagram) == [
            ("fold", pytest.approx(r, abs=1e-12)) for r in [-1] * 8 + [1] * 8
        ]

    def test_a_centre_is_not_a_hopf_point(self, seed):
        equations = {"x": "x*(r - y)", "y": "y*(x - 1)"}
        diagram = trace(equations, (0.5, 2), {"x": (0.1, 3), "y": (0.1, 3)}, seed)
        assert (listed(diagram), len(diagram.branches)) == ([], 1)

    def test_no_equilibria_give_an_empty_diagram(self, seed):
        diagram = trace({"x": "1 + r**2 + x**2"}, (-1, 1), {"x": (-1, 1)}, seed)
        assert (diagram.thresholds, diagram.branches) == ([], [])


@pytest.mark.parametrize("seed", range(6))
def test_branches_that_nearly_cross_have_both_folds_or_one_crossing(seed):
    diagram = trace({"x": "7e-12 + (r - 0.8)*x + 0.5*x**2"}, (-2, 2), {"x": (-2, 2)}, seed)
    folds = [("fold", pytest.approx(0.8 + side * 1.4e-11**0.5, abs=1e-12)) for side in (-1, 1)]
    assert listed(diagram) in (folds, [("branch_point", pytest.approx(0.8, abs=1e-4))])


@pytest.mark.parametrize("seed", range(2))
def test_a_cusp_that_the_parameter_runs_through_is_no_fold(seed):
    assert listed(trace({"x": "x**3 - r**2"}, (-1, 1.1), {"x": (-1.2, 1.3)}, seed)) == []


@pytest.mark.parametrize("seed", [0, 1, 207])
def test_a_hairpin_thinner_than_the_resolution_folds_at_its_tip(seed):
    def parameter(x):
        return (2 * x - 0.120802) * (x**2 + 0.325907) * (1 + x**4) / x**3.58057

    tip = minimize_scalar(lambda x: -parameter(x), bounds=(0.07, 0.2), options={"xatol": 1e-12})
    equation = "0.120802 - 2*x + r*x**3.58057/(x**2 + 0.325907)/(1 + x**4)"
    diagram = trace({"x": equation}, (0, 165.0675669), {"x": (0, 195.7418849)}, seed)
    assert listed(diagram)[1:] == [("fold", pytest.approx(-tip.fun, rel=1e-10))]


def test_parallel_branches_each_keep_their_own_folds():
    wave = "(r - 0.8*sin(2*x))"
    diagram = trace({"x": f"{wave}*({wave} - 0.005)*({wave} + 0.005)"}, (-2, 2), {"x": (-2, 2)})
    folds = [side + shift for side in (-0.8, 0.8) for shift in (-0.005, 0, 0.005)]
    assert listed(diagram) == [("fold", pytest.approx(r, abs=1e-12)) for r in folds]


def test_points_on_both_sides_of_its_seam_lie_on_a_closed_branch():
    unit = UnitSystem(System.from_equations({"x": "x**2 + r**2 - 1"}, "r", (-2, 2), {"x": (-2, 2)}))
    angles = 1 + np.linspace(-0.01, 0.01, 41)
    points = unit.locate(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert newton_curve(unit, points[20]).locate(points)[0].all()


class TestOneBranchFromAGuess:
    RINGS = System.from_equations(
        {"x": "(x**2 + r**2 - 1)*(x**2 + r**2 - 0.25)"}, "r", (-2, 2), {"x": (-2, 2)}
    )

    @pytest.mark.parametrize(("state", "parameter", "radius"), [(0.45, 0, 0.5), (0.1, 1.2, 1)])
    def test_only_the_nearest_ring_is_followed(self, state, parameter, radius):
        diagram = trace_branch(self.RINGS, [state], parameter)
        assert listed(diagram) == [("fold", pytest.approx(r, abs=1e-12)) for r in (-radius, radius)]

    @pytest.mark.parametrize(("state", "parameter"), [([3], 0), ([0], np.nan), ([0, 0], 0)])
    def test_a_guess_must_be_a_point_in_the_box(self, state, parameter):
        with pytest.raises(UsageError, match="1 numbers inside the system's box"):
            trace_branch(self.RINGS, state, parameter)

    def test_a_guess_that_leads_nowhere_is_refused(self):
        system = System.from_equations({"x": "1 + r**2 + x**2"}, "r", (-1, 1), {"x": (-1, 1)})
        with pytest.raises(UsageError, match="no equilibrium"):
            trace_branch(system, [0.5], 0)


@settings(deadline=None, max_examples=40)
@given(st.integers(1, 14), st.floats(0.1, 1), st.booleans(), st.integers(0, 2**32))
def test_the_banded_solver_agrees_with_dense_linear_algebra(size, density, at_fold, seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=(size, size + 1)) * (rng.random((size, size + 1)) < density)
    slopes[np.arange(size), rng.permutation(size)] = 1 + rng.random(size)
    slopes[:, -1] = rng.normal(size=size)
    slopes[:, rng.integers(size)] *= not at_fold
    scaled, values = slopes / np.linalg.norm(slopes, axis=1)[:, None], rng.normal(size=size)
    assume(np.linalg.cond(scaled) < 1e3)
    system = System(
        tuple(map(str, range(size))),
        "r",
        np.tile([0.0, 1.0], (size, 1)),
        (0, 1),
        lambda x, r: values + 0 * x,
        lambda x, r: slopes[:, :-1] + 0 * x[..., None],
        lambda x, r: slopes[:, -1] + 0 * x,
    )
    (solved,) = UnitSystem(system).solve(rng.random((1, size + 1)))
    move, tangent = solved[:-3].reshape(2, -1)
    assert move == pytest.approx(-np.linalg.pinv(slopes) @ values, rel=1e-6, abs=1e-8)
    assert [*scaled @ tangent, tangent @ tangent] == pytest.approx([0] * size + [1], abs=1e-12)
    assert np.linalg.det([*slopes, tangent]) == pytest.approx(np.exp(solved[-3] + solved[-2]))


def test_zeros_are_found_when_simple_flat_at_a_jump_or_hidden_between_grid_points():
    def function(s):
        return np.sign(s - 0.123) * (s - 1.37) ** 3 * (s - 2.9) * ((s - 4.03) ** 2 - 1e-6)

    grid = np.linspace(0, 5, 51) + 0.01
    found = zeros(function, grid, function(grid), 0)
    assert found == pytest.approx([0.123, 1.37, 2.9, 4.029, 4.031], abs=1e-7)
